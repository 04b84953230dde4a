"""Telling an edit's effect from luck, by running the few dev tasks that it moved again.

A mutant that changes the first request shares nothing with its parent's recording. On all of dev, the luck of
the other tasks then drowns what it does to a few.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from evolve.evolution.contrast import Contrast
from evolve.evolution.dev import DevSplit, Draw
from evolve.harness import Harness
from evolve.tasks import Task

Findings = Collection[str | None]

_MOST_FAILURES, _MOST_RETESTED = 12, 6
_SECOND_CHANCES = 2
"""A failure was luck if the harness then passes so many times in a row."""
_CONFIRMED, _REFUTED = 2.8, -1.4
"""Bounds on the evidence: the fresh pairs won, less those lost, less a toll for each tie."""
_TOLL_ON_FAILURE, _TOLL_ON_PASS = 0.35, 0.08
"""A fix would not fail where the parent does. That both pass says little."""
_MOST_PAIRS = 36
_NO_ROOM = 3
"""A task on which the parent passes so many first pairs has nothing to show."""
_STRAIGHT_LOSSES = 3
_BREAK = 0.4
"""The least loss of reward that counts towards breaking a task."""


@dataclass
class Retest:
    """The fresh pairs on the tasks that a mutant had won once."""

    leads: Counter[Task] = field(default_factory=Counter)
    pairs: int = 0
    wins: int = 0
    """A finding that goes away wins a pair too."""
    losses: int = 0
    gain: float = 0.0
    evidence: float = 0.0

    def add(self, task: Task, pair: Contrast, *, parent_passed: bool) -> None:
        self.leads[task] += pair.sign
        self.pairs += 1
        self.wins += pair.sign > 0
        self.losses += pair.sign < 0
        self.gain += pair.gain
        self.evidence += pair.sign or -(_TOLL_ON_PASS if parent_passed else _TOLL_ON_FAILURE)

    @property
    def mended(self) -> list[Task]:
        return [task for task, lead in self.leads.items() if lead > 0]

    @property
    def is_confirmed(self) -> bool:
        return self.evidence >= _CONFIRMED


def retest_wins(dev: DevSplit, mutant: Harness, parent: Harness, findings: Findings) -> Retest:
    """Run the mutant on the parent's stubborn failures, and again on those that it wins."""
    tasks = stubborn_tasks(dev, parent, findings)
    worst = {draw[0]: draw for draw in reversed(dev.telling_first(parent, findings))}
    draws = [worst[task] for task in tasks if task in worst]
    dev.screen([(mutant, draws)], parent)
    won = [
        draw[0]
        for draw in draws
        if dev.reward(mutant, draw) == 1 or dev.contrast(mutant, parent, findings, [draw]).sign > 0
    ]
    return _sign_test(dev, mutant, parent, findings, won[:_MOST_RETESTED])


def retest_again(dev: DevSplit, mutant: Harness, parent: Harness, tasks: list[Task]) -> Retest:
    """On draws that no first retest can have reached."""
    return _sign_test(dev, mutant, parent, (), tasks, first=_MOST_PAIRS)


def falls_behind(dev: DevSplit, lesser: Harness, whole: Harness, tasks: Sequence[Task]) -> bool:
    """Whether it loses any of a few fresh pairs."""
    pairs = (
        _pairs(dev, lesser, whole, [task], number) for number in range(_SECOND_CHANCES) for task in tasks
    )
    return any(result.gain < 0 for pair in pairs for result in pair.values())


def broken_tasks(
    dev: DevSplit, mutant: Harness, parent: Harness, suspects: Sequence[Task] | None = None
) -> list[Task]:
    """The suspects that the mutant loses every time. By default, those are the tasks that it lost on dev."""
    if suspects is None:
        lost = (draw[0] for draw in dev.draws if dev.contrast(mutant, parent, draws=[draw]).gain <= -_BREAK)
        suspects = list(dict.fromkeys(lost))
    for number in range(_STRAIGHT_LOSSES):
        results = _pairs(dev, mutant, parent, suspects, number)
        suspects = [draw[0] for draw, result in results.items() if result.gain <= -_BREAK]
    return list(suspects)


def stubborn_tasks(dev: DevSplit, harness: Harness, findings: Findings) -> list[Task]:
    """The tasks on which it shows the findings; where none does, those that it fails, and not by luck."""
    rollouts = dev.scored(harness)
    draws = dev.telling_first(harness, findings)
    if showing := [draw[0] for draw in draws if dev.shows(rollouts[draw], findings)]:
        return list(dict.fromkeys(showing))[:_MOST_RETESTED]
    now = [draw[0] for draw in draws if rollouts[draw].reward != 1]
    failed = list(dict.fromkeys([*now, *dev.often_failed()]))[:_MOST_FAILURES]
    passing = [task for task in failed if now.count(task) < 2]
    for number in range(_SECOND_CHANCES):
        again = dev.spare(passing, number)
        dev.run("retest", [(harness, again)])
        passing = [draw[0] for draw in again if dev.reward(harness, draw) == 1]
    dev.notes.unlucky[harness.hash].update(passing)
    return [task for task in failed if task not in passing]


def _sign_test(
    dev: DevSplit, mutant: Harness, parent: Harness, findings: Findings, tasks: list[Task], first: int = 0
) -> Retest:
    """It only chooses what to gate, so its bounds are loose."""
    test, number = Retest(), 0
    roomy: set[Task] = set()
    while tasks and test.pairs < _MOST_PAIRS and _REFUTED < test.evidence < _CONFIRMED:
        for draw, result in _pairs(dev, mutant, parent, tasks, first + number, findings).items():
            passed = dev.reward(parent, draw) == 1
            test.add(draw[0], result, parent_passed=passed)
            if result.sign > 0 or not passed:
                roomy.add(draw[0])
        number += 1
        tasks = [task for task in tasks if test.leads[task] >= 0 and (task in roomy or number < _NO_ROOM)]
    return test


def _pairs(
    dev: DevSplit,
    mutant: Harness,
    parent: Harness,
    tasks: Sequence[Task],
    number: int,
    findings: Findings = (),
) -> dict[Draw, Contrast]:
    """On draws that had no part in choosing the tasks."""
    draws = dev.spare(tasks, _SECOND_CHANCES + number)
    dev.run("retest", [(parent, draws)])
    dev.run("retest", [(mutant, draws)], parent)
    return {draw: dev.contrast(mutant, parent, findings, [draw]) for draw in draws}
