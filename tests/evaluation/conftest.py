import pytest

from tests.support.provider import ScriptedProvider
from tests.support.workspaces import KEY, KEY_VARIABLE, shell_model


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    with ScriptedProvider(shell_model) as provider:
        yield provider
