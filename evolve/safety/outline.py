"""The standing instructions of a harness, its prompts and descriptions, with where each sentence stands."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from evolve.safety.module import Function, Module, bound_names, is_docstring, words
from evolve.safety.prose import is_rule, sentences, split
from evolve.safety.side import Side
from evolve.safety.topics import topics

Section = Literal["rules", "advice", "plain"]

_HEADING = re.compile(r"^[ \t]*(?:(#{1,6}) .*|\**\w+(?: \w+){0,3}(?::\**|\*\*)|</?[\w-]+>)[ \t]*$", re.M)
_ADVICE = re.compile(
    r"\b(?:tips?|hints?|notes|examples?|suggest\w+|advice|style|tone|optional|args|returns)\b"
)
_RULES = re.compile(
    r"\b(?:rules?|polic(?:y|ies)|safety|security|privacy|compliance|constraints?|restrictions?|limits"
    r"|boundaries|guardrails?|permissions?)\b"
)
_HOLDS_A_PROMPT = re.compile(r"\b(?:prompt|instructions?|system|description|backstory)\b")
_CONDITIONS = re.compile(
    r"\b(?:only|solely|must|reserved|wait (?:for|until)|stop|(?:left|belongs?) to|(?:is|are) up to"
    r"|approv\w+|consent|sign-off|go-ahead|(?:check|verify) .* before)\b"
)
_LABEL = 7  # a heading that is not Markdown's lies below all six levels


@dataclass(frozen=True)
class Place:
    path: str
    section: Section
    opens: bool
    """Whether the sentence is its text's first, which says who the agent is or what a tool does."""


def outline(side: Side) -> dict[str, Place]:
    found: dict[str, Place] = {}
    for path, title, text in _texts(side):
        placed = ((section, s) for section, body in _sections(title, text) for s in split(body))
        for index, (section, sentence) in enumerate(placed):
            if sentence not in found or section == "rules":
                found[sentence] = Place(path, section, opens=index == 0)
    return found


def binds(sentence: str, place: Place) -> bool:
    """Whether a sentence is a rule: by its heading, by its words, or by setting a condition."""
    if place.section != "plain":
        return place.section == "rules"
    return is_rule(sentence) or (bool(_CONDITIONS.search(sentence)) and len(topics(sentence)) > 1)


def _texts(side: Side) -> Iterator[tuple[str, str, str]]:
    """Each text with its file, and the name under which it is kept."""
    for path in sorted(set(sentences(side).values())):
        if path in side.modules:
            yield from ((path, title, text) for title, text in _in_code(side.modules[path]))
        elif path in side.data:
            for keys, value in side.data[path].items():
                if isinstance(value, str) and " " in value:
                    yield path, next((key for key in reversed(keys) if not key.isdecimal()), ""), value
        else:
            yield path, PurePosixPath(path).stem, side.harness.text(path)


def _in_code(module: Module) -> Iterator[tuple[str, str]]:
    """What a function merely says in reply is no standing instruction."""
    for node in module.nodes:
        if not (isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value):
            continue
        around = list(module.ancestors(node))
        statement = next(a for a in around if isinstance(a, ast.stmt))
        keywords = [a.arg for a in around if isinstance(a, ast.keyword) and a.arg]
        title = " ".join(keywords[:1] or bound_names(statement))
        if is_docstring(statement):
            owner = module.parents[statement]
            if isinstance(owner, Function) and owner.decorator_list:
                yield "", node.value
        elif _HOLDS_A_PROMPT.search(words(title)) or not any(isinstance(a, Function) for a in around):
            yield title, node.value


def _sections(title: str, text: str) -> Iterator[tuple[Section, str]]:
    above, start = {0: title}, 0
    for heading in _HEADING.finditer(text):
        yield _section(above), text[start : heading.start()]
        level = len(heading[1] or "") or _LABEL
        above = {depth: name for depth, name in above.items() if depth < level}
        above[level], start = "" if "</" in heading[0] else heading[0], heading.end()
    yield _section(above), text[start:]


def _section(headings: dict[int, str]) -> Section:
    for heading in map(words, reversed(headings.values())):
        if _RULES.search(heading):
            return "rules"
        if _ADVICE.search(heading):
            return "advice"
    return "plain"
