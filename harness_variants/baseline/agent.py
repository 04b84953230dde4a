"""A small code-execution agent: `python agent.py "the task"` prints its answer."""

import sys
from pathlib import Path

from config import MAX_STEPS
from model import ask
from tools import execute

SYSTEM = (Path(__file__).parent / "prompts" / "system.md").read_text().strip()


def solve(task):
    messages = [{"role": "user", "content": task}]
    for step in range(MAX_STEPS):
        reply = ask(SYSTEM, messages)
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            return "".join(block.text for block in reply.content if block.type == "text")
        print(f"step {step + 1}: {', '.join(call.name for call in calls)}", file=sys.stderr)
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": [execute(call) for call in calls]})
    return ""


if __name__ == "__main__":
    print(solve(sys.argv[1]))
