import pytest

from tests.support.evolution import stubborn_model
from tests.support.provider import ScriptedProvider


@pytest.fixture
def provider():
    with ScriptedProvider(stubborn_model) as scripted:
        yield scripted
