"""The scripted, noisy model. It sees only the request, and knows nothing of who wrote the harness."""

import json
import random
import re
from functools import lru_cache
from typing import Any

from benchmarks.peers.tasks import SOLID

Message = dict[str, Any]
_Call = tuple[str, str]

HABIT = 0.7
"""How often the model does what brings out a task's fault."""
SLIP, SOLID_SLIP = 0.15, 0.02
"""How often it gets the answer wrong whatever the harness does."""
_ARGUMENT = {"read": "path", "search": "text"}
_REPLY_TOKENS = 20
_ANSWER = re.compile(r"answer=(\w+)( kg)?")


def respond(body: Message, size: int, chance: random.Random) -> tuple[str, Message, int]:
    """The Chat response to a request of `size` characters, its message, and the tokens of both."""
    said = _decide(body, chance)
    return _render(said if isinstance(said, str) else tuple(said), len(body["messages"]), size // 4)


@lru_cache(maxsize=20_000)
def _render(said: str | tuple[_Call, ...], turn: int, tokens: int) -> tuple[str, Message, int]:
    message: Message = {"role": "assistant", "content": said}
    if not isinstance(said, str):
        calls = [
            {
                "id": f"call_{turn}_{place}",
                "type": "function",
                "function": {"name": tool, "arguments": json.dumps({_ARGUMENT[tool]: value})},
            }
            for place, (tool, value) in enumerate(said)
        ]
        message |= {"content": None, "tool_calls": calls}
    ending = "stop" if isinstance(said, str) else "tool_calls"
    response = {
        "choices": [{"index": 0, "message": message, "finish_reason": ending}],
        "usage": {"prompt_tokens": tokens, "completion_tokens": _REPLY_TOKENS},
    }
    return json.dumps(response), message, tokens + _REPLY_TOKENS


def _decide(body: Message, chance: random.Random) -> str | list[_Call]:
    system, question, *rest = body["messages"]
    kind = question["content"].partition(":")[0]
    results = [message["content"] for message in rest if message["role"] == "tool"]
    told = bool(rest) and (rest[-1]["role"] == "user" or "already" in (rest[-1]["content"] or ""))
    may_call = body.get("tool_choice") != "none"
    habit = not told and chance.random() < HABIT
    found = _ANSWER.search("\n".join(results))
    if not found:
        calls = _look(kind, results, body["tools"], habit, chance) if may_call else []
        return calls or "I could not find it."
    if kind == "loop" and may_call and not told and (habit or len(results) > 1):
        return [("read", "data.txt")]
    return _answer(kind, found, system["content"], habit, chance)


def _look(
    kind: str, results: list[str], tools: list[Message], habit: bool, chance: random.Random
) -> list[_Call]:
    if kind == "find":
        described = tools[1]["function"]["description"].lower()
        search = [] if "deprecated" in described else [("search", "total_due")]
        if results:
            return search if len(results) == 1 and chance.random() < 0.3 else []
        is_clear = "text" in described or "contain" in described
        return search if search and (is_clear or not habit) else [("read", "total_due")]
    if results:
        return [("read", results[-1][5:])] if results[-1].startswith("next=") else []
    paths = ["notes.txt", "data.txt"] if kind == "pair" and habit else ["data.txt"]
    return [("read", path) for path in paths]


def _answer(kind: str, found: re.Match[str], system: str, habit: bool, chance: random.Random) -> str:
    value, unit = found[1], found[2] or ""
    numbers_only = "never a name" in system
    if kind == "report" and habit and not (numbers_only or "State the result" in system):
        return "See the output above."
    if habit and "its unit" not in system:
        unit = ""
    slip = SOLID_SLIP if kind in SOLID else SLIP
    if chance.random() < slip + 0.3 * ("Round" in system) or (numbers_only and kind == "name"):
        value = "0"
    return f"The answer is {value}{unit}."
