"""The causes that end a run, their owners, and how to tell them from an error's text."""

from evolve.causes.classify import ErrorClass, classify_error
from evolve.causes.remedies import remedy
from evolve.causes.vocabulary import Cause, Owner

__all__ = ["Cause", "ErrorClass", "Owner", "classify_error", "remedy"]
