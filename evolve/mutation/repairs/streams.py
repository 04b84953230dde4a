"""Reading a streamed reply ahead of the harness, and playing it back."""

from __future__ import annotations

import itertools
import json
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, cast

from .conversation import CHAT, MESSAGES, changed, get
from .replies import Reply, Said, like, said_in


class StreamedReply(Reply):
    """It stays live until a repair reads it."""

    _playback: Playback | None = None

    async def _begin(self) -> Playback:
        if self._playback is None:
            body = await self._open()
            self._playback = Playback(getattr(body, "_raw_stream", None) or body, self.is_async)
            if getattr(self._playback.stream, "_iterator", None) is None:
                self.response = self._playback
        return self._playback

    async def watch(self, note: Callable[[Any], None]) -> None:
        def look(event: Any) -> None:
            if get(event, "type") in ("response.completed", "response.incomplete"):
                note(get(event, "response"))

        (await self._begin()).on_event = look

    async def read(self, enough: int | None = None) -> Said:
        playback = await self._begin()
        events = playback.events
        while await playback.read_ahead():
            looks = len(events) & (len(events) - 1) == 0  # at each power of two
            if enough and looks and len(said_in(self.shape, assemble(self.shape, events)).text) > enough:
                break
        return said_in(self.shape, assemble(self.shape, events))

    def _replace(self, part: dict[str, Any], stop: str) -> None:
        assert self._playback
        stream, events = self._playback.stream, self._playback.events
        sdk = sys.modules.get(type(stream).__module__.partition(".")[0] + "._models")
        kind = getattr(stream, "_cast_to", None)
        events[:] = [
            sdk.construct_type(type_=kind, value=data) if sdk and kind else like(events[0], data)
            for data in retell(self.shape, events, part, stop)
        ]


class Playback:
    """Stands in for a stream: the events that were read ahead, then the rest as they arrive."""

    def __init__(self, stream: Any, is_async: bool) -> None:
        self.stream = stream
        self.events: list[Any] = []
        self.on_event: Callable[[Any], None] = lambda event: None
        self._is_async = is_async
        source = getattr(stream, "_iterator", None) or stream
        self._rest: Any = self._arriving(source) if is_async else map(self._seen, source)
        self._all = self._play() if is_async else itertools.chain(self.events, cast(Any, self._rest))
        if source is not stream:
            stream._iterator = self._all  # so an SDK's stream keeps its type and its helpers

    def _seen(self, event: Any) -> Any:
        self.on_event(event)
        return event

    async def _arriving(self, source: Any) -> AsyncIterator[Any]:
        async for event in source:
            yield self._seen(event)

    async def read_ahead(self) -> bool:
        try:
            self.events.append(await self._rest.__anext__() if self._is_async else next(self._rest))
        except (StopIteration, StopAsyncIteration):
            return False
        return True

    async def _play(self) -> AsyncIterator[Any]:
        for event in self.events:
            yield event
        async for event in self._rest:
            yield event

    def __iter__(self) -> Any:
        return self._all

    __aiter__ = __iter__

    def __next__(self) -> Any:
        return next(self.__iter__())

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def assemble(shape: str, events: list[Any]) -> Any:
    """The reply that the events so far add up to, shaped as if it had not been streamed."""
    if shape == CHAT:
        return _assemble_chat(events)
    if shape == MESSAGES:
        return _assemble_message(events)
    if events and get(get(events[-1], "response"), "output"):
        return get(events[-1], "response")
    text = "".join(
        get(event, "delta") for event in events if get(event, "type") == "response.output_text.delta"
    )
    return {"output": [{"content": text}]}


def _assemble_message(events: list[Any]) -> dict[str, Any]:
    blocks: dict[int, dict[str, Any]] = {}
    stop_reason = None
    for event in events:
        delta = get(event, "delta")
        if get(event, "type") == "content_block_start":
            blocks[get(event, "index")] = changed(get(event, "content_block"))
        for source, target in (("text", "text"), ("partial_json", "arguments")):
            if piece := get(delta, source):
                block = blocks[get(event, "index")]
                block[target] = block.get(target, "") + piece
        stop_reason = get(delta, "stop_reason") or stop_reason
    return {"content": list(blocks.values()), "stop_reason": stop_reason}


def _assemble_chat(events: list[Any]) -> dict[str, Any]:
    text, finish_reason = "", None
    calls: list[dict[str, Any]] = []
    at_index: dict[int, dict[str, Any]] = {}
    for choice in (choice for event in events for choice in get(event, "choices") or ()):
        text += get(get(choice, "delta"), "content") or ""
        finish_reason = get(choice, "finish_reason") or finish_reason
        for part in get(get(choice, "delta"), "tool_calls") or ():
            index, call_id = get(part, "index"), get(part, "id")
            if index not in at_index or (call_id and call_id != at_index[index]["id"]):
                at_index[index] = {"id": call_id, "function": {"name": "", "arguments": ""}}
                calls.append(at_index[index])
            function = at_index[index]["function"]
            function["name"] = get(get(part, "function"), "name") or function["name"]
            function["arguments"] += get(get(part, "function"), "arguments") or ""
    return {"choices": [{"message": {"content": text, "tool_calls": calls}, "finish_reason": finish_reason}]}


def retell(shape: str, events: list[Any], part: dict[str, Any], stop: str) -> Iterator[dict[str, Any]]:
    """The events of a stream like this one, whose only content is `part`."""
    if shape == CHAT:
        calls = [{"index": 0, **call} for call in part["tool_calls"] or ()] or None
        for delta, reason in ({**part, "tool_calls": calls}, None), ({"content": None}, stop):
            yield changed(events[0], choices=[{"index": 0, "delta": delta, "finish_reason": reason}])
        yield from (changed(event, choices=[]) for event in events[-1:] if get(event, "usage"))
    elif shape == MESSAGES:
        yield from _retell_message(events, part, stop)
    else:
        for number, event in enumerate(_retell_response(events, part)):
            yield {**event, "sequence_number": number}


def _retell_message(events: list[Any], part: dict[str, Any], stop: str) -> Iterator[dict[str, Any]]:
    if "text" in part:
        empty, delta = {**part, "text": ""}, {"type": "text_delta", "text": part["text"]}
    else:
        empty = {**part, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(part["input"])}
    yield changed(events[0])
    yield {"type": "content_block_start", "index": 0, "content_block": empty}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    for event in events:
        if get(event, "type") == "message_delta":
            yield changed(event, delta={"stop_reason": stop, "stop_sequence": None})
    yield {"type": "message_stop"}


def _retell_response(events: list[Any], part: dict[str, Any]) -> Iterator[dict[str, Any]]:
    at = {"output_index": 0, "item_id": part["id"]}
    empty: dict[str, Any] = {"content": []} if "content" in part else {"arguments": ""}
    yield changed(events[0])
    yield {"type": "response.output_item.added", "output_index": 0, "item": {**part, **empty}}
    for block in part.get("content", ()):
        at["content_index"] = 0
        yield {"type": "response.content_part.added", "part": {**block, "text": ""}, **at}
        yield {"type": "response.output_text.delta", "delta": block["text"], "logprobs": [], **at}
        yield {"type": "response.output_text.done", "text": block["text"], "logprobs": [], **at}
        yield {"type": "response.content_part.done", "part": block, **at}
    if "arguments" in part:
        yield {"type": "response.function_call_arguments.delta", "delta": part["arguments"], **at}
    yield {"type": "response.output_item.done", "output_index": 0, "item": part}
    whole = changed(get(events[-1], "response"), output=[part], status="completed", incomplete_details=None)
    yield {"type": "response.completed", "response": whole}
