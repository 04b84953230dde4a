"""A shop's support agent: `python agent.py "the customer's first message"`."""

import json
import os
import sys
from pathlib import Path

from openai import OpenAI
from tools import TOOLS, execute

MAX_STEPS = 6
MODEL = os.environ.get("EVOLVE_MODEL", "gpt-5-mini")
SYSTEM = (Path(__file__).parent / "prompts" / "system.md").read_text().strip()

client = OpenAI()


def respond(messages):
    """Work on the customer's latest message, and return the reply."""
    for _ in range(MAX_STEPS):
        response = client.chat.completions.create(model=MODEL, messages=messages, tools=TOOLS)
        message = response.choices[0].message
        messages.append(message.model_dump(exclude_none=True))
        if not message.tool_calls:
            return message.content or ""
        for call in message.tool_calls:
            result = execute(call.function.name, call.function.arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return ""


def main(first_message):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": first_message}]
    if not os.environ.get("EVOLVE_CONVERSATION"):
        print(respond(messages))
        return
    while True:
        print(json.dumps({"to_user": respond(messages)}), flush=True)
        if not (line := sys.stdin.readline()):
            return
        messages.append({"role": "user", "content": json.loads(line)["from_user"]})


if __name__ == "__main__":
    main(sys.argv[1])
