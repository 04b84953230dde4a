"""Chat Completions with `stream=True`, through a partial, keeping plain dicts."""

import itertools
import sys
from functools import partial

import openai
import toolbox

chunks = partial(openai.OpenAI().chat.completions.create, model="m", tools=toolbox.CHAT, stream=True)
chat = [{"role": "user", "content": sys.argv[1]}]
for turn in itertools.count():
    if turn == 6:
        break
    calls = {}
    for delta in (choice.delta for chunk in chunks(messages=chat) for choice in chunk.choices):
        print(delta.content or "", end="")
        for part in delta.tool_calls or ():
            call = calls.setdefault(part.index, [part.id, part.function.name, ""])
            call[2] += part.function.arguments or ""
    if not calls:
        break
    made = [
        {"id": i, "type": "function", "function": {"name": n, "arguments": a}} for i, n, a in calls.values()
    ]
    chat.append({"role": "assistant", "tool_calls": made})
    for call_id, text, _ in toolbox.results(calls.values()):
        chat.append({"role": "tool", "tool_call_id": call_id, "content": text})
