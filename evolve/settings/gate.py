"""`[gate]`: what a candidate must show."""

from pydantic import Field

from evolve.tomlfile import Section


class GateSettings(Section):
    alpha: float = Field(0.05, gt=0, le=0.5)
    """The chance that a whole run promotes a change that is no gain."""
    max_pairs: int = Field(600, ge=1)
