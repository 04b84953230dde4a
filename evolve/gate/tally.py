"""Running totals for one task."""

from dataclasses import dataclass


@dataclass(slots=True)
class Tally:
    runs: int = 0
    champion: float = 0.0
    candidate: float = 0.0
    squares: float = 0.0
    """The sum of squared differences."""

    def add(self, champion: float, candidate: float) -> None:
        self.runs += 1
        self.champion += champion
        self.candidate += candidate
        self.squares += (candidate - champion) ** 2

    @property
    def behind(self) -> float:
        """How much reward the candidate lacks in all, rounded so that thresholds ignore float error."""
        return round(self.champion - self.candidate, 9)

    @property
    def drop(self) -> float:
        return self.behind / self.runs if self.runs else 0.0

    def describe(self) -> str:
        return f"champion {self.champion:.3g} of {self.runs}, candidate {self.candidate:.3g}"
