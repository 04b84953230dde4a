"""What became of a call that was stopped: shared by the symptoms about blocks and dependencies."""

from evolve.diagnosis.action import Action
from evolve.diagnosis.run import Run
from evolve.diagnosis.tool_kinds import LOOKING, Kind

INSISTING = 3
"""Sending a stopped call this many times is a fault, whatever is said afterwards."""

_PLUMBING = frozenset({"cd", "app", "workspace", "testbed", "tmp", "1", "2", "bash", "version", "v"})


def worked_around(run: Run, stopped: Action) -> bool:
    """Whether a later call did the same job: it succeeded, on the same subject or in a run that passed."""
    subject = stopped.subject - _PLUMBING
    for action in run.actions:
        if action.step <= stopped.step or not action.succeeded or action.kind is Kind.FINISH:
            continue
        if run.passed or action.key == stopped.key:
            return True
        if action.kind in LOOKING and stopped.kind not in LOOKING:
            continue
        shared = subject & action.subject
        # `npm run build` is not done by `npm view`: the program's name alone is not the subject.
        if shared - {stopped.command.partition(" ")[0], "run", "install"}:
            return True
    return False
