"""The causes that end a run, their owners, and how to tell them from an error's text."""

from evolve.causes.vocabulary import Cause, Owner

__all__ = ["Cause", "Owner"]
