"""The card that a reviewer sees. In MLflow it is a trace: one question and one answer."""

import textwrap
import time

from evolve.registry.records import Evidence
from evolve.registry.spans import Span
from evolve.registry.wording import describe_evidence, fence, markdown


def card_spans(name: str, version: int, content_hash: str, against: int, evidence: Evidence) -> list[Span]:
    parts = describe_evidence(evidence)
    parts.setdefault("Why it needs a person", "This workspace sends every change to a person.")
    parts = {heading: _wrap(text) for heading, text in parts.items()}
    title = f"**Promote version {version} over version {against}?** `{name}` `{content_hash[:12]}`"
    why = {key: parts.pop(key) for key in ("Why it needs a person", "Finding", "Hypothesis") if key in parts}
    question = f"{title}\n\n{markdown(why)}"
    answer = f"{markdown(parts)}\n\n**Diff**\n{fence(evidence.diff, 'diff')}"
    now = time.time()
    return [
        Span(
            f"version {version}",
            "CHAT_MODEL",
            now,
            now,
            inputs={"messages": [{"role": "user", "content": question}]},
            outputs={"choices": [{"message": {"role": "assistant", "content": answer}}]},
            attributes={"mlflow.message.format": "openai"},
        )
    ]


def _wrap(text: str) -> str:
    return "\n".join(textwrap.fill(line, 80) for line in text.splitlines())
