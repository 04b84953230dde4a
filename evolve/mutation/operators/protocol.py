"""What an operator is, and the three ways in which applying one ends."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from evolve.harness import Harness

if TYPE_CHECKING:
    from evolve.diagnosis import Finding


@dataclass(frozen=True)
class Applied:
    harness: Harness
    notes: tuple[str, ...] = ()
    """What was left alone, and why."""


@dataclass(frozen=True)
class Skipped:
    """There is nothing that this operator can or need do here."""

    reason: str


@dataclass(frozen=True)
class Failed:
    """It should have applied, and broke."""

    reason: str


Outcome = Applied | Skipped | Failed


@runtime_checkable
class Operator(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def answers(self) -> tuple[str, ...]:
        """The causes and symptoms that it is meant to remove."""

    @property
    def hypothesis(self) -> str: ...

    def apply(self, harness: Harness, finding: "Finding | None" = None) -> Outcome: ...
