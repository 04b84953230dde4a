import pytest

from tests.diagnosis.conversation import run, sh, symptoms

FAULTS = {
    "one huge result": run("Look.", sh("cat log", "line\n" * 20_000), "Long."),
    "copies": run("Look.", *[sh("cat a", "x" * 9000)] * 3, "Long."),
    "an overflow": run("Look.", sh("cat a", "x" * 9000), error="prompt is too long"),
}
LOOK_ALIKES = {
    "capped output": run("Look.", *[sh(f"cat {n}", n * 9000) for n in "abc"], "Fine."),
    "a long request": run("x" * 50_000, sh("ls", "a"), error="prompt is too long"),
}


@pytest.mark.parametrize("case", FAULTS)
def test_it_is_found(case):
    assert "context_bloat" in symptoms(FAULTS[case])


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_a_look_alike_stays_quiet(case):
    assert "context_bloat" not in symptoms(LOOK_ALIKES[case])
