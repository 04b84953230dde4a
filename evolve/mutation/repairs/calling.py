"""Runs repairs around a model call.

A repair is `async def repair(request, send) -> reply`. Around a blocking call nothing in it ever
suspends, so the same code serves sync and async harnesses, and needs no event loop for the first.
"""

from __future__ import annotations

import asyncio
import functools
import importlib.util
import inspect
import time
import types
import warnings
from collections.abc import Callable, Coroutine, Generator, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar, cast

from .conversation import CHAT, MESSAGES, RESPONSES, Request, get
from .replies import Repair, Reply

Create = TypeVar("Create", bound=Callable[..., Any])
_is_async: ContextVar[bool] = ContextVar("is_async", default=False)


def with_repairs(create: Create, *repairs: Repair) -> Create:
    """`create`, such as `client.messages.create`, with the repairs around it. The first is outermost."""

    @functools.wraps(create)
    def call(*args: Any, **options: Any) -> Any:
        named = {**dict(zip(_positional_names(create), args)), **options}  # noqa: B905
        goes_on = named.get("previous_response_id") and named.get("input") == []
        if len(named) != len(args) + len(options) or not (
            named.get("messages") or named.get("input") or goes_on
        ):
            return create(*args, **options)
        streams = named.get("stream") or getattr(create, "__name__", "") == "stream"
        if streams and not importlib.util.find_spec(".streams", __package__):
            warnings.warn(
                "This streamed call runs unrepaired. `evolve propose` adds streams.py.", stacklevel=2
            )
            return create(*args, **options)
        for name in ("messages", "input", "tools"):
            if isinstance(named.get(name), Iterator):
                named[name] = list(named[name])
        return _Exchange(create, repairs).start(Request(_shape(create, named), named))

    return cast(Create, call)


async def pause(seconds: float) -> None:
    if _is_async.get():
        await asyncio.sleep(seconds)
    else:
        time.sleep(seconds)


class _Exchange:
    """One call of the harness, which may take several requests."""

    def __init__(self, create: Callable[..., Any], repairs: tuple[Repair, ...]) -> None:
        self._create = create
        self._repairs = repairs
        self._replies: list[Reply] = []
        self._managers: list[Any] = []
        self._is_async = False

    def start(self, request: Request) -> Any:
        self._work = self._run(request)
        try:
            first = self._work.send(None)
        except StopIteration as done:
            self._response = done.value
            return self if self._managers else done.value
        # Only the SDK's first result shows that the harness is async. The rest runs when it awaits.
        return self._finish() if inspect.isawaitable(first) else self

    async def _run(self, request: Request) -> Any:
        send = self._send
        for repair in reversed(_with_stored_history(self._repairs, request)):
            send = functools.partial(repair, send=send)  # type: ignore[call-arg, assignment]
        reply = await send(request)
        for other in self._replies:
            if other is not reply:
                reply.charge_for(other)
        return reply.response

    async def _send(self, request: Request) -> Reply:
        create = self._create if request.sdk_retries else _without_retries(self._create)
        response = create(**request.options)
        opens = type(response).__name__.endswith("StreamManager")  # `with client.messages.stream(...)`
        if not self._is_async and (
            inspect.isawaitable(response) or (opens and hasattr(response, "__aenter__"))
        ):
            self._is_async = True
            await _hand_back(response)
        _is_async.set(self._is_async)
        if opens:
            manager = response
            response = await manager.__aenter__() if self._is_async else manager.__enter__()
            self._managers.append(manager)
        elif self._is_async:
            response = await response
        kind = Reply
        if opens or request.options.get("stream"):  # streams.py is only added to a harness that streams
            kind = importlib.import_module(".streams", __package__).StreamedReply
        self._replies.append(kind(request.shape, response, self._is_async))
        return self._replies[-1]

    async def _finish(self) -> Any:
        return await _resume(self._work)

    __aenter__ = _finish

    def __enter__(self) -> Any:
        return self._response

    def __exit__(self, *error: Any) -> None:
        for manager in self._managers:
            manager.__exit__(*error)

    async def __aexit__(self, *error: Any) -> None:
        for manager in self._managers:
            await manager.__aexit__(*error)


@types.coroutine
def _hand_back(value: Any) -> Generator[Any, None, None]:
    yield value


@types.coroutine
def _resume(work: Coroutine[Any, Any, Any]) -> Generator[Any, None, Any]:
    return (yield from work.__await__())


def _with_stored_history(repairs: tuple[Repair, ...], request: Request) -> tuple[Repair, ...]:
    """stored.py is only added to a harness that uses `previous_response_id`."""
    options = request.options
    chains = options.get("store") is not False and not (
        options.get("conversation") or options.get("background")
    )
    if request.shape != RESPONSES or not chains or not importlib.util.find_spec(".stored", __package__):
        return repairs
    history = importlib.import_module(".stored", __package__).StoredHistory(request)
    return (history.expand, *repairs, history.collapse)


def _is_litellm(create: Any) -> bool:
    return str(getattr(create, "__module__", "")).startswith("litellm")


def _positional_names(create: Any) -> tuple[str, ...]:
    if not _is_litellm(create):
        return ()
    return ("input", "model") if "responses" in create.__name__ else ("model", "messages")


def _shape(create: Any, options: dict[str, Any]) -> str:
    if "messages" not in options:
        return RESPONSES
    native = "Messages" in getattr(create, "__qualname__", "") or options.get("system")
    return (
        MESSAGES if native or any(get(tool, "input_schema") for tool in options.get("tools") or ()) else CHAT
    )


def _without_retries(create: Any) -> Any:
    """The same method on a copy of its client that makes one attempt only."""
    if _is_litellm(create):
        return lambda **options: create(**{**options, "num_retries": 0, "max_retries": 0})
    is_raw = not hasattr(create, "__self__")
    resource: Any = getattr(getattr(create, "__wrapped__", None) if is_raw else create, "__self__", None)
    client: Any = getattr(resource, "_client", None)
    if not getattr(client, "max_retries", 0) or not hasattr(client, "with_options"):
        return create
    resource = type(resource)(client.with_options(max_retries=0))
    return getattr(resource.with_raw_response if is_raw else resource, create.__name__)
