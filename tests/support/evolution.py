"""A workspace in which there is something to gain, with a scripted model."""

from pathlib import Path

from tests.support.provider import Reply
from tests.support.workspaces import make_workspace, write_harness

CURE = "Answer as soon as you have the output."


def stubborn_model(conversation):
    """Repeats its call for ever, unless the task is a `-0`, its prompt has the cure, or its tools are off."""
    if "break gate-0" in conversation.system and "gate-0" in conversation.instruction:
        return Reply("I would rather not.")
    answers = conversation.instruction.endswith("-0.") or CURE in conversation.system
    if conversation.results and (answers or not conversation.may_call_tools):
        return Reply(f"The output is: {conversation.results[0].text.strip()}")
    if not conversation.may_call_tools:
        return Reply("I have nothing to suggest.")
    return Reply(calls=[("bash", {"command": "cat value.txt"})])


def looping_workspace(root, provider, **tables):
    defaults = {
        "search": {"dev_trials": 1, "audit_trials": 1, "sources": ["codemods"]},
        "rollouts": {"parallel": 2},
    }
    merged = {name: defaults.get(name, {}) | tables.get(name, {}) for name in defaults | tables}
    return make_workspace(root, provider.url, dev=3, gate=8, audit=3, **merged)


def change(root, name, words, **more):
    """A copy of the harness with more words in its prompt."""
    return write_harness(Path(root, name), system=f"You solve tasks with the bash tool. {words}", **more)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
