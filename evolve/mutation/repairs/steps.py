"""What the agent has done since the user last spoke, read from the conversation."""

from __future__ import annotations

import re
from typing import NamedTuple

from .conversation import Call, Request, Result, calls_in, exchanges, get, results_in, text_of

WRITTEN, GUESSED = "(command)", "(reply)"
"""Stand-in tool names: for a command written in a reply's text, and for a reply that may be one."""

_LISTED = re.compile(r"Calling tools:\s*(.+)", re.S)
_COMMAND = re.compile(
    r"```[\w-]*(?:sh|shell|command|python|py|json|tool|action)[ \t]*\n(.+?)```"
    r"|<(?:code|command|cmd|bash|execute\w*|action|tool_call)>(.+?)(?:</\w+>|\Z)"
    r"|^(?:Action|ACTION|Command|COMMAND|RUN|CMD|EXEC):(.+)",
    re.S | re.M,
)
_WRITING_TOOL = re.compile(r"write|edit|patch|replace|insert|append|create_?file|save|modify", re.I)
_WRITING_COMMAND = re.compile(
    r"\bsed\s+-\w*i|\btee\b|\bpatch\b|git apply|(?:^|\s)>>?\s*(?!/dev/|&)[\w./~]*[a-z]"
)
_READING = re.compile(
    r"(?:read|view|get|list|search|find|grep|rg|glob|look|show|cat|ls|pwd|echo|head|tail|think)"
)


class Step(NamedTuple):
    """One turn of the model, and what came of it."""

    calls: list[Call]
    results: list[Result]

    @property
    def output(self) -> str:
        return "\n".join(result.text for result in self.results).strip()


def steps_of(request: Request) -> list[Step]:
    native = any(calls_in(message) for message in request.messages)
    steps: list[Step] = []
    for turn, after in exchanges(request.messages)[1:]:
        calls = [call for message in turn for call in calls_in(message)]
        results = [result for message in after for result in results_in(message)]
        if not native and after:
            calls = written_calls("\n".join(text_of(get(message, "content")) for message in turn), request)
            results = [Result("", text_of(get(message, "content"))) for message in after[: len(calls)]]
        steps = [*steps, Step(calls, results)] if calls else []
    return steps


def written_calls(text: str, request: Request) -> list[Call]:
    """The commands in a reply, for harnesses that parse them out of its text."""
    if listed := _LISTED.search(text):
        return [Call("", WRITTEN, re.sub(r"'id': '[^']*', ", "", listed[1]).strip())]
    if request.tools or not text.strip():
        return []
    commands = [Call("", WRITTEN, "".join(groups).strip()) for groups in _COMMAND.findall(text)]
    return commands or [Call("", GUESSED, text.strip())]


def is_among(call: Call, steps: list[Step]) -> bool:
    """Whether the call was made in one of the steps, where a framework may have kept it as text."""
    return any(
        call.key == old.key or (old.name == WRITTEN and f"'arguments': {call.arguments!r}}}" in old.arguments)
        for step in steps
        for old in step.calls
    )


def command_of(call: Call) -> str:
    if not isinstance(call.arguments, dict):
        return str(call.arguments)
    return str(call.arguments.get("command") or call.arguments.get("cmd") or "")


def writes(call: Call) -> bool:
    command = command_of(call)
    if _WRITING_TOOL.search(call.name or "") and not re.search(r"todo|plan|note|memory", call.name, re.I):
        return command != "view"
    return call.name != GUESSED and bool(_WRITING_COMMAND.search(command))


def only_reads(call: Call) -> bool:
    command = command_of(call)
    return (
        not writes(call) and not re.search(r"[;&\n]", command) and bool(_READING.match(command or call.name))
    )
