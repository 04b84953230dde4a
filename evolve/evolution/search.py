"""One generation's search on dev, from the champion to the candidates that are worth gating."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from evolve.diagnosis import Finding, diagnose
from evolve.evolution import retest, screen
from evolve.evolution.archive import Archive
from evolve.evolution.candidate import Candidate
from evolve.evolution.dev import DevSplit, SearchNotes
from evolve.evolution.front import pareto_front
from evolve.evolution.records import Change, EditNote
from evolve.harness import Harness
from evolve.mutation.edit import Brief, Edit, Proposer

log = logging.getLogger(__name__)

Check = Callable[[Harness, Harness, Edit], str | None]
"""Given a parent, its mutant and the edit, says why the mutant must not be run."""

_PATIENCE = 16
"""So many mutants in a row with no progress end the work with one group of proposers."""
_EMPTY_ROUND = 4
"""A round in which a model only repeats itself counts as so many of them."""
_MOST_MISSES = 4
"""After so many edits for it, a finding that is still there makes way for the other failures."""


class Search:
    def __init__(self, champion: Harness, dev: DevSplit, archive: Archive, check: Check) -> None:
        dev.notes = SearchNotes()
        self.champion = Candidate.unchanged(champion)
        self.best = self.champion
        self.findings: dict[str, Finding] = {}
        """Each finding as it was first seen."""
        self._dev = dev
        self._archive = archive
        self._check = check
        self._seen = [self.champion]
        self._proposed: set[tuple[str, str]] = set()
        self._no_use_alone: list[Edit] = []
        self._left_over: list[Edit] = []
        """Winners that missed the last merge, to race again on the new parent."""
        self._fruitless = 0
        self._aimed_at: Counter[str | None] = Counter()
        self._weaknesses: dict[str, list[Finding]] = {}

    def rounds(self, most: int) -> Iterator[int]:
        self._fruitless = 0
        self._aimed_at.clear()
        for number in range(most):
            if self._fruitless < _PATIENCE:
                yield number

    def diagnose(self, production: Sequence[Finding] = ()) -> list[Finding]:
        """The weaknesses of the best harness so far: one fault often hides another until it is mended."""
        self._dev.screen([(self.best.harness, self._dev.draws)], label="dev")
        key = self.best.harness.hash
        if key not in self._weaknesses:
            self._weaknesses[key] = diagnose(self._dev.traces(self.best.harness)).weaknesses
        findings = list(self._weaknesses[key])
        findings += [seen for seen in production if all(seen.name != own.name for own in findings)]
        if new := [finding for finding in findings if finding.name not in self.findings]:
            rewards = [rollout.reward or 0 for rollout in self._dev.scored(self.best.harness).values()]
            log.info("On dev, %s passes %.3g of %d. Findings:", self.best.name, sum(rewards), len(rewards))
            for finding in new:
                log.info("  %s", finding.describe())
                self.findings.setdefault(finding.name, finding)
        return findings

    def propose(self, proposers: Sequence[Proposer], findings: Sequence[Finding]) -> list[Candidate]:
        """A mutant of the best harness for each new edit that passes the checks."""
        parent = self.best
        findings = [finding for finding in findings if self._aimed_at[finding.name] < _MOST_MISSES]
        if not findings and not self._dev.is_small:
            retest.stubborn_tasks(self._dev, parent.harness, ())  # so that the traces leave out bad luck
        brief = Brief(
            parent.harness, findings, self._dev.traces(parent.harness), self._archive.tried(), self._measure
        )
        mutants: list[Candidate] = []
        left_over, self._left_over = self._left_over, []
        for edit in (*left_over, *(edit for proposer in proposers for edit in proposer.propose(brief))):
            if edit.origin == "model":
                self._aimed_at[edit.finding] += 1
                if edit.finding and self._aimed_at[edit.finding] == _MOST_MISSES:
                    self._fruitless = 0
            # A model's edit that lost by luck gets another chance on a better parent, should it come again.
            attempt = edit.key, parent.harness.hash if edit.origin == "model" or edit in left_over else ""
            if attempt in self._proposed:
                continue
            self._proposed.add(attempt)
            mutant = parent.with_edits([edit])
            if problem := self._problem(mutant, edit):
                log.info("Not running %s: %s", edit.operator, problem)
            else:
                mutants.append(mutant)
                self._seen.append(mutant)
        return mutants

    def screen(self, mutants: Sequence[Candidate]) -> None:
        """Race the mutants, merge the winners, and move on to whichever does best on all of dev."""
        parent = self.best
        winners = screen.race(self._dev, parent, mutants)
        for mutant in mutants:
            self._note(mutant, parent)
        losers = [mutant.edits[-1] for mutant in mutants if mutant not in winners]
        self._no_use_alone += [edit for edit in losers if edit.origin == "codemod"]
        self.best = self._merge(winners, parent) or self._together(parent) or parent
        if self.best is parent:
            self._fruitless += len(mutants) or (_EMPTY_ROUND if self._aimed_at else _PATIENCE)
        else:
            self._fruitless = 0
            self._left_over = [w.edits[-1] for w in winners if w.edits[-1] not in self.best.edits]

    @property
    def has_a_gain(self) -> bool:
        return self._beats_champion(self.best)

    def finalists(self) -> Iterator[Candidate]:
        """The best harness, cut down to the edits that matter, if it beats the champion on dev."""
        if self.has_a_gain and screen.is_a_fluke(self._dev, self.best):
            log.info("Dropped %s: its gain did not hold in a second retest.", self.best.name)
            self._seen = [seen for seen in self._seen if seen is not self.best]
            self.best = self.champion
        elif self.has_a_gain:
            self.best = screen.cut_down(self._dev, self.best)
            self._seen.append(self.best)
            self._note(self.best, self.champion)
            yield self.best

    def runners_up(self, judged: Callable[[Harness], bool]) -> Iterator[Candidate]:
        """For when the best breaks something: the Pareto front of the rest, with its own parts among them."""
        parts = [self.best.without(edit) for edit in self.best.edits if len(self.best.edits) > 1]
        rest = {c.harness.hash: c for c in [*filter(self._beats_champion, self._seen), *parts]}
        rest = {key: candidate for key, candidate in rest.items() if not judged(candidate.harness)}
        self._dev.screen([(c.harness, self._dev.draws) for c in rest.values()], self.best.harness)
        profiles = {c: self._dev.profile(c.harness) for c in rest.values() if self._beats_champion(c)}
        while profiles:
            front = pareto_front(profiles)
            chosen = max(
                front, key=lambda c: (screen.contrast(self._dev, c, self.champion).gain, -len(c.edits))
            )
            del profiles[chosen]
            yield screen.cut_down(self._dev, chosen)

    def describe(self, candidate: Candidate) -> Change:
        answered = dict.fromkeys(edit.finding for edit in candidate.edits)
        return Change(
            edits=[EditNote.of(edit) for edit in candidate.edits],
            model_wrote=sorted(candidate.model_wrote),
            finding="\n".join(found.describe() for name, found in self.findings.items() if name in answered),
        )

    def _problem(self, mutant: Candidate, edit: Edit) -> str | None:
        if refusal := self._archive.refusal(edit):
            return refusal
        if any(mutant.harness.hash == seen.harness.hash for seen in self._seen):
            return "it changes nothing, or repeats another mutant."
        return self._check(self.best.harness, mutant.harness, edit)

    def _merge(self, winners: Sequence[Candidate], parent: Candidate) -> Candidate | None:
        """All the winners together, less any that breaks a task; failing that, the best one alone."""
        merged = parent.with_edits(winner.edits[-1] for winner in winners)
        if merged is parent:
            return None
        if self._is_better(merged, parent):
            return merged
        broken = retest.broken_tasks(self._dev, merged.harness, parent.harness)
        sound = [w for w in winners if not retest.broken_tasks(self._dev, w.harness, parent.harness, broken)]
        if len(sound) < len(winners):
            return self._merge(sound, parent)
        return next((winner for winner in winners if self._is_better(winner, parent)), None)

    def _is_better(self, contender: Candidate, parent: Candidate) -> bool:
        self._dev.screen([(contender.harness, self._dev.draws)], parent.harness)
        self._note(contender, parent)
        gains = screen.contrast(self._dev, contender, parent).is_progress or self._holds_up(contender, parent)
        if gains and (broken := retest.broken_tasks(self._dev, contender.harness, parent.harness)):
            log.info("  %s breaks %s.", contender.name, ", ".join(task.name for task in broken))
            self._seen = [seen for seen in self._seen if seen.harness.hash != contender.harness.hash]
            return False
        self._seen.append(contender)
        return gains

    def _holds_up(self, contender: Candidate, parent: Candidate) -> bool:
        """A gain that a retest confirmed outweighs a little bad luck on the other tasks."""
        new = [edit for edit in contender.edits if edit not in parent.edits]
        is_confirmed = any(edit.key in self._dev.notes.confirmed for edit in new)
        return is_confirmed and not screen.contrast(self._dev, contender, parent).is_clearly_worse

    def _together(self, parent: Candidate) -> Candidate | None:
        """Some fixes only pay together, so the codemods that did nothing alone get a race as one."""
        bundle = parent.with_edits(self._no_use_alone)
        if bundle is parent:
            return None
        return next((b for b in screen.race(self._dev, parent, [bundle]) if self._is_better(b, parent)), None)

    def _beats_champion(self, candidate: Candidate) -> bool:
        return bool(candidate.edits) and (
            screen.contrast(self._dev, candidate, self.champion).pays
            or self._holds_up(candidate, self.champion)
        )

    def _measure(self, mutant: Harness) -> Iterator[Sequence[float]]:
        parent, counted = self.best.harness, 0
        for end in range(screen.FIRST_RUNG, len(self._dev.draws) + screen.FIRST_RUNG, screen.FIRST_RUNG):
            self._dev.run("tune", [(mutant, self._dev.draws[:end])], parent)
            gains = self._dev.contrast(mutant, parent, draws=self._dev.draws[counted:end]).gains
            counted = end
            yield gains

    def _note(self, mutant: Candidate, parent: Candidate) -> None:
        result = screen.contrast(self._dev, mutant, parent)
        if self._archive.add(mutant, parent, result):
            fell = f"; runs with its finding: {result.shown} → {result.remaining}" if result.shown else ""
            log.info(
                "  %s: %+.3g passes in %d dev rollouts%s", mutant.name, result.gain, len(result.gains), fell
            )
