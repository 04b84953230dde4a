"""How much worse the runs with a finding fare than those without."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evolve.diagnosis.finding import Recovery

_Floats = NDArray[np.float64]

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
    loss, has = runs["loss"].to_numpy(dtype=float), affected.to_numpy(dtype=bool)
    having = loss[has]
    failed = int((having > 0).sum())
    if has.all() or not has.any() or (loss >= 1).all():
        return Contrast(Recovery(None, 0, failed, "no_contrast"), failed, harmless=False)
    strata = _strata(loss, has, pd.factorize(runs["task"].to_numpy())[0])
    basis = "within_task"
    if len(strata[0]) < 2 or strata[0].sum() < len(having) / 2:
        strata, basis = _strata(loss, has, np.zeros(len(loss), dtype=np.intp)), "across_runs"
    effect, error, baseline = _risk_difference(strata)

    def recovered(rate: float) -> float:
        return round(min(max(rate * len(having), 0.0), float(failed)), 1)

    recovery = Recovery(
        recovered(effect), recovered(effect - Z95 * error), recovered(effect + Z95 * error), basis
    )
    graded = loss[has & runs["graded"].to_numpy(dtype=bool)]
    seen_in_passes = len(graded) >= len(having) / 2 and bool((graded < 1).any())
    slight = effect < _ONE_SIDED * error and effect < _MATERIAL * baseline
    return Contrast(recovery, failed, harmless=seen_in_passes and (effect <= 1e-9 or slight))


def _strata(loss: _Floats, has: NDArray[np.bool_], groups: NDArray[np.intp]) -> _Floats:
    """Rows of size and losses, with and without the finding, for each group that has runs of both sorts."""
    known = groups >= 0  # a run with no task is in no group
    columns = (has, has * loss, ~has, ~has * loss)
    table = np.array([np.bincount(groups[known], weights=column[known]) for column in columns], dtype=float)
    return table[:, (table[0] > 0) & (table[2] > 0)]


def _risk_difference(strata: _Floats) -> tuple[float, float, float]:
    """The Mantel-Haenszel difference in failure rate, its standard error, and the pass rate without."""
    n1, x1, n0, x0 = strata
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
