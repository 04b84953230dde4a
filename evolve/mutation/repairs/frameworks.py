"""Repairs for calls that a framework makes, put on the client inside the model object."""

from __future__ import annotations

import types
import warnings
from typing import Any, TypeVar

from .calling import with_repairs
from .replies import Repair

Model = TypeVar("Model")
_HOLDERS = (
    "model",
    "wrapped",
    "bound",
    "client",
    "root_client",
    "root_async_client",
    "_client",
    "_async_client",
)
_ENDPOINTS = ("chat.completions", "responses", "messages", "beta.messages")


def repair_model(model: Model, *repairs: Repair) -> Model:
    """Put the repairs on an SDK client, or on each one that a model or an agent holds."""
    if not _repair(model, repairs, depth=3):
        warnings.warn(f"{type(model).__name__} holds no known client, so it runs unrepaired", stacklevel=2)
    return model


def _repair(holder: Any, repairs: tuple[Repair, ...], depth: int) -> bool:
    if callable(getattr(holder, "with_options", None)) and hasattr(holder, "max_retries"):
        for endpoint in _ENDPOINTS:
            _repair_endpoint(holder, endpoint, repairs)
        return True
    if getattr(holder, "retryer", None) and any(repair.__name__ == "retry_transient" for repair in repairs):
        holder.retryer.max_attempts = 1  # smolagents has a retry layer of its own
    client = getattr(holder, "client", None)
    if isinstance(client, types.ModuleType) and client.__name__ == "litellm":
        holder.client = types.SimpleNamespace(completion=with_repairs(client.completion, *repairs))
        return True
    held = [getattr(holder, name, None) for name in _HOLDERS] if depth else []
    return sum(_repair(inner, repairs, depth - 1) for inner in held if inner is not None) > 0


def _repair_endpoint(client: Any, endpoint: str, repairs: tuple[Repair, ...]) -> None:
    resource = client
    for name in endpoint.split("."):
        resource = getattr(resource, name, None)
    # OpenAI's `stream` goes through `create`; Anthropic's does not.
    for name in ("create", "parse", "stream") if endpoint.endswith("messages") else ("create", "parse"):
        if hasattr(type(resource), name):
            vars(resource).pop(name, None)  # a shared client gets its repairs once
            vars(resource).pop("with_raw_response", None)
            setattr(resource, name, with_repairs(getattr(resource, name), *repairs))
