"""How much worse the runs with a finding fare than those without."""

import math
from dataclasses import dataclass

import pandas as pd

from evolve.diagnosis.finding import Recovery

Z95 = 1.96
_ONE_SIDED = 1.645
_MATERIAL = 0.4
"""The share of the pass rate that a symptom must seem to cost, while the data cannot yet prove it."""


@dataclass(frozen=True, slots=True)
class Contrast:
    recovery: Recovery
    failed: int
    harmless: bool
    """Whether graded runs show it to be about as common in passes as in failures."""


def contrast(runs: pd.DataFrame, affected: "pd.Series[bool]") -> Contrast:
    """`runs` has `loss` (0 for a pass, 1 for a failure), `graded` and `task`."""
    having, others = runs[affected], runs[~affected]
    failed = int((having["loss"] > 0).sum())
    if having.empty or others.empty or bool((runs["loss"] >= 1).all()):
        return Contrast(Recovery(None, 0, failed, "no_contrast"), failed, harmless=False)
    strata = _strata(runs.assign(affected=affected), "task")
    basis = "within_task"
    if len(strata) < 2 or strata["size_with"].sum() < len(having) / 2:
        strata, basis = _strata(runs.assign(affected=affected, everything=0), "everything"), "across_runs"
    effect, error, baseline = _risk_difference(strata)

    def recovered(rate: float) -> float:
        return round(min(max(rate * len(having), 0.0), float(failed)), 1)

    recovery = Recovery(
        recovered(effect), recovered(effect - Z95 * error), recovered(effect + Z95 * error), basis
    )
    graded = having[having["graded"]]
    seen_in_passes = len(graded) >= len(having) / 2 and bool((graded["loss"] < 1).any())
    slight = effect < _ONE_SIDED * error and effect < _MATERIAL * baseline
    return Contrast(recovery, failed, harmless=seen_in_passes and (effect <= 1e-9 or slight))


def _strata(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    """Size and losses with and without the finding, for each group that has runs of both sorts."""
    having, others = (
        runs[side].groupby(column)["loss"].agg(["size", "sum"])
        for side in (runs["affected"], ~runs["affected"])
    )
    return having.add_suffix("_with").join(others.add_suffix("_without"), how="inner")


def _risk_difference(strata: pd.DataFrame) -> tuple[float, float, float]:
    """The Mantel-Haenszel difference in failure rate, its standard error, and the pass rate without."""
    n1, x1, n0, x0 = (
        strata[name].to_numpy() for name in ("size_with", "sum_with", "size_without", "sum_without")
    )
    weights = n1 * n0 / (n1 + n0)
    weights = weights / weights.sum()
    # Half a run of each outcome is added, so that a group in which all runs agree is not taken as certain.
    p1, p0 = (x1 + 0.5) / (n1 + 1), (x0 + 0.5) / (n0 + 1)
    variance = (weights**2 * (p1 * (1 - p1) / n1 + p0 * (1 - p0) / n0)).sum()
    return (
        float((weights * (x1 / n1 - x0 / n0)).sum()),
        math.sqrt(variance),
        float((weights * (1 - x0 / n0)).sum()),
    )
