import pytest

from tests.diagnosis.conversation import call, run, sh, symptoms, together, user

FAULTS = {
    "one of two": run("Go.", together(sh("a", "1"), sh("b", None)), "1"),
    "one of two, at the end": run("Go.", together(sh("a", "1"), sh("b", None))),
    "the model went on": run("Go.", sh("a", None), sh("b", "2"), "2"),
    "a refused finish": run("Go.", call("task_done", None), error="No tool output found for function call x"),
}
LOOK_ALIKES = {
    "the step limit": run("Go.", sh("a", "1"), sh("b", None), answer=""),
    "a finish, then a new request": run("Go.", call("finish", None, message="ok"), user("More."), "ok"),
    "an empty result": run("Go.", sh("mkdir a", ""), "Made."),
    "results are not recorded": run("Go.", sh("a", None), sh("b", None), "ok", records_results=False),
}


@pytest.mark.parametrize("case", FAULTS)
def test_it_is_found(case):
    assert "tool_result_missing" in symptoms(FAULTS[case])


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_a_look_alike_stays_quiet(case):
    assert "tool_result_missing" not in symptoms(LOOK_ALIKES[case])
