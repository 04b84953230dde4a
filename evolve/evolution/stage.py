"""How the engine tells whoever shows progress what it is doing."""

import math
from collections.abc import Callable, Iterator, Sized
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

_ENOUGH_ROLLOUTS = 24
_MOST_TRIALS = 3


class Gauge(Protocol):
    def expect(self, total: int, detail: str = "") -> None: ...


Stage = Callable[[str, int], AbstractContextManager[Gauge]]
"""Opens a stage of the work, given its name and how many rollouts it should take."""


class _NoGauge:
    def expect(self, total: int, detail: str = "") -> None:
        return None


@contextmanager
def unwatched(label: str, total: int) -> Iterator[Gauge]:
    yield _NoGauge()


def trials_for(tasks: Sized, chosen: int | None) -> int:
    """How often to run each task of a split: a small split is run several times."""
    if chosen is not None:
        return chosen
    return min(_MOST_TRIALS, math.ceil(_ENOUGH_ROLLOUTS / max(len(tasks), 1)))
