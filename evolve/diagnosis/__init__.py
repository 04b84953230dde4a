"""Traces in, ranked findings out."""

from evolve.causes import ErrorClass, classify_error
from evolve.diagnosis.finding import Component, Example, Finding, Recovery

__all__ = ["Component", "ErrorClass", "Example", "Finding", "Recovery", "classify_error"]
