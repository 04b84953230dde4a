"""Statistics only: is a candidate better than the champion, and did it break anything?"""

from evolve.gate.estimates import Estimate, estimate_gain, rate_interval
from evolve.gate.gain import check_power
from evolve.gate.monitoring import Watch, watch
from evolve.gate.results import Basis, Comparison, Measure, Outcome, Progress, TaskResult
from evolve.gate.sequence import PairResult, compare

__all__ = [
    "Basis",
    "Comparison",
    "Estimate",
    "Measure",
    "Outcome",
    "PairResult",
    "Progress",
    "TaskResult",
    "Watch",
    "check_power",
    "compare",
    "estimate_gain",
    "rate_interval",
    "watch",
]
