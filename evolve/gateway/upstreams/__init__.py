"""The providers behind the gateway, a module for each kind."""

import asyncio
import importlib

from evolve.gateway.models import ResolvedModel
from evolve.gateway.upstreams.base import Received, Upstream
from evolve.gateway.upstreams.openai import OpenAIUpstream, base_url_of

__all__ = ["Received", "Upstream", "open_upstream"]


async def open_upstream(model: ResolvedModel, slots: int) -> Upstream:
    timeout = model.settings.timeout_seconds
    if model.provider == "openai":
        return OpenAIUpstream(base_url_of(model.settings.base_url), timeout)
    if model.provider == "local":
        from evolve.gateway.upstreams.local import LocalUpstream

        local = LocalUpstream(model.name, slots, timeout)
        try:
            await local.ready()
        except BaseException:
            await local.close()
            raise
        return local
    await asyncio.to_thread(importlib.import_module, "anthropic")  # seconds, in which other calls go on
    from evolve.gateway.upstreams.claude import ClaudeUpstream

    return ClaudeUpstream(model)
