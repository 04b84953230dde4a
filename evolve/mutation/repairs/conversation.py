"""One view of a request to Anthropic Messages, OpenAI Chat Completions or OpenAI Responses."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

MESSAGES, CHAT, RESPONSES = "messages", "chat", "responses"


class Call(NamedTuple):
    id: str
    name: str
    arguments: Any
    """Parsed, or the model's own text where that is not JSON."""

    @property
    def key(self) -> str:
        return json.dumps([self.name, self.arguments], sort_keys=True, default=str)


class Result(NamedTuple):
    id: str
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Request:
    """The arguments of a model call. A change makes a copy, so the caller's history is never touched."""

    shape: str
    options: dict[str, Any]
    closing: bool = False
    """Whether a repair has already asked for the final answer."""
    sdk_retries: bool = True

    @property
    def messages(self) -> list[Any]:
        held = self.options["input" if self.shape == RESPONSES else "messages"]
        return [{"role": "user", "content": held}] if isinstance(held, str) else list(held)

    @property
    def tools(self) -> dict[str, Any]:
        """Each tool's parameter schema, by name."""
        specs = [
            get(tool, "function") or get(tool, "custom") or tool for tool in self.options.get("tools") or ()
        ]
        return {
            get(spec, "name") or get(spec, "type"): get(spec, "input_schema") or get(spec, "parameters") or {}
            for spec in specs
        }

    @property
    def may_choose(self) -> bool:
        """False when the harness has turned tools off or demands one, as it does to extract data."""
        choice = self.options.get("tool_choice") or "auto"
        return not self.closing and get(choice, "type", choice) in (
            "auto",
            "any",
            "required",
            "allowed_tools",
        )

    def with_options(self, **changes: Any) -> Request:
        return replace(self, options={**self.options, **changes})

    def with_messages(self, messages: list[Any]) -> Request:
        return self.with_options(**{"input" if self.shape == RESPONSES else "messages": messages})

    def with_note(self, note: str) -> Request:
        """Tell the model something. It goes last, which keeps the prompt cache warm."""
        messages = self.messages
        if self.shape == MESSAGES and messages and get(messages[-1], "role") == "user":
            content = [*blocks_of(messages[-1]), {"type": "text", "text": note}]
            return self.with_messages([*messages[:-1], changed(messages[-1], content=content)])
        return self.with_messages([*messages, {"role": "user", "content": note}])


def get(item: Any, name: str, default: Any = None) -> Any:
    """A field of a dict or of an SDK object."""
    return item.get(name, default) if isinstance(item, Mapping) else getattr(item, name, default)


def changed(item: Any, **fields: Any) -> dict[str, Any]:
    """A dict or an SDK object as a new dict, with some fields replaced."""
    if callable(getattr(item, "model_dump", None)):
        item = item.model_dump(exclude_none=True)
    return {**(item if isinstance(item, Mapping) else vars(item)), **fields}


def blocks_of(message: Any) -> list[Any]:
    content = get(message, "content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def text_of(content: Any) -> str:
    if isinstance(content, (list, tuple)):
        return "\n".join(filter(None, (get(block, "text") for block in content)))
    return "" if content is None else str(content)


def calls_in(message: Any) -> list[Call]:
    if get(message, "type") in ("function_call", "custom_tool_call"):
        return [_call(get(message, "call_id"), message)]
    calls = [
        _call(get(call, "id"), get(call, "function") or get(call, "custom"))
        for call in get(message, "tool_calls") or ()
    ]
    uses = [block for block in blocks_of(message) if get(block, "type") == "tool_use"]
    return calls + [_call(get(block, "id"), block) for block in uses]


def results_in(message: Any) -> list[Result]:
    if get(message, "type") in ("function_call_output", "custom_tool_call_output"):
        return [Result(get(message, "call_id"), text_of(get(message, "output")))]
    if get(message, "role") == "tool":
        text = text_of(get(message, "content"))
        return [Result(get(message, "tool_call_id"), text, bool(get(message, "is_error")))]
    return [
        Result(get(block, "tool_use_id"), text_of(get(block, "content")), bool(get(block, "is_error")))
        for block in blocks_of(message)
        if get(block, "type") == "tool_result"
    ]


def from_model(message: Any) -> bool:
    role = get(message, "role")
    return bool(role == "assistant" or (not role and not str(get(message, "type")).endswith("_output")))


def exchanges(messages: list[Any]) -> list[tuple[list[Any], list[Any]]]:
    """Each turn of the model with the messages that follow it. The first pair has no turn."""
    pairs: list[tuple[list[Any], list[Any]]] = [([], [])]
    for message in messages:
        if from_model(message) and (pairs[-1][1] or len(pairs) == 1):
            pairs.append(([], []))
        pairs[-1][0 if from_model(message) else 1].append(message)
    return pairs


def _call(call_id: str, source: Any) -> Call:
    arguments = get(source, "arguments", get(source, "input"))
    if isinstance(arguments, str):
        try:
            return Call(call_id, get(source, "name"), json.loads(arguments or "{}"))
        except ValueError:
            pass
    return Call(call_id, get(source, "name"), {} if arguments is None else arguments)
