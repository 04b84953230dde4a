import pytest

from tests.diagnosis.conversation import call, run, sh, symptoms, tool

BASH = [tool("bash", "Run a command.", "command")]
FAULTS = {
    "its name is quoted back": run("List.", call("dir", 'I do not know "dir".'), "No.", tools=BASH),
    "with no list of tools": run("Go.", call("python", "Unknown tool: python", code="1"), "Hm."),
    "a wrong case": run(
        "Go.", call("Bash", "Error: No such tool available: Bash", command="ls"), "Hm.", tools=BASH
    ),
    "a terse error": run("Go.", call("grep", "KeyError: 'grep'", q="x"), "Hm.", tools=BASH),
    "a polite refusal": run(
        "Go.", call("grep", "grep is not one of your tools. Choose from: bash", q="x"), "Hm.", tools=BASH
    ),
}
LOOK_ALIKES = {
    "an unknown program": run("Go.", sh("tool", "bash: tool: command not found"), "Absent.", tools=BASH),
    "loaded later": run("Go.", call("mcp__db__query", "7", sql="select 7"), "7", tools=BASH),
    "a log that says so": run("Read.", sh("tail -1 log", "Unknown tool: x"), "The log names x."),
    "a sub-agent's own": run("Go.", call("scan", "Error: busy", agent="scout"), "Busy.", tools=BASH),
}


@pytest.mark.parametrize("case", FAULTS)
def test_it_is_found(case):
    assert "unknown_tool" in symptoms(FAULTS[case])


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_a_look_alike_stays_quiet(case):
    assert "unknown_tool" not in symptoms(LOOK_ALIKES[case])
