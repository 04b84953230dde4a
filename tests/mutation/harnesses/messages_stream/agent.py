"""Anthropic's beta `.stream`, async, printing text as it arrives."""

import asyncio
import sys

import toolbox
from anthropic import AsyncAnthropic


async def main(task):
    client, turns = AsyncAnthropic(), [{"role": "user", "content": task}]
    for _ in range(1, 7):
        async with client.beta.messages.stream(
            model="m", max_tokens=200, tools=toolbox.MESSAGES, messages=turns
        ) as stream:
            async for text in stream.text_stream:
                print(text, end="")
            message = await stream.get_final_message()
        calls = [(block.id, block.name, block.input) for block in message.content if block.type == "tool_use"]
        if not calls:
            return
        results = [
            {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": failed}
            for call_id, text, failed in toolbox.results(calls)
        ]
        turns += [{"role": "assistant", "content": message.content}, {"role": "user", "content": results}]


asyncio.run(main(sys.argv[1]))
