"""The three protocols that a harness may speak, a module for each."""

from evolve.gateway.protocols import chat, messages, responses
from evolve.gateway.protocols.wire import Dialect

DIALECTS: dict[str, Dialect] = {"messages": messages, "chat": chat, "responses": responses}
COUNT_TOKENS = "count_tokens"
"""Anthropic's token counting: a Messages request that gets a number, and no turn of the conversation."""


def dialect_of(protocol: str) -> Dialect:
    return DIALECTS.get(protocol, messages)
