"""scripts/ensure-sandbox, on a PATH of stand-ins: nothing is really installed."""

import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/ensure-sandbox"


@pytest.fixture
def ensure(tmp_path):
    def run(*, user=1000, answer="", ci="", **programs):
        install = f'[ "$1" = update ] || {shutil.which("ln")} -s {shutil.which("true")} {tmp_path}/bwrap'
        programs = {
            "id": f"echo {user}",
            "uname": "echo Linux",
            "sudo": '[ "$1" = -n ] && shift; exec "$@"',
            "apt-get": install,
            **programs,
        }
        for name, body in programs.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
            (tmp_path / name).chmod(0o755)
        (tmp_path / "sh").symlink_to("/bin/sh")
        env = {"PATH": str(tmp_path), "CI": ci}
        done = subprocess.run([SCRIPT], input=answer, env=env, capture_output=True, text=True)
        return done.returncode, (tmp_path / "bwrap").is_symlink(), "[y/N]" in done.stderr

    return run


@pytest.mark.parametrize(
    ("machine", "status", "installed", "asked"),
    [
        ({"bwrap": "true"}, 0, False, False),
        ({"docker": "true"}, 0, False, False),
        ({"docker": "false", "user": 0}, 0, True, False),
        ({"ci": "true"}, 0, True, False),
        ({"answer": "y\n"}, 0, True, True),
        ({"answer": "n\n"}, 3, False, True),
        ({"ci": "false"}, 3, False, True),
        ({"bwrap": "exit 1"}, 3, False, False),
        ({"uname": "echo Darwin"}, 3, False, False),
        ({"user": 0, "apt-get": "exit 1"}, 3, False, False),
    ],
)
def test_bubblewrap_is_installed_only_when_needed_and_allowed(ensure, machine, status, installed, asked):
    assert ensure(**machine) == (status, installed, asked)
