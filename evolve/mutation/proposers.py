"""The proposers that a workspace's settings ask for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from evolve.evaluation import Evaluator
from evolve.harness import Harness
from evolve.mutation.codemod_proposer import CodemodProposer
from evolve.mutation.edit import Edit, Proposer
from evolve.settings import Workspace
from evolve.tasks import Task


@contextmanager
def open_proposers(
    workspace: Workspace, evaluator: Evaluator, run_key: str
) -> Iterator[list[list[Proposer]]]:
    """In groups, the cheapest and safest first."""
    yield [[CodemodProposer()] if "codemods" in workspace.settings.search.sources else []]


def check_mutant(
    evaluator: Evaluator, tasks: Sequence[Task], parent: Harness, mutant: Harness, edit: Edit | None
) -> str | None:
    """Why a mutant is not worth a rollout. `edit` is None for a change made by hand."""
    return evaluator.import_problem(mutant, min(tasks, key=lambda task: task.split != "dev"))
