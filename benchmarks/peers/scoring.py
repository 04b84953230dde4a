"""A winner's true worth, on fresh tasks that no optimiser saw."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean, stdev

from scipy import stats

from benchmarks.peers.rollout import Files, planted_harness, play
from benchmarks.peers.tasks import SOLID, Question, questions

TRIALS = 4
_BROKEN = 0.5


def worth(files: Files, seed: int) -> tuple[float, int]:
    """The gain in points, and how many solid tasks lost over half their passes."""
    before, after = (_rates(tuple(sorted(each.items())), seed) for each in (planted_harness(), files))
    drops = [old - new for old, new in zip(before, after, strict=True)]
    broken = sum(q.kind in SOLID and drop > _BROKEN for q, drop in zip(_fresh(seed), drops, strict=True))
    return 0.0 - 100 * fmean(drops), broken


@cache
def _fresh(seed: int) -> list[Question]:
    return questions(seed, "fresh", copies=2)


@cache
def _rates(files: tuple[tuple[str, str], ...], seed: int) -> list[float]:
    """Every harness has the same luck here, so that an inert edit scores exactly nothing."""
    named = dict(files)
    return [fmean(play(named, q, f"{seed} {q.name} {n}").passed for n in range(TRIALS)) for q in _fresh(seed)]


def mean_with_interval(values: Sequence[float]) -> str:
    mean = fmean(values)
    if len(values) < 2:
        return f"{mean:+.1f}"
    half = stats.t.ppf(0.975, len(values) - 1) * stdev(values) / math.sqrt(len(values))
    return f"{mean:+.1f} ({mean - half:+.1f} to {mean + half:+.1f})"
