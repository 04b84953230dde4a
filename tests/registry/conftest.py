import subprocess
import sys

import pytest

from tests.support.stores import make_workspace, reopen


@pytest.fixture
def root(tmp_path):
    return make_workspace(tmp_path / "workspace").root


@pytest.fixture
def registry(root):
    return reopen(root)


@pytest.fixture
def evolve():
    """Run a command as a user does."""

    def run(folder, *arguments):
        command = [sys.executable, "-m", "evolve", *map(str, arguments)]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)

    return run
