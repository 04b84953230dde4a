"""The command line: parse, call, print."""

from evolve.cli.app import main

__all__ = ["main"]
