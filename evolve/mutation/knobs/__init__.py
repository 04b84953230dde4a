"""Tuning the numbers that `harness.toml` declares. Importing this loads no Optuna; the first study does."""

from evolve.mutation.knobs.proposer import KnobProposer

__all__ = ["KnobProposer"]
