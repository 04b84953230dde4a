import json

from config import MAX_STEPS, MAX_TOKENS
from tools import HANDLERS, TOOLS


def solve(client, system, instruction, files):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": instruction}]
    made = []
    for _ in range(MAX_STEPS):
        response = client.chat.completions.create(
            model="scripted", max_tokens=MAX_TOKENS, tools=TOOLS, messages=messages
        )
        message = response.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump())
        for call in message.tool_calls[:1]:
            result = HANDLERS[call.function.name](files, **json.loads(call.function.arguments))
            made.append(call.function)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return ""
