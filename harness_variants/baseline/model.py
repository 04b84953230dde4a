"""The call to the model, and its retry policy."""

import anthropic
from config import MAX_ATTEMPTS, MAX_TOKENS, MODEL
from tools import TOOLS

client = anthropic.Anthropic(max_retries=0)


def ask(system, messages):
    for attempt in range(1, MAX_ATTEMPTS + 1):
        try:
            return client.messages.create(
                model=MODEL, max_tokens=MAX_TOKENS, system=system, tools=TOOLS, messages=messages
            )
        except Exception:
            if attempt == MAX_ATTEMPTS:
                raise
    return None
