"""What the log's events add up to. No I/O."""

from collections.abc import Iterable

from evolve.registry.records import MOVES, Champion, Event


class State:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.events: list[Event] = []
        self.moves: list[Event] = []
        self.stack: list[int] = []
        """The champion last, and before it each version that one more rollback would restore."""
        self.hashes: dict[int, str] = {}
        self.source: Event | None = None
        """The version that the user's own source was last seen to be."""
        self.pending: dict[int, Event] = {}
        self.refusals: dict[str, Event] = {}
        """By hash, the rollback or rejection that keeps it from being promoted unasked."""
        for event in events:
            self._apply(event)

    @property
    def champion(self) -> Champion:
        move = self.moves[-1]
        previous = self.stack[-2] if len(self.stack) > 1 else None
        return Champion(move.version, move.hash, move.sequence, move.time, move.kind, previous)

    @property
    def champions(self) -> set[int]:
        """Every version that has ever been champion."""
        return {move.version for move in self.moves}

    def version_of(self, content_hash: str) -> int | None:
        return next((version for version, known in self.hashes.items() if known == content_hash), None)

    def is_stale(self, review: Event) -> bool:
        return review.sequence < self.moves[-1].sequence

    @property
    def source_in_force(self) -> int | None:
        """The latest version of the user's source that no rollback has undone."""
        sources = (event.version for event in reversed(self.events) if event.kind in ("base", "merge"))
        return next((version for version in sources if version in self.stack), None)

    def after_source(self) -> list[int]:
        """The promoted versions in force that the user's source has not caught up with."""
        if (source := self.source_in_force) is None:
            return []
        return self.stack[len(self.stack) - self.stack[::-1].index(source) :]

    def _apply(self, event: Event) -> None:
        self.events.append(event)
        self.hashes.setdefault(event.version, event.hash)
        if event.kind in MOVES:
            self._move(event)
        if event.kind in ("base", "merge"):
            self.source = event
        elif event.kind == "review":
            self.pending[event.version] = event
            self.refusals.pop(event.hash, None)
        elif event.kind in ("rejection", "withdrawal"):
            self.pending.pop(event.version, None)
            if event.kind == "rejection":
                self.refusals[event.hash] = event

    def _move(self, event: Event) -> None:
        if event.kind == "rollback":
            # Naming a version that an earlier rollback left behind goes forward to it.
            forward = event.version not in self.stack
            left = self.stack[-1:]
            while not forward and self.stack[-1] != event.version:
                left.append(self.stack.pop())
            self.refusals.update({self.hashes[version]: event for version in left})
        if self.stack[-1:] != [event.version]:
            self.stack.append(event.version)
        self.moves.append(event)
        self.pending.pop(event.version, None)
        self.refusals.pop(event.hash, None)
