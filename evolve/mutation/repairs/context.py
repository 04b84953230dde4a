"""Keeps the head and tail of long output, offloads the rest to a file, and compacts old turns."""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from .conversation import Request, changed, exchanges, get, results_in
from .replies import Reply, Send
from .steps import WRITTEN, steps_of

MAX_RESULT = 12_000
MAX_CONVERSATION = 240_000
"""Both in characters. Each time the provider says that the prompt is too long, both are quartered."""
MAX_SHRINKS = 3
MAX_COPIES = 2
OLD_RESULT = 300
RECENT_TURNS = 4

_OVERFLOW = re.compile(
    r"context.?(?:length|window|size|limit)|(?:prompt|input) is too (?:long|large)|request.too.large"
    r"|too many (?:input )?tokens(?!, please wait)|exceeds the maximum number of tokens",
    re.I,
)


async def bound_context(request: Request, send: Send) -> Reply:
    fitted = _fit(request, 0)
    for shrinks in range(1, MAX_SHRINKS + 1):
        smaller = None
        try:
            return await send(fitted)
        except Exception as error:
            if _OVERFLOW.search(str(error)):
                tighter = (_fit(request, level) for level in range(shrinks, MAX_SHRINKS + 1))
                smaller = next(
                    (each for each in tighter if _size(each.messages) < _size(fitted.messages)), None
                )
            if smaller is None:
                raise
        fitted = smaller
    return await send(fitted)


def _fit(request: Request, level: int) -> Request:
    limit, budget = max(MAX_RESULT // 4**level, OLD_RESULT), MAX_CONVERSATION // 4**level
    written = any(step.calls[0].name == WRITTEN for step in steps_of(request))
    (_, opening), *turns = exchanges(request.messages)
    kept, copies = [], Counter[str]()
    for turn, after in turns:
        output = "".join(result.text for message in after for result in results_in(message))
        copies[output] += 1
        room = OLD_RESULT if copies[output] > MAX_COPIES and len(output) > MAX_RESULT // 3 else limit
        kept.append([*turn, *(_clip(message, room, written) for message in after)])
    if _size(kept) > budget:
        # The boundary moves several turns at a time, so that the prompt cache survives in between.
        old = len(kept) - 1 if level else max(len(kept) // RECENT_TURNS - 1, 0) * RECENT_TURNS
        for index, (turn, after) in enumerate(turns[:old]):
            kept[index] = [*turn, *(_clip(message, OLD_RESULT, written) for message in after)]
    if level:  # whole turns go last, with their results, and never one in which the user spoke
        for index, (_, after) in enumerate(turns[:-1]):
            if _size(kept) > budget and (written or all(map(results_in, after))):
                kept[index] = []
    messages = [*opening, *(message for turn in kept for message in turn)]
    return request if messages == request.messages else request.with_messages(messages)


def _size(messages: list[Any]) -> int:
    return len(repr(messages))


def _clip(item: Any, limit: int, is_output: bool) -> Any:
    """A message, block or text with the tool output in it shortened. The user's own words stay whole."""
    if isinstance(item, str):
        return _shorten(item, limit) if is_output else item
    if isinstance(item, list):
        return [_clip(part, limit, is_output) for part in item]
    is_output = (
        is_output
        or get(item, "role") == "tool"
        or get(item, "type") in ("tool_result", "function_call_output")
    )
    for field in ("content", "output", "text"):
        if (value := get(item, field)) and (shorter := _clip(value, limit, is_output)) != value:
            return changed(item, **{field: shorter})
    return item


def _shorten(text: str, limit: int) -> str:
    if len(text) <= limit + 200:  # the notice would take more than it saves
        return text
    head, tail = text[: limit // 3], text[-(limit * 2 // 3) :]
    return f"{head}\n[{len(text) - len(head) - len(tail)} characters left out.{_offload(text)}]\n{tail}"


def _offload(text: str) -> str:
    """Named by content, so that the same conversation always makes the same request."""
    data = text.encode(errors="replace")
    path = Path(tempfile.gettempdir()) / f"tool-output-{hashlib.sha256(data).hexdigest()[:16]}.txt"
    try:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
    except FileExistsError:
        pass
    except OSError:
        return ""
    return f" The whole output is in {path}: search it, or read a part."
