import json

import pytest
from typer.testing import CliRunner

from evolve.cli import output
from evolve.cli.app import build_app


@pytest.fixture
def cli(monkeypatch):
    """Run a command in this process, which spares importing MLflow again. Errors are raised."""

    def run(folder, *arguments):
        monkeypatch.chdir(folder)
        output.console.cache_clear()
        result = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    return run
