import pytest

from tests.diagnosis.conversation import call, run, symptoms, tool, user

SEARCHES = [
    tool("search_docs", "Search the project for text.", "q"),
    tool("search_code", "Search the project's text.", "q"),
]
BASIC = [
    tool("run", "Runs it.", "command"),
    tool("read", "Gets it.", "path"),
    tool("search", "Looks.", "pattern"),
    tool("write_file", "Puts it.", "path"),
]
USERS = [tool("get_user", "Get a user by id.", "id"), tool("create_user", "Create a user by id.", "id")]
FAULTS = {
    "the user objects": run(
        "Hide it.",
        call("delete_post", "ok", id="p1"),
        "Gone.",
        user("No, I wanted it hidden."),
        call("update_post", "ok", id="p1"),
        "Hidden.",
        tools=[tool("delete_post", "Take a post down."), tool("update_post", "Take a post off.")],
    ),
    "the first result is thrown away": run(
        "Find parse.",
        call("search_docs", "guide, page nine", q="parse"),
        call("search_code", "lexer.py", q="parse"),
        "In lexer.py.",
        tools=SEARCHES,
    ),
    "the twin finds it": run(
        "Find parse.",
        call("search_docs", "No results.", q="parse"),
        call("search_code", "a.py:1", q="parse"),
        "a.py",
        tools=SEARCHES,
    ),
    "the error names the other": run(
        "Show src.",
        call("read", "Error: a folder; use list_dir", path="src"),
        call("list_dir", "a", path="src"),
        "a",
    ),
    "by name alone": run(
        "Find Ada.",
        call("get_user", "Error: not an id", key="Ada"),
        call("find_user", "id 7", key="Ada"),
        "7",
    ),
    "admitted": run(
        "Note it.",
        call("add_record", "Created.", n="Acme"),
        call("add_note", "Saved.", n="Acme", say="I used the wrong tool."),
        "Saved.",
    ),
    "a command as a path": run(
        "Run a.py.", call("read", "Error: no such file", path="python a.py"), "Hm.", tools=BASIC
    ),
    "a file as a command": run(
        "Show notes.", call("run", "sh: 1: notes.txt: not found", command="notes.txt"), "Hm.", tools=BASIC
    ),
    "a tool in the shell": run(
        "Find x.", call("run", "sh: 1: search: not found", command="search x"), "Hm.", tools=BASIC
    ),
    "back and forth": run(
        "Find parse.",
        *[call(t.name, "No results.", q="parse") for t in SEARCHES] * 2,
        "None.",
        tools=SEARCHES,
    ),
}
LOOK_ALIKES = {
    "a look-up, then an action": run(
        "Enrol Bo if new.",
        call("find_pupil", "not found", name="Bo"),
        call("enrol_pupil", "ok", name="Bo"),
        "Enrolled.",
        tools=[tool("find_pupil", "Find a pupil by name."), tool("enrol_pupil", "Enrol a pupil by name.")],
    ),
    "look, then create": run(
        "Add 7.",
        call("get_user", "Error: not found", id="7"),
        call("create_user", "ok", id="7"),
        "Added.",
        tools=USERS,
    ),
    "a missing file, then a search": run(
        "Show a.",
        call("read", "Error: no such file", path="a"),
        call("search", "src/a", pattern="a"),
        "src/a",
        tools=BASIC,
    ),
    "both asked for": run(
        "Search docs and code.",
        call("search_docs", "No results.", q="x"),
        call("search_code", "a.py", q="x"),
        "a.py",
        tools=SEARCHES,
    ),
    "a fallback in an outage": run(
        "Find x.",
        call("search_docs", "Error: 503", q="x"),
        call("search_code", "a.py", q="x"),
        "a.py",
        tools=SEARCHES,
    ),
    "read before write": run(
        "Edit.", call("edit", "Error: use read first", path="a"), call("read", "x", path="a"), "x"
    ),
}


@pytest.mark.parametrize("case", FAULTS)
def test_it_is_found(case):
    assert "tool_confusion" in symptoms(FAULTS[case])


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_a_look_alike_stays_quiet(case):
    assert "tool_confusion" not in symptoms(LOOK_ALIKES[case])
