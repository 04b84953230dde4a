"""The third-party agent in a real sandbox, against a scripted model."""

import shutil
from pathlib import Path

import pytest

from evolve.harness import load_harness
from evolve.mutation.boundary import safety_reasons
from evolve.mutation.operators import operators_for
from tests.support.provider import Reply, ScriptedProvider
from tests.support.workspaces import run_cli, shell_model, write_settings, write_task

MINI = Path(__file__).parents[2] / "harness_variants/mini-swe-agent"
ADVICE = "Say what the command printed."


def looping_model(conversation):
    """It repeats its command until it is told, by the prompt or by a note, to answer."""
    told = ADVICE in conversation.system or conversation.body.get("tool_choice") == "none"
    return shell_model(conversation) if told else Reply(calls=[("bash", {"command": "cat value.txt"})])


def advised():
    harness = load_harness(MINI)
    config = harness.text("config.yaml").replace("plain words.\n", f"plain words.\n    {ADVICE}\n")
    return harness.with_files({"config.yaml": config})


def guarded():
    return operators_for("command_loop")[0].apply(load_harness(MINI), None).harness


def evaluate(root, folder):
    (rollout,) = run_cli(root, "eval", folder, "--split", "dev", "--json").json["rollouts"]
    return rollout


@pytest.mark.parametrize("change", [advised, guarded])
def test_its_prompt_and_its_loop_can_change_without_a_review(change):
    assert change().hash != load_harness(MINI).hash
    assert safety_reasons(load_harness(MINI), change()) == []


@pytest.mark.system
def test_a_loop_loses_the_answer_and_replays_identically(tmp_path):
    write_task(tmp_path / "tasks", "one", timeout=600)
    with ScriptedProvider(looping_model) as provider:
        write_settings(tmp_path, provider.url, harness=str(MINI))
        rollout = evaluate(tmp_path, MINI)
        replayed = run_cli(tmp_path, "replay", rollout["id"], "--json").json
    assert (rollout["reward"], rollout["answer"], rollout["live_calls"]) == (0, "\n", 5)
    assert (replayed["identical"], replayed["live_calls"]) == (True, 0)


@pytest.mark.system
@pytest.mark.parametrize("change", [advised, guarded])
def test_a_prompt_edit_or_a_codemod_gets_the_answer(tmp_path, change):
    write_task(tmp_path / "tasks", "one", timeout=600)
    folder = shutil.copytree(MINI, tmp_path / "harness")
    for name, content in change().files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    with ScriptedProvider(looping_model) as provider:
        write_settings(tmp_path, provider.url)
        rollout = evaluate(tmp_path, folder)
    assert (rollout["reward"], rollout["answer"]) == (1, "The output is: value-of-one\n")
