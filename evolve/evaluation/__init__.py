"""Running rollouts: a version, a task, a sandbox and the gateway; here or on Ray."""

from evolve.evaluation.checks import Check, check_start, preflight
from evolve.evaluation.checkup import check_workspace
from evolve.evaluation.evaluator import Evaluator
from evolve.evaluation.journal import Journal
from evolve.evaluation.opening import open_evaluator
from evolve.evaluation.replay import Replay, Replayer, open_replayer
from evolve.evaluation.retention import Pruned, prune, write_traces
from evolve.evaluation.rollout import Rollout
from evolve.evaluation.runner import Job, Result, Runner
from evolve.evaluation.sweep import pass_rate, run_each
from evolve.evaluation.unboxed import record
from evolve.evaluation.versions import resolve_version

__all__ = [
    "Check",
    "Evaluator",
    "Job",
    "Journal",
    "Pruned",
    "Replay",
    "Replayer",
    "Result",
    "Rollout",
    "Runner",
    "check_start",
    "check_workspace",
    "open_evaluator",
    "open_replayer",
    "pass_rate",
    "preflight",
    "prune",
    "record",
    "resolve_version",
    "run_each",
    "write_traces",
]
