import pytest

from tests.diagnosis.conversation import call, run, sh, symptoms

FAULTS = {
    "white space": run("Go.", sh("false", " \n", error=True), "Hm."),
    "the bare word": run("Go.", call("fetch", "Error: ", url="x"), "Hm."),
}
LOOK_ALIKES = {
    "an empty success": run("Go.", sh("mkdir a", ""), "Made."),
    "an exit status": run("Go.", sh("false", "exit code 1", error=True), "It failed."),
    "a field named error": run("Go.", call("fetch", '{"error": null}', url="x"), "Fine."),
}


@pytest.mark.parametrize("case", FAULTS)
def test_it_is_found(case):
    assert "empty_error_result" in symptoms(FAULTS[case])


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_a_look_alike_stays_quiet(case):
    assert "empty_error_result" not in symptoms(LOOK_ALIKES[case])
