"""What a mutant did to its parent's results on dev."""

import math
from dataclasses import dataclass

CLEARLY_CHEAPER = 0.8
_FINDING_WEIGHT = 0.5


@dataclass(frozen=True)
class Contrast:
    """A mutant beside its parent, on the draws that scored for both."""

    gains: tuple[float, ...]
    shown: int
    """In how many of the parent's rollouts the targeted findings show."""
    remaining: int
    """The same for the mutant."""
    token_ratio: float
    forked: bool
    """Whether the mutant followed the recordings for a while, so that luck played little part."""

    @property
    def gain(self) -> float:
        return round(sum(self.gains), 9)

    @property
    def mean_gain(self) -> float:
        return self.gain / max(len(self.gains), 1)

    @property
    def finding_fell(self) -> bool:
        return self.remaining < self.shown and 2 * self.remaining <= self.shown

    @property
    def merit(self) -> float:
        """Reward, with part credit for a fault that went: mending one often just uncovers the next."""
        return (self.gain + _FINDING_WEIGHT * (self.shown - self.remaining)) / max(len(self.gains), 1)

    @property
    def sign(self) -> int:
        return (self.merit > 0) - (self.merit < 0)

    @property
    def is_clearly_worse(self) -> bool:
        return self.gain < -self._luck

    @property
    def is_clearly_better(self) -> bool:
        return self.gain > self._luck

    @property
    def is_beyond_doubt(self) -> bool:
        return self.gain > 2 * self._luck

    @property
    def _luck(self) -> float:
        """The standard deviation of the gain, if the two are alike."""
        return math.sqrt(sum(gain**2 for gain in self.gains))

    @property
    def pays(self) -> bool:
        return self.gain > 0 or (self.gain == 0 and self.token_ratio <= CLEARLY_CHEAPER)

    @property
    def mends(self) -> bool:
        """Among fresh rollouts, a fault that went is firmer evidence than a pass or two lost to luck."""
        return self.finding_fell and not self.forked and self.merit > 0

    @property
    def is_progress(self) -> bool:
        return self.pays or self.mends or (self.gain == 0 and self.finding_fell)
