"""`[review]` and `[promote]`: who decides, and where a promotion goes."""

from typing import Literal

from pydantic import Field

from evolve.tomlfile import Section


class ReviewSettings(Section):
    reviewers: list[str] = Field(default_factory=list)
    require: Literal["boundary", "always"] = "boundary"
    trust_model_code: bool = False
    """Let Python that a model wrote go without review, unless it crosses the boundary in another way."""


class PromoteSettings(Section):
    branch: str | None = None
