"""Running rollouts: a version, a task, a sandbox and the gateway; here or on Ray."""

from evolve.evaluation.checks import Check, preflight, run_checks
from evolve.evaluation.evaluator import Evaluator
from evolve.evaluation.journal import Journal
from evolve.evaluation.opening import open_evaluator
from evolve.evaluation.retention import Pruned, prune, write_traces
from evolve.evaluation.rollout import Rollout
from evolve.evaluation.runner import Job, Result, Runner

__all__ = [
    "Check",
    "Evaluator",
    "Job",
    "Journal",
    "Pruned",
    "Result",
    "Rollout",
    "Runner",
    "open_evaluator",
    "preflight",
    "prune",
    "run_checks",
    "write_traces",
]
