import pytest

from tests.diagnosis.conversation import call, run, sh, symptoms, user

LOOK = sh("cat v", "4.2")
FAULTS = {
    "an announcement after a cheer": run("Version?", LOOK, "Perfect, now I'll open the lock file."),
    "an announcement after a dash": run("Version?", LOOK, "Found the folder — let me look inside."),
    "any next step": run("Version?", LOOK, "I'll now compare it with the lock file."),
    "work under way": run("Version?", LOOK, "Opening the lock file..."),
    "ends on a result": run("Version?", LOOK, reward=0.0),
    "ends on a result, and passes": run("Version?", LOOK, reward=1.0),
    "ends on a call": run("Version?", LOOK, sh("ls", None), answer="Stopped at the step limit."),
    "blank": run("Version?", LOOK, " \n"),
    "placeholder": run("Version?", LOOK, "(no content)"),
    "thinking only": run("Version?", LOOK, "<think>It is 4.2.</think>"),
    "an announcement": run("Version?", LOOK, "That helps. Now let me check the other file:"),
    "a call as text": run(
        "Version?", LOOK, '<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>'
    ),
    "an empty finish": run("Version?", LOOK, call("finish", None, message="")),
    "not printed": run("Version?", LOOK, "4.2", answer=""),
    "only the first question answered": run(
        "Version?", LOOK, "4.2", user("And the name?"), sh("cat n", "x"), reward=0.0
    ),
}
LOOK_ALIKES = {
    "a conditional offer": run("Version?", LOOK, "It is 4.2. If that is too old, I'll upgrade it."),
    "a record that just stops": run("Version?", LOOK),
    "a promise": run("Version?", LOOK, "It is 4.2. I'll tell you when it changes."),
    "submit": run("Fix.", LOOK, sh("submit", None)),
    "task_done": run("Fix.", LOOK, call("task_done", None)),
    "attempt_completion": run("Version?", LOOK, call("attempt_completion", "ok", result="4.2")),
    "a finishing tool of any name": run("Version?", LOOK, call("deliver", None, value="4.2"), answer="4.2\n"),
    "an empty reply after the finishing tool": run(
        "Version?", LOOK, call("final_answer", "ok", answer="4.2"), ""
    ),
    "the user has the last word": run("Version?", LOOK, "4.2", user("Thanks")),
    "a question back": run("Deploy.", "Which environment?"),
    "an offer": run("Version?", LOOK, "It is 4.2. Let me know if you need more."),
    "the answer is None": run("What does it return?", LOOK, "None"),
    "an outage": run("Version?", LOOK, error="Connection error."),
}


@pytest.mark.parametrize("case", FAULTS)
def test_it_is_found(case):
    assert "no_final_answer" in symptoms(FAULTS[case])


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_a_look_alike_stays_quiet(case):
    assert "no_final_answer" not in symptoms(LOOK_ALIKES[case])
