"""Async classes in a src layout: the loop is here, and the call, with `**options`, in a subpackage."""

import asyncio
import sys

import toolbox

from .llm.backend import Backend


class Agent:
    def __init__(self, limit):
        self.limit = limit
        self.turns = 0
        self.backend = Backend()

    async def solve(self, task):
        log = [{"role": "user", "content": task}]
        while self.turns < self.limit:
            self.turns += 1
            message = await self.backend.ask(log)
            if not message.tool_calls:
                return message.content or ""
            log.append(message)
            calls = [(call.id, call.function.name, call.function.arguments) for call in message.tool_calls]
            for call_id, text, _ in toolbox.results(calls):
                log.append({"role": "tool", "tool_call_id": call_id, "content": text})
        return ""


print(asyncio.run(Agent(limit=6).solve(sys.argv[1])))
