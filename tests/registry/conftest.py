import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from evolve.cli import output
from evolve.cli.app import build_app
from tests.support.stores import make_workspace, reopen


@pytest.fixture
def root(tmp_path):
    return make_workspace(tmp_path / "workspace").root


@pytest.fixture
def registry(root):
    return reopen(root)


@pytest.fixture
def cli(monkeypatch):
    """Run a command in this process, which spares importing MLflow again. Errors are raised."""

    def run(folder, *arguments):
        monkeypatch.chdir(folder)
        output.console.cache_clear()
        result = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run


@pytest.fixture
def evolve():
    """Run a command as a user does."""

    def run(folder, *arguments):
        command = [sys.executable, "-m", "evolve", *map(str, arguments)]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)

    return run
