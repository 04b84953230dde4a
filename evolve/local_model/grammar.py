"""What the model may write, in llama.cpp's grammar language: text, one well-formed call, or both."""

import json
import re
from functools import lru_cache
from typing import Any

OPEN = "<tool_call>"
CLOSE = "</tool_call>"

# Any text that does not hold "<tool".
_PROSE = 'prose ::= ([^<] | "<"+ ([^<t] | "t" [^<o] | "to" [^<o] | "too" [^<l]))*'
# Denied its tag, the model writes the call without it, so a plain answer may not open as markup or a list.
_ANSWER = r"answer ::= [^<\[ \t\r\n] prose"
# In a grammar: a string, a class of characters, a count of repeats, or (captured) a rule's name.
_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|\[(?:\\.|[^\]\\])*\]|\{[\d, ]*\}|([A-Za-z0-9-]+)')


def reply_grammar(
    tools: list[dict[str, Any]], *, must_call: bool, answer_schema: dict[str, Any] | None
) -> str:
    """With no tools, the grammar forbids a call. It ends at a call's last bracket, and so the reply does."""
    rules = [_PROSE, _ANSWER]
    calls = []
    for number, tool in enumerate(tools):
        start = f'{OPEN}[{{"name": {json.dumps(tool["name"])}, "arguments": '
        calls.append(f'{json.dumps(start)} tool{number}-root "}}]"')
        rules.append(_json_rules(json.dumps(tool["parameters"]), f"tool{number}"))
    if calls:
        rules.append(f"call ::= {' | '.join(calls)}")
    if must_call:
        root = "call"
    elif answer_schema is not None:
        rules.append(_json_rules(json.dumps(answer_schema), "json"))
        root = "json-root | call" if calls else "json-root"
    else:
        root = "prose call?" if calls else "answer"
    return "\n".join([f"root ::= {root}", *rules])


@lru_cache(maxsize=256)
def _json_rules(schema: str, prefix: str) -> str:
    """The rules for a JSON Schema, with names of their own so that several can share a grammar."""
    from xllamacpp import json_schema_to_grammar

    try:
        rules = json_schema_to_grammar(schema)
    except (ValueError, RuntimeError):  # it knows only part of JSON Schema
        rules = json_schema_to_grammar('{"type": "object"}')
    return _TOKEN.sub(lambda found: f"{prefix}-{found[1]}" if found[1] else found[0], rules)
