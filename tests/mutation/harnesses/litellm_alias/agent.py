"""litellm under another name, arguments by position, tenacity, and a loop that counts down."""

import sys

import litellm
import toolbox
from litellm import completion as complete
from tenacity import retry, stop_after_attempt

litellm.suppress_debug_info = True


@retry(stop=stop_after_attempt(3), reraise=True)
def ask(messages):
    return complete("openai/m", messages, tools=toolbox.CHAT).choices[0].message


def solve(task, left=6):
    messages = [{"role": "user", "content": task}]
    while left > 0:
        left -= 1
        message = ask(messages)
        if not message.tool_calls:
            return message.content or ""
        calls = [(call.id, call.function.name, call.function.arguments) for call in message.tool_calls]
        answers = [
            {"role": "tool", "tool_call_id": i, "content": text} for i, text, _ in toolbox.results(calls)
        ]
        messages = [*messages, message.model_dump(), *answers]
    return ""


print(solve(sys.argv[1]))
