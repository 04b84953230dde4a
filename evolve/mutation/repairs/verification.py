"""Plan, execute, verify: asks for a check when the agent finishes straight after an edit."""

from __future__ import annotations

import re

from .conversation import Call, Request
from .ending import actions_of, finishes
from .replies import Reply, Send
from .steps import command_of, only_reads, steps_of, writes

NOTE = "You have not checked your change. Before you answer, run the tests or the changed code."
NOTE_TO_READ = "You have not checked your change. Before you answer, read it back."

_RUNNING_TOOL = re.compile(r"run|exec|bash|shell|command|terminal|test|check|python|lint|build|verify", re.I)
_CHAINED_CHECK = re.compile(r"(?:&&|;|\n)\s*(?:python|pytest|make|npm|node|go|cargo|bash|sh|\./)")


async def verify_before_finishing(request: Request, send: Send) -> Reply:
    reply = await send(request)
    can_run = not request.tools or any(_RUNNING_TOOL.search(name) for name in request.tools)
    calls = [call for step in steps_of(request) for call in step.calls]
    if reply.final or not request.may_choose or not _unchecked(calls, can_run):
        return reply
    if not all(map(finishes, actions_of(await reply.read(), request))):
        return reply
    second = await send(request.with_note(NOTE if can_run else NOTE_TO_READ))
    if second.final or not all(map(finishes, actions_of(await second.read(), request))):
        return second
    return reply  # it will not check, and its first answer was written for the user


def _unchecked(calls: list[Call], can_run: bool) -> bool:
    for looks, call in enumerate(reversed(calls), 1):
        if writes(call):
            return not _CHAINED_CHECK.search(command_of(call))
        if not can_run or not only_reads(call) or looks > 1:  # a model that only ever looks is let go
            return False
    return False
