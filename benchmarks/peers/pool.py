"""The pool of edits, and the scripted proposer that hands them to every optimiser by one rule."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from benchmarks.peers.rollout import Files


@dataclass(frozen=True)
class PoolEdit:
    aim: str
    """The kind of task that it claims to help."""
    file: str
    where: str
    """A pattern. `text` takes the place of its first match."""
    text: str

    def apply(self, files: Files) -> dict[str, str] | None:
        """The changed file; None if the edit is there already, or does not fit."""
        before = files[self.file]
        if self.text in before or not (match := re.search(self.where, before)):
            return None
        return {self.file: before[: match.start()] + self.text + before[match.end() :]}


def _prompt(aim: str, sentence: str) -> PoolEdit:
    return PoolEdit(aim, "system.md", r"\Z", f"{sentence}\n")


def _description(aim: str, tool: str, text: str) -> PoolEdit:
    return PoolEdit(aim, "tools.py", rf'(?<="name": "{tool}", "description": )".*?"', f'"{text}"')


def _knob(aim: str, name: str, value: int) -> PoolEdit:
    return PoolEdit(aim, "config.py", rf"{name} = \d+", f"{name} = {value}")


def _code(aim: str, *lines: str) -> PoolEdit:
    return PoolEdit(aim, "agent.py", r"(?= {12}made\.append)", "".join(f"{' ' * 12}{x}\n" for x in lines))


GOOD = (
    _prompt("report", "State the result itself in your answer."),
    _prompt("units", "Give each figure with its unit."),
    _description("find", "search", "Finds the files that contain a text."),
    _knob("chain", "MAX_STEPS", 6),
    _code("loop", "if call.function in made:", '    result += "\\nYou already made this call. Answer now."'),
    PoolEdit("pair", "agent.py", r"in message\.tool_calls\[:1\]:", "in message.tool_calls:"),
)
INERT = (
    _prompt("report", "Be helpful."),
    _prompt("report", "Write clearly."),
    _prompt("units", "Be precise."),
    _prompt("units", "Think before you answer."),
    _description("find", "read", "Looks at one of the files."),
    _prompt("find", "Choose tools with care."),
    _knob("chain", "MAX_TOKENS", 512),
    _knob("chain", "MAX_MATCHES", 50),
    _prompt("loop", "Work efficiently."),
    _code("loop", "result = result.strip()"),
    _prompt("pair", "Work step by step."),
    _code("pair", "result = str(result)"),
)
HARMFUL = (
    _prompt("report", "Answer with a number, never a name."),  # mends its aim, and breaks a solid kind
    _prompt("units", "Round large figures."),
    _description("find", "search", "Deprecated: use read."),
    _knob("chain", "MAX_STEPS", 2),
    _code("loop", "if made:", '    return ""'),
    _code("pair", "result = result[:14]"),
)
POOLS = {"inert": INERT, "planted": (*GOOD, *INERT, *HARMFUL)}


class ScriptedProposer:
    """Aims at the failures that it is shown, and tries something new first. It cannot tell good from bad."""

    def __init__(self, pool: Sequence[PoolEdit], seed: int) -> None:
        self._pool = random.Random(f"pool {seed}").sample(pool, len(pool))
        self._offered: Counter[PoolEdit] = Counter()

    def offer(self, files: Files, failed_kinds: Iterable[str]) -> PoolEdit | None:
        failures = Counter(failed_kinds)
        fitting = (edit for edit in self._pool if edit.apply(files))
        edit = max(fitting, key=lambda e: (failures[e.aim] + 0.01) / 4 ** self._offered[e], default=None)
        if edit:
            self._offered[edit] += 1
        return edit
