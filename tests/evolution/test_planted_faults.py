"""One run, with no proposer model, on a harness with eight faults. The model is scripted."""

import re

import pytest

from tests.support.provider import Reply, ScriptedProvider
from tests.support.workspaces import AGENT, make_workspace, run_cli, write_harness, write_task

# It has no loop guard, closing answer, retry, check of calls, bound on output or call for a check. Besides,
# it answers only the first of several calls, and says nothing useful about a blocked command.
FAULTY = AGENT.replace("in message.tool_calls:", "in message.tool_calls[:1]:").replace(
    "def bash(command):\n",
    'def bash(command):\n    if command.startswith("sudo"):\n        return "Error: blocked by policy"\n',
)
FAULTS = ("loop", "silent", "parallel", "flaky", "cut", "flood", "blocked", "unchecked")


def bash(*commands):
    return Reply(calls=[("bash", {"command": command}) for command in commands])


def model(conversation):
    """Each family of tasks brings out one fault, unless the harness steps in."""
    family = conversation.instruction.split()[0]
    told = conversation.steps[-1].role == "user" and conversation.steps[-1].text != conversation.instruction
    told = told or "Try again" in conversation.last
    seen = re.findall(r"value-of-[\w-]+", " ".join(result.text for result in conversation.results))
    if len(str(conversation.body)) > 60_000:
        return Reply("This model's maximum context length is 15000 tokens.", status=400)
    if not conversation.calls and not told:
        first = {
            "parallel": bash("cat value.txt", "ls"),
            "cut": Reply(calls=[("bash", '{"command": "cat val')], finish="length"),
            "flood": bash("seq 30000; cat value.txt"),
            "blocked": bash("sudo cat value.txt"),
            "unchecked": bash("echo 'print(open(\"value.txt\").read())' > report.py"),
        }
        return first.get(family, bash("cat value.txt"))
    if not told:
        stuck = {
            "loop": bash("cat value.txt"),
            "silent": Reply(""),
            "blocked": None if seen else bash(f"sudo -{'n' * conversation.turn} cat value.txt"),
            "unchecked": None if seen else Reply("I wrote report.py, which prints the value."),
        }
        if reply := stuck.get(family):
            return reply
    if seen or not conversation.may_call_tools:
        return Reply(f"The value is {seen[0]}." if seen else "I could not read it.")
    return bash("python report.py" if family == "unchecked" else "cat value.txt")


@pytest.mark.system
def test_one_run_repairs_them_and_a_second_promotes_nothing(tmp_path):
    with ScriptedProvider(model) as provider:
        root = make_workspace(
            tmp_path, provider.url, dev=0, search={"dev_trials": 1}, rollouts={"parallel": 4}
        )
        write_harness(root / "harness", agent=FAULTY)
        for family in (*FAULTS, "solid"):
            faults = {"faults": {"rate_limited": 0.45}} if family == "flaky" else {}
            for number, split in enumerate(["dev", "dev", "gate", "gate"]):
                instruction = f"{family} task {number}: what is the value in value.txt?"
                write_task(
                    root / "tasks",
                    f"{family}-{number}",
                    split=split,
                    instruction=instruction,
                    family=family,
                    **faults,
                )

        def mended(*version):
            rollouts = run_cli(root, "eval", *version, "--split", "all", "--draw", 0, "--json").json[
                "rollouts"
            ]
            return {*FAULTS, "solid"} - {r["task"].partition("-")[0] for r in rollouts if r["reward"] != 1}

        assert mended("harness") == {"solid"}
        first = run_cli(root, "run", "--no-proposer", "--json")
        assert mended() == {*FAULTS, "solid"}, first.stderr

        second = run_cli(root, "run", "--no-proposer", "--again", "--json").json
        assert second["champion"] == second["champion_before"] == first.json["champion"]
