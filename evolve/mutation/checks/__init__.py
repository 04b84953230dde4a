"""What a mutant must pass before a rollout is spent on it."""

from evolve.mutation.checks.leaks import leak_problem
from evolve.mutation.checks.scope import scope_problem, size_problem
from evolve.mutation.checks.syntax import syntax_problem

__all__ = ["leak_problem", "scope_problem", "size_problem", "syntax_problem"]
