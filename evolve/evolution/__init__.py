"""The loop, its search, and carrying on after a crash. Start at `loop.py`."""

from evolve.evolution.provenance import compare_versions
from evolve.evolution.records import Trial
from evolve.evolution.summary import Summary
from evolve.evolution.workspace import Options, run_workspace, try_change

__all__ = ["Options", "Summary", "Trial", "compare_versions", "run_workspace", "try_change"]
