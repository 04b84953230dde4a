"""Edits that the proposer model writes. Importing this loads no SDK; the first question does."""

from evolve.mutation.model_edits.adviser import Adviser
from evolve.mutation.model_edits.agentic import AgenticProposer
from evolve.mutation.model_edits.targeted import TargetedProposer

__all__ = ["Adviser", "AgenticProposer", "TargetedProposer"]
