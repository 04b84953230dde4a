import pytest

from evolve.traces import FailedAttempt, Step
from tests.diagnosis.conversation import run, symptoms

BUSY, BROKE = "529 overloaded", "429 insufficient_quota"


def attempts(error, *times, **fields):
    return [FailedAttempt(error, started=time, ended=time, **fields) for time in times]


def healed(tries):
    return run("Go.", Step("assistant", "ok", failed_attempts=tries))


FAULTS = {
    "hopeless": run("Go.", failed_attempts=attempts(BROKE, 0, 1, 3)),
    "never retried": run("Go.", failed_attempts=attempts(BUSY, 0)),
    "no wait": healed(attempts(BUSY, 0, 0.01, 0.02)),
    "a fixed wait": run("Go.", failed_attempts=attempts(BUSY, 0, 5, 10, 15, 20)),
    "too soon": healed(attempts("429", 0, 1, retry_after=30)),
    "three by three": healed(attempts(BUSY, 0, 0.5, 1.5, 6.5, 7, 8, 18, 18.5, 19.5)),
    "counted in the error": run("Go.", error="400 Bad Request; retrying 5/5 in 3s"),
}
LOOK_ALIKES = {
    "backs off": healed(attempts(BUSY, 0, 1, 3, 7, 15)),
    "backs off and gives up": run("Go.", failed_attempts=attempts(BUSY, 0, 1, 3, 7)),
    "obeys": healed(attempts("429", 0, 2, 4, 6, 8, retry_after=2)),
    "stops at once": run("Go.", failed_attempts=attempts(BROKE, 0)),
    "shortens the request": healed(
        attempts("prompt is too long: 9", 0) + attempts("prompt is too long: 8", 1)
    ),
    "attempts are not recorded": run("Go.", error=BUSY),
}


@pytest.mark.parametrize("case", FAULTS)
def test_it_is_found(case):
    assert "poor_retry" in symptoms(FAULTS[case])


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_a_look_alike_stays_quiet(case):
    assert "poor_retry" not in symptoms(LOOK_ALIKES[case])
