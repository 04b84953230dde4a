"""Choosing among mutants on dev: successive halving, and cutting a bundle down."""

import logging
import math
from collections.abc import Sequence

from evolve.evolution.candidate import Candidate
from evolve.evolution.dev import CLEARLY_CHEAPER, Contrast, DevSplit
from evolve.mutation.edit import Edit

log = logging.getLogger(__name__)

FIRST_RUNG = 4
_FEWEST_KEPT = 2
_LUCKY_GAIN = 0.5
_PLAIN_LOSS = 2
"""An edit matters once taking it out has cost this much reward."""


def targets(mutant: Candidate, parent: Candidate) -> set[str | None]:
    return {edit.finding for edit in mutant.edits if edit not in parent.edits}


def contrast(dev: DevSplit, mutant: Candidate, parent: Candidate) -> Contrast:
    return dev.contrast(mutant.harness, parent.harness, targets(mutant, parent))


def halve(dev: DevSplit, parent: Candidate, mutants: Sequence[Candidate]) -> list[Candidate]:
    """The mutants that help, best first. Each starts on forks of the failures that it should mend."""
    winners: list[Candidate] = []
    racing = list(mutants)
    size = FIRST_RUNG
    while racing:
        rung = [(m.harness, dev.telling_first(parent.harness, targets(m, parent))[:size]) for m in racing]
        dev.run("screen", rung, parent.harness)
        results = {mutant: contrast(dev, mutant, parent) for mutant in racing}
        # A rollout that is live from its first call may pass by luck, so that mutant must run every draw.
        last = size >= len(dev.draws)
        won = [m for m in racing if results[m].is_progress and (last or results[m].forked)]
        winners += won
        hopeful = [m for m in racing if m not in won and not last and _is_hopeful(results[m])]
        hopeful.sort(key=lambda mutant: -results[mutant].merit)
        racing = hopeful[: max(_FEWEST_KEPT, math.ceil(len(hopeful) / 2))]
        size *= 2
    return sorted(winners, key=lambda mutant: -contrast(dev, mutant, parent).merit)


def _is_hopeful(result: Contrast) -> bool:
    """Some failures pass by luck when run afresh, so a small gain means nothing while the finding stays."""
    if result.shown and not (result.forked or result.finding_fell) and result.mean_gain <= _LUCKY_GAIN:
        return False
    return result.merit > 0 or result.pays


def cut_down(dev: DevSplit, bundle: Candidate) -> Candidate:
    """Drop each edit whose absence costs nothing, the last and weakest first."""
    for edit in reversed(bundle.edits):
        if len(bundle.edits) > 1 and edit in bundle.edits and not _matters(dev, bundle, edit):
            log.info("Dropped %s: the bundle does as well without it.", edit.operator)
            bundle = bundle.without(edit)
    return bundle


def _matters(dev: DevSplit, bundle: Candidate, edit: Edit) -> bool:
    lesser = bundle.without(edit).harness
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
