import json
import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from evolve.cli import output
from evolve.cli.app import build_app

ROOT = Path(__file__).parent.parent


def pytest_configure():
    """No test may reach a real provider or the developer's own MLflow server."""
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "MLFLOW_TRACKING_", "MLFLOW_REGISTRY_")):
            del os.environ[name]
    os.environ.update(
        MLFLOW_DISABLE_TELEMETRY="true",
        MLFLOW_MODEL_CATALOG_URI="",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
        LITELLM_OFFLINE_MODE="true",
        RAY_USAGE_STATS_ENABLED="0",
    )


@pytest.fixture(scope="session")
def shared():
    """Third-party samples, which are kept beside the checkout and not in it."""
    folder = ROOT.parent / "shared"
    if not (folder / "traces").is_dir():
        pytest.skip("the third-party samples in ../shared are absent")
    return folder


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
