"""The plain data that goes into the gate and comes out of it."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any, Literal

Outcome = Literal["better", "regression", "not_better", "inconclusive"]
Basis = Literal["gain", "cheaper", "task", "must_pass", "family", "violations", "cost", "time"]
Stage = Literal["sweep", "gain", "retest"]


@dataclass(frozen=True, slots=True)
class Measure:
    """One rollout. `cost` is in any one unit, such as dollars or tokens; None means not measured."""

    reward: float
    cost: float | None = None
    seconds: float | None = None
    violations: int | Collection[str] = 0


@dataclass(frozen=True, slots=True)
class Progress:
    """The pair that was just counted, and where the comparison stands."""

    pairs: int
    task: str
    champion: float
    candidate: float
    stage: Stage
    wins: int
    losses: int
    evidence: float
    """From 0 to 1: how far the evidence for a gain has come, on a log scale. It can fall."""
    suspects: int
    """Tasks that are not cleared yet. Each needs a pair or more before the outcome can be `better`."""


@dataclass(frozen=True, slots=True)
class TaskResult:
    """Mean rewards on one task; None if it was never run."""

    task: str
    pairs: int
    champion: float | None
    candidate: float | None
    status: Literal["cleared", "not_cleared", "regressed", "not_run"]


@dataclass(frozen=True, slots=True)
class Comparison:
    """What the gate found. Rates are means over tasks, each task counting once."""

    outcome: Outcome
    pairs: int
    regressions: list[str]
    reason: str
    """The whole verdict in plain words: `summary`, then what was measured and what was not shown."""
    summary: str
    basis: Basis | None
    """The test that decided `better` or `regression`."""
    gain: float
    interval: tuple[float, float]
    """Each end is wrong with a chance of at most `alpha`."""
    champion_rate: float
    candidate_rate: float
    per_task: list[TaskResult]
    alpha: float
    smallest_drop: float | None
    """For `better`: the least drop on an always-solved task that would be caught four times in five."""
    cost_ratio: float | None
    """The candidate's cost for each solved task over the champion's."""
    time_ratio: float | None

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"interval": list(self.interval)}


@dataclass(frozen=True, slots=True)
class Regression:
    """One kind of harm that was shown, with the tasks where it was seen."""

    basis: Basis
    tasks: list[str]
    sentence: str
