"""Settings of the model seam: `[model]`, `[proposer]`, `[judge]`, `[budget]`, `[faults]`."""

from typing import Literal

from pydantic import Field

from evolve.tomlfile import Section


class ModelSettings(Section):
    provider: Literal["anthropic", "openai", "bedrock", "vertex", "local"] | None = None
    name: str | None = None
    base_url: str | None = None
    api_key_env: list[str] = Field(default_factory=list)


class BudgetSettings(Section):
    max_rollouts: int = Field(2000, ge=0)
    max_usd: float | None = Field(None, ge=0)
    max_minutes: float | None = Field(None, gt=0)


class FaultSettings(Section):
    """Faults made on purpose, each as the share of model calls that meet it."""

    rate_limited: float = Field(0, ge=0, le=1)
    overloaded: float = Field(0, ge=0, le=1)
    connection_reset: float = Field(0, ge=0, le=1)
    stream_cut: float = Field(0, ge=0, le=1)
    truncated_arguments: float = Field(0, ge=0, le=1)
