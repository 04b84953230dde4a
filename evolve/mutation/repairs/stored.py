"""Shows the repairs the history that the provider holds behind `previous_response_id`."""

from __future__ import annotations

import json
from collections import OrderedDict
from dataclasses import replace
from typing import Any, NamedTuple

from .conversation import Request, get
from .replies import Reply, Said, Send

MAX_RESPONSES = 512
"""How many recent responses are remembered. The history before a forgotten one is not seen."""


class _History(NamedTuple):
    base: str | None
    """The response that comes before the items, if it was made elsewhere."""
    items: list[Any]
    is_stored: bool = True
    """False once a repair has replaced the reply, which the provider still holds as it was."""


_histories: OrderedDict[str, _History] = OrderedDict()


class StoredHistory:
    """For one call of the harness: `expand` goes outside all repairs, and `collapse` inside them."""

    def __init__(self, request: Request) -> None:
        self._original = request
        self._earlier = _histories.get(_previous(request) or "")
        self._sent: dict[Reply, tuple[str, Request]] = {}

    async def expand(self, request: Request, send: Send) -> Reply:
        if self._earlier:
            options = {key: value for key, value in request.options.items() if key != "previous_response_id"}
            if self._earlier.base:
                options["previous_response_id"] = self._earlier.base
            request = replace(request, options=options).with_messages(self._earlier.items + request.messages)
        reply = await send(request)
        if reply.final and reply in self._sent:
            name, sent = self._sent[reply]
            _remember(name, _History(_previous(sent), sent.messages + _items(await reply.read()), False))
        return reply

    async def collapse(self, request: Request, send: Send) -> Reply:
        reply = await send(self._only_new(request))

        def note(body: Any) -> None:
            if name := get(body, "id"):
                self._sent[reply] = name, request
                _remember(
                    name, _History(_previous(request), [*request.messages, *(get(body, "output") or ())])
                )

        await reply.watch(note)
        return reply

    def _only_new(self, request: Request) -> Request:
        """The whole history goes only if the provider's copy no longer matches it."""
        earlier, original = self._earlier, self._original
        if not earlier or not earlier.is_stored or request.messages[: len(earlier.items)] != earlier.items:
            return request
        new = request.messages[len(earlier.items) :]
        return request.with_options(
            previous_response_id=_previous(original),
            input=original.options["input"] if new == original.messages else new,
        )


def _previous(request: Request) -> str | None:
    return request.options.get("previous_response_id") or None


def _items(said: Said) -> list[Any]:
    calls = [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": json.dumps(call.arguments),
        }
        for call in said.calls
    ]
    return calls or [{"role": "assistant", "content": said.text}]


def _remember(name: str, history: _History) -> None:
    _histories[name] = history
    if len(_histories) > MAX_RESPONSES:
        _histories.popitem(last=False)
