"""The safety boundary: which changes wait for a person. It reads files, and runs none of them."""

from evolve.safety.boundary import classify

__all__ = ["classify"]
