"""Telling an edit's effect from luck, by running the few dev tasks that it moved again.

A mutant that changes the first request shares nothing with its parent's recording. On all of dev, the luck of
the other tasks then drowns what it does to a few.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from evolve.evolution.dev import DevSplit, Draw
from evolve.harness import Harness
from evolve.tasks import Task

Findings = Collection[str | None]

_MOST_FAILURES, _MOST_RETESTED = 12, 6
_SECOND_CHANCES = 2
"""A failure was luck if the harness then passes so many times in a row."""
_CONFIRMED, _REFUTED = 2.8, -1.4
"""Bounds on the fresh pairs won, less those lost, less `_TOLL` for each pair."""
_TOLL = 0.12
_MOST_PAIRS = 36
_NO_ROOM = 3
"""A task on which the parent passes so many first pairs has nothing to show."""
_STRAIGHT_LOSSES = 3


def mended_tasks(dev: DevSplit, mutant: Harness, parent: Harness, findings: Findings) -> list[Task]:
    """The parent's stubborn failures that the mutant wins, if it goes on winning them. Otherwise none."""
    tasks = _stubborn(dev, parent, findings)
    worst = {draw[0]: draw for draw in reversed(dev.telling_first(parent, findings))}
    draws = [worst[task] for task in tasks if task in worst]
    dev.run("screen", [(mutant, draws)], parent)
    won = [
        draw[0]
        for draw in draws
        if dev.reward(mutant, draw) == 1 or dev.contrast(mutant, parent, findings, [draw]).sign > 0
    ][:_MOST_RETESTED]
    return won if _keeps_winning(dev, mutant, parent, findings, won) else []


def passes_reliably(dev: DevSplit, harness: Harness, tasks: Sequence[Task]) -> bool:
    """It stops at the first failure."""
    for draw in (draw for number in range(_SECOND_CHANCES) for draw in dev.spare(tasks, number)):
        dev.run("cut down", [(harness, [draw])])
        if dev.reward(harness, draw) != 1:
            return False
    return True


def broken_tasks(dev: DevSplit, mutant: Harness, parent: Harness, suspects: Sequence[Task]) -> list[Task]:
    """Those of the suspects that the mutant loses every time."""
    for number in range(_STRAIGHT_LOSSES):
        suspects = [
            draw[0] for draw, sign in _pairs(dev, mutant, parent, suspects, number).items() if sign < 0
        ]
    return list(suspects)


def _stubborn(dev: DevSplit, harness: Harness, findings: Findings) -> list[Task]:
    """The tasks on which it shows the findings; where none does, those that it fails, and not by luck."""
    rollouts = dev.scored(harness)
    draws = dev.telling_first(harness, findings)
    if showing := [draw[0] for draw in draws if dev.shows(rollouts[draw], findings)]:
        return list(dict.fromkeys(showing))[:_MOST_RETESTED]
    now = [draw[0] for draw in draws if rollouts[draw].reward != 1]
    failed = list(dict.fromkeys([*now, *dev.often_failed()]))[:_MOST_FAILURES]
    passing = failed
    for number in range(_SECOND_CHANCES):
        again = dev.spare(passing, number)
        dev.run("retest", [(harness, again)])
        passing = [draw[0] for draw in again if dev.reward(harness, draw) == 1]
    dev.unlucky[harness.hash].update(passing)
    return [task for task in failed if task not in passing]


def _keeps_winning(
    dev: DevSplit, mutant: Harness, parent: Harness, findings: Findings, tasks: list[Task]
) -> bool:
    """A sequential sign test. It only chooses what to gate, so its bounds are loose."""
    leads: Counter[Task] = Counter()
    roomy: set[Task] = set()
    evidence, pairs, number = 0.0, 0, 0
    while tasks and pairs < _MOST_PAIRS and _REFUTED < evidence < _CONFIRMED:
        for draw, sign in _pairs(dev, mutant, parent, tasks, number, findings).items():
            leads[draw[0]] += sign
            evidence, pairs = evidence + sign - _TOLL, pairs + 1
            if sign > 0 or dev.reward(parent, draw) != 1:
                roomy.add(draw[0])
        number += 1
        tasks = [task for task in tasks if leads[task] >= 0 and (task in roomy or number < _NO_ROOM)]
    return evidence >= _CONFIRMED


def _pairs(
    dev: DevSplit,
    mutant: Harness,
    parent: Harness,
    tasks: Sequence[Task],
    number: int,
    findings: Findings = (),
) -> dict[Draw, int]:
    """1 for a win and -1 for a loss, on draws that had no part in choosing the tasks."""
    draws = dev.spare(tasks, _SECOND_CHANCES + number)
    dev.run("retest", [(parent, draws)])
    dev.run("retest", [(mutant, draws)], parent)
    return {draw: dev.contrast(mutant, parent, findings, [draw]).sign for draw in draws}
