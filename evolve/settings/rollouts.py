"""`[rollouts]`: how measurements are run."""

from pydantic import Field

from evolve.tomlfile import Section


class RolloutSettings(Section):
    parallel: int = Field(4, ge=1)
