"""Choosing among mutants on dev: successive halving, and cutting a bundle down."""

import logging
import math
from collections.abc import Sequence

from evolve.evolution import retest
from evolve.evolution.candidate import Candidate
from evolve.evolution.contrast import CLEARLY_CHEAPER, Contrast
from evolve.evolution.dev import DevSplit
from evolve.mutation.edit import Edit

log = logging.getLogger(__name__)

FIRST_RUNG = 4
_FEWEST_KEPT = 2
_BROAD_LEAD = 2
"""A mutant that wins so many retests and loses none may help a little on all of dev."""
_PLAIN_LOSS = 2
"""An edit matters once taking it out has cost this much reward."""


def targets(mutant: Candidate, parent: Candidate) -> set[str | None]:
    return {edit.finding for edit in mutant.edits if edit not in parent.edits}


def contrast(dev: DevSplit, mutant: Candidate, parent: Candidate) -> Contrast:
    return dev.contrast(mutant.harness, parent.harness, targets(mutant, parent))


def race(dev: DevSplit, parent: Candidate, mutants: Sequence[Candidate]) -> list[Candidate]:
    """The mutants that help, best first. Each starts on forks of the failures that it should mend."""
    _run_rung(dev, parent, mutants, 1)
    winners: list[Candidate] = []
    racing, size = list(mutants), FIRST_RUNG
    while racing:
        _run_rung(dev, parent, [mutant for mutant in racing if contrast(dev, mutant, parent).forked], size)
        results = {mutant: contrast(dev, mutant, parent) for mutant in racing}
        won = [
            m for m in racing if (results[m].is_progress if results[m].forked else _repeats(dev, parent, m))
        ]
        winners += won
        hopeful = [m for m in racing if m not in won and results[m].forked and results[m].merit > 0]
        hopeful.sort(key=lambda mutant: -results[mutant].merit)
        racing = hopeful[: max(_FEWEST_KEPT, math.ceil(len(hopeful) / 2))] if size < len(dev.draws) else []
        size *= 2
    for winner in winners:
        _note_exact_gain(dev, parent, winner)
    return sorted(winners, key=lambda mutant: -contrast(dev, mutant, parent).merit)


def _note_exact_gain(dev: DevSplit, parent: Candidate, winner: Candidate) -> None:
    """A gain on forks needs no retest. It must outlast rollouts in which its fault happens not to show."""
    edit, pair = winner.edits[-1], (winner.harness, parent.harness)
    if edit.origin != "codemod" and contrast(dev, winner, parent).forked:
        won = [draw[0] for draw in dev.draws if dev.contrast(*pair, draws=[draw]).gain > 0]
        if won:
            dev.notes.confirmed[edit.key] = list(dict.fromkeys(won))


def _run_rung(dev: DevSplit, parent: Candidate, mutants: Sequence[Candidate], size: int) -> None:
    rung = [(m.harness, dev.telling_first(parent.harness, targets(m, parent))[:size]) for m in mutants]
    dev.screen(rung, parent.harness)


def _repeats(dev: DevSplit, parent: Candidate, mutant: Candidate) -> bool:
    """A rollout that is live from its first call may pass by luck, so its wins must be repeated."""
    if dev.is_small:
        return _on_all_of_dev(dev, parent, mutant).is_progress
    test = retest.retest_wins(dev, mutant.harness, parent.harness, targets(mutant, parent))
    if test.is_confirmed:
        if test.gain > 0 and len(mutant.edits) == len(parent.edits) + 1:
            dev.notes.confirmed[mutant.edits[-1].key] = test.mended
        return True
    if test.wins >= _BROAD_LEAD and not test.losses and _on_all_of_dev(dev, parent, mutant).is_clearly_better:
        return True
    _run_rung(dev, parent, [mutant], FIRST_RUNG)  # it may yet be a saving
    if contrast(dev, mutant, parent).token_ratio > CLEARLY_CHEAPER:
        return False
    result = _on_all_of_dev(dev, parent, mutant)
    return result.pays and result.token_ratio <= CLEARLY_CHEAPER


def _on_all_of_dev(dev: DevSplit, parent: Candidate, mutant: Candidate) -> Contrast:
    _run_rung(dev, parent, [mutant], len(dev.draws))
    return contrast(dev, mutant, parent)


def is_a_fluke(dev: DevSplit, finalist: Candidate) -> bool:
    """Of many inert edits, one passes its retest. A second retest costs far less than the gate would."""
    if not all(edit.key in dev.notes.confirmed for edit in finalist.edits):
        return False
    if dev.contrast(finalist.harness, finalist.champion).is_beyond_doubt:
        return False
    tasks = list(dict.fromkeys(task for edit in finalist.edits for task in dev.notes.confirmed[edit.key]))
    return retest.retest_again(dev, finalist.harness, finalist.champion, tasks).evidence < 0


def cut_down(dev: DevSplit, bundle: Candidate) -> Candidate:
    """Drop each edit whose absence costs nothing, the last and weakest first."""
    for edit in reversed(bundle.edits):
        if len(bundle.edits) > 1 and edit in bundle.edits and not _matters(dev, bundle, edit):
            log.info("Dropped %s: the bundle does as well without it.", edit.operator)
            bundle = bundle.without(edit)
    return bundle


def _matters(dev: DevSplit, bundle: Candidate, edit: Edit) -> bool:
    lesser = bundle.without(edit).harness
    if retest.falls_behind(dev, lesser, bundle.harness, dev.notes.confirmed.get(edit.key, ())):
        return True
    solved = dev.scored(bundle.harness)
    draws = dev.telling_first(bundle.champion, [edit.finding])
    if edit.origin == "codemod":  # its fork is exact, so a loss can only show where the bundle passes
        draws.sort(key=lambda draw: -(solved[draw].reward or 0) if draw in solved else 0)
    for end in range(FIRST_RUNG, len(draws) + FIRST_RUNG, FIRST_RUNG):
        dev.run("cut down", [(lesser, draws[:end])], bundle.harness)
        if dev.contrast(lesser, bundle.harness).gain <= -_PLAIN_LOSS:
            return True
    if edit.origin != "codemod" and dev.contrast(bundle.harness, lesser, [edit.finding]).mends:
        return True
    without = dev.contrast(lesser, bundle.harness)
    return without.gain < 0 or (without.gain == 0 and without.token_ratio >= 1 / CLEARLY_CHEAPER)
