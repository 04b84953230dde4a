"""The rollout benchmarks at a small size. Each exits with an error where its claim does not hold."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.system
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("flaky_provider --rollouts 20", "| 20 of 20 |"),
        ("replay_fidelity --rollouts 20", "| 20 | 20 |"),
        ("rollout_overhead --rollouts 2", "| bubblewrap | 2 |"),
        ("throughput --up-to 2 --waves 1 --latency 0", "| 2 | 6 |"),
    ],
)
def test_a_benchmark_prints_its_table(command, expected):
    arguments = [sys.executable, "-m", *f"benchmarks.{command}".split()]
    done = subprocess.run(arguments, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert expected in done.stdout
