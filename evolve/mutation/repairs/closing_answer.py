"""Gets a closing answer that carries the results, also when the steps run out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from .conversation import Request
from .ending import actions_of, conclude, with_last_result
from .replies import Reply, Said, Send
from .steps import GUESSED, Step, steps_of, writes

OUT_OF_STEPS = "Do not call any more tools. Answer the task now, using the results above."
UNREPORTED = "The user cannot see tool results. Answer the task now, and state the result itself."
SHORT = 300
"""A reply of more characters than this is taken to say something."""

_POINTS = re.compile(
    r"\b(?:see|shown|printed|displayed|listed|output|results?|is|are)\s+(?:\w+\s+){0,3}above\W*(?:$|for\b|[.,])"
    r"|\babove (?:output|results?)|\b(?:see|check|refer to) the (?:\w+ )?(?:output|results?)\b"
    r"|\bhere (?:is|are) the [\w ]+[:.]$",
    re.I,
)
_ONLY_CLAIMS = re.compile(
    r"\W*(?:all )?done\W*|[\w' .]{0,40}\b(?:ran|run|executed|completed?|finished)\b[a-z ]{0,30}[.!]?", re.I
)
_out_of_steps: ContextVar[bool] = ContextVar("out_of_steps", default=False)


def with_closing_step(steps: range) -> Iterator[int]:
    """The steps of the agent's loop, then one more in which the model can only answer."""
    _out_of_steps.set(False)
    yield from steps
    if steps:
        _out_of_steps.set(True)
        try:
            yield steps[-1] + steps.step
        finally:
            _out_of_steps.set(False)


def plus_closing_step(limit: Any, taken: int, by: int = 1) -> Any:
    """The same for a loop that compares a counter with its limit. None or 0 still means no limit."""
    applies = limit is not None and (limit > 0 or by < 0)
    _out_of_steps.set(applies and taken == limit)
    return limit + by if applies else limit


async def ensure_answer(request: Request, send: Send) -> Reply:
    steps = steps_of(request)
    if steps and _out_of_steps.get():
        reply = await conclude(request, send, OUT_OF_STEPS, "I ran out of steps before I could finish.")
        _out_of_steps.set(False)
        return reply
    reply = await send(request)
    if not steps or steps[-1].calls[0].name == GUESSED:
        return reply
    said = await reply.read(enough=SHORT)
    if not _withholds(said, steps[-1], request):
        return reply
    if not reply.final:
        reply = await conclude(request, send, UNREPORTED, "I have finished.")
        said = await reply.read()
    if _withholds(said, steps[-1], request):
        return await reply.rewrite(with_last_result(said.text, request) or "I have finished.")
    return reply


def _withholds(said: Said, last: Step, request: Request) -> bool:
    """Whether the reply ends the run and leaves the user without its result."""
    if actions_of(said, request) or said.stop in ("refusal", "content_filter", "pause_turn"):
        return False
    if not said.text:
        return True
    if len(said.text) > SHORT or not last.output or last.output[-40:] in said.text or said.text[0] in "{[":
        return False
    if set(re.findall(r"\w*\d\w*", said.text)) & set(re.findall(r"\w*\d\w*", last.output)):
        return False
    claims = _ONLY_CLAIMS.fullmatch(said.text) and not any(map(writes, last.calls))
    return bool(claims or _POINTS.search(said.text))
