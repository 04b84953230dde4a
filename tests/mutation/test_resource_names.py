import pytest

from evolve.harness import Harness
from evolve.mutation.source import find_call_sites

ASKED = "(model='m', messages=[])"


@pytest.mark.parametrize(
    ("source", "count"),
    [
        (f"import openai\nchat = openai.OpenAI().chat\nchat.completions.create{ASKED}", 1),
        (f"from openai import chat\nchat.completions.create{ASKED}", 1),
        (f"import openai\ndef ask(completions):\n    completions.create{ASKED}", 1),
        (f"import openai\nTranscript.objects.create{ASKED}", 0),
        ("import openai\nopenai.completions.create(model='m', prompt='p')", 0),
    ],
)
def test_a_resource_is_found_under_its_own_name(source, count):
    assert len(find_call_sites(Harness({"agent.py": source.encode()}))) == count
