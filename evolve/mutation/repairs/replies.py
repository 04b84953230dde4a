"""Reading a model's reply, and replacing what it says while keeping the SDK's own types."""

from __future__ import annotations

import contextlib
import inspect
import json
from collections.abc import Awaitable, Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

from .conversation import CHAT, MESSAGES, Call, Request, calls_in, changed, get, text_of

_TOKENS = ("input_tokens", "output_tokens", "prompt_tokens", "completion_tokens", "total_tokens")
_CACHED = ("cache_read_input_tokens", "cache_creation_input_tokens")


class Said(NamedTuple):
    text: str
    calls: list[Call]
    stop: str | None

    @property
    def cut_off(self) -> bool:
        return self.stop in ("max_tokens", "length", "max_output_tokens", "model_context_window_exceeded")


class Reply:
    """What the SDK returned."""

    def __init__(self, shape: str, response: Any, is_async: bool) -> None:
        self.shape = shape
        self.response = response
        self.is_async = is_async
        self.final = False
        """Whether a repair has ended the run with this reply."""
        self._body: Any = None

    async def read(self, enough: int | None = None) -> Said:
        """What the model said. `enough` characters of text will do, which matters only for a stream."""
        return said_in(self.shape, await self._open())

    async def watch(self, note: Callable[[Any], None]) -> None:
        """Give `note` the provider's own response once it is whole, and hold nothing back."""
        note(await self._open())

    async def _open(self) -> Any:
        if self._body is None:
            body = self.response
            if get(body, "http_response") is not None:  # from `with_raw_response`, which parses only once
                body = body.parse()
            self._body = await body if inspect.isawaitable(body) else body
        return self._body

    async def rewrite(self, text: str, call: Call | None = None) -> Reply:
        """Make this a final reply that holds only the text, or only the call."""
        await self.read()
        stops = ("end_turn", "tool_use") if self.shape == MESSAGES else ("stop", "tool_calls")
        self._replace(_part(self.shape, text, call), stops[call is not None])
        self.final = True
        return self

    def _replace(self, part: dict[str, Any], stop: str) -> None:
        if self.shape == CHAT:
            _put(get(self._body, "choices")[0], message=part, finish_reason=stop)
        elif self.shape == MESSAGES:
            _put(self._body, content=[part], stop_reason=stop)
        else:
            _put(self._body, output=[part], status="completed", incomplete_details=None)

    def charge_for(self, other: Reply) -> None:
        """Add the tokens of a reply that was set aside, so that the harness's own budget sees them."""
        mine, theirs = get(self._body or self.response, "usage"), get(other._body, "usage")
        for name in (*_TOKENS, *_CACHED) if mine and theirs else ():
            if get(theirs, name):
                _set(mine, name, (get(mine, name) or 0) + get(theirs, name))


Send = Callable[[Request], Awaitable[Reply]]
Repair = Callable[[Request, Send], Awaitable[Reply]]


def said_in(shape: str, body: Any) -> Said:
    if shape == CHAT:
        choice = (get(body, "choices") or [None])[0]
        parts, stop = [get(choice, "message")], get(choice, "finish_reason")
        stop = "refusal" if get(parts[0], "refusal") else stop
    elif shape == MESSAGES:
        parts, stop = [body], get(body, "stop_reason")
    else:
        parts = [item for item in get(body, "output") or () if get(item, "type") != "reasoning"]
        stop = get(get(body, "incomplete_details"), "reason")
    text = "".join(text_of(get(part, "content")) for part in parts)
    return Said(text.strip(), [call for part in parts for call in calls_in(part)], stop)


def _part(shape: str, text: str, call: Call | None) -> dict[str, Any]:
    if call is None:
        if shape == MESSAGES:
            return {"type": "text", "text": text}
        if shape == CHAT:
            return {"role": "assistant", "content": text, "tool_calls": None}
        content = [{"type": "output_text", "text": text, "annotations": []}]
        return {
            "type": "message",
            "id": "msg_end",
            "role": "assistant",
            "status": "completed",
            "content": content,
        }
    if shape == MESSAGES:
        return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
    function = {"name": call.name, "arguments": json.dumps(call.arguments)}
    if shape == CHAT:
        calls = [{"id": call.id, "type": "function", "function": function}]
        return {"role": "assistant", "content": None, "tool_calls": calls}
    return {"type": "function_call", "id": "fc_end", "call_id": call.id, **function}


def _put(owner: Any, **fields: Any) -> None:
    rebuilt = like(owner, changed(owner, **fields))
    for name in fields:
        _set(owner, name, get(rebuilt, name))


def _set(owner: Any, name: str, value: Any) -> None:
    if isinstance(owner, dict):
        owner[name] = value
    else:
        setattr(owner, name, value)


def like(sample: Any, data: dict[str, Any]) -> Any:
    """`data` in the sample's type."""
    kind = type(sample)
    if kind.__module__.startswith("litellm"):
        with contextlib.suppress(ValueError, TypeError):
            return kind(**data)
    elif callable(getattr(kind, "construct", None)):
        return kind.construct(**data)
    make = kind if isinstance(sample, dict) else lambda fields: SimpleNamespace(**fields)
    return json.loads(json.dumps(data, default=vars), object_hook=make)
