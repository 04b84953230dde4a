import pytest

from evolve.traces import Step, ToolCall, ToolResult
from tests.diagnosis.conversation import call, run, sh, symptoms, tool

READ = [tool("read", "Read a file.", "path", limit="integer")]
BROKEN = Step(
    "assistant",
    calls=[ToolCall("1", "read", unparsed='{"path": "a', result=ToolResult("Could not parse it."))],
)
FAULTS = {
    "the choices are listed": run(
        "Sort.", call("sort", "Error: order? Valid values: up, down", order="x"), "No."
    ),
    "a rule about a value": run(
        "Read.",
        call("read", "limit must be between 1 and 9", error=True, path="a", limit=50),
        "No.",
        tools=READ,
    ),
    "put right at once": run(
        "Read.", call("read", "Which one?"), call("read", "hi", path="a"), "hi", tools=READ
    ),
    "a wrong type": run("Read.", call("read", "Error: bad call", path="a", limit="ten"), "Hm.", tools=READ),
    "broken JSON": run("Read.", BROKEN, "Hm.", tools=READ),
    "no schema to check": run(
        "Read.", call("read", "TypeError: read() got an unexpected keyword argument 'file'", file="a"), "Hm."
    ),
    "a terse error": run("Read.", call("read", "'path'", error=True, file="a"), "Hm.", tools=READ),
    "an unflagged refusal": run(
        "Read.",
        call("read", "The path parameter is required.\nSchema:\n path: string", file="a"),
        "Hm.",
        tools=READ,
    ),
    "the shell tool's own": run(
        "Go.", call("bash", "InputValidationError: `command` is missing", error=True, cmdline="ls"), "Hm."
    ),
    "a format": run("Book.", call("book", "Error: date must be in YYYY-MM-DD format", date="Friday"), "Hm."),
}
LOOK_ALIKES = {
    "a missing file": run(
        "Read.", call("read", "Error: no such file", path="a"), "It is absent.", tools=READ
    ),
    "accepted anyway": run("Read.", call("read", "text", path="a", limit="10"), "text", tools=READ),
    "a program's own usage": run(
        "Go.", sh("python a.py", "error: missing required argument --name\nexit code 2"), "It needs a name."
    ),
    "a file about validation": run(
        "Read.", call("read", "a\nraise ValueError('missing required field')\nb", path="a"), "ok", tools=READ
    ),
    "an unknown tool": run("Read.", call("open", "Error: invalid tool name: open"), "Hm.", tools=READ),
}


@pytest.mark.parametrize("case", FAULTS)
def test_it_is_found(case):
    assert "bad_tool_arguments" in symptoms(FAULTS[case])


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_a_look_alike_stays_quiet(case):
    assert "bad_tool_arguments" not in symptoms(LOOK_ALIKES[case])
