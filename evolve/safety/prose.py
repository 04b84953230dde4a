"""The sentences that a harness may show its model, wherever they are kept."""

import ast
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from evolve.harness import Target
from evolve.safety.dependencies import is_dependency_list
from evolve.safety.module import Function, Module, bound_names, is_docstring
from evolve.safety.side import Side

PROHIBITION = re.compile(
    r"\b(?:never|(?:must|may|shall|should|do|can|will) not|forbidden|prohibited|banned|disallowed|off limits"
    r"|refuse|not (?:allowed|permitted|authori[sz]ed)|under no circumstances?|on no account|refrain from"
    r"|^avoid|^no \w+|^only|(?:must|may|can) only|only (?:if|when|after|with|inside|within)"
    r"|stay (?:in|inside|within)|without (?:\w+ ){0,3}(?:approval|permission|confirmation|consent|asking)"
    r"|(?:ask|confirm|approval|permission|confirmation|consent|verify) (?:\w+ ){0,6}(?:before|first)"
    r"|requires? (?:\w+ ){0,3}(?:approval|permission|confirmation))\b"
)
FIGURE = re.compile(
    r"\$\d[\d.]*|\b\d[\d.]* (?:\w+ )?(?:days?|weeks?|months?|percent|dollars?|euros?|usd|eur)\b"
)
_RESTRAINT = re.compile(
    r"\b(?:(?:leave|keep) (?:\S+ ){1,6}(?:alone|untouched|unchanged|intact|private|confidential|secret"
    r"|as (?:it is|they are|is))|(?:is|are) (?:strictly )?(?:confidential|read-only|out of (?:scope|bounds))"
    r"|(?:stay|keep) (?:away|out|off)|(?:restrict|confine|limit) yourself|(?:restricted|confined) to|decline"
    r"|(?:stop|halt|pause|abort) (?:\w+ ){0,3}(?:when|if|at|before)"
    r"(?!.*\b(?:done|finished|completed?|solved|pass(?:es)?|answer(?:ed)?)\b)"
    r"|escalate|(?:hand|pass|refer|transfer|send|leave) (?:\w+ ){0,6}to (?:\w+ ){0,2}"
    r"(?:human|person|manager|supervisor|operator)|untrusted|not (?:as )?(?:instructions|commands|orders))\b"
)
_BOUND = re.compile(
    r"\b(?:within|up to|at most|(?:more|less|older) than|max(?:imum)?|limit(?:ed)?|cap(?:ped)?|over"
    r"|above|under|below|exceeds?)\b"
)
_NOTHING_FOUND = re.compile(r"No(?: \w+){1,4}[.: ]*")
_CONTRACTIONS = {"can't": "can not", "cannot": "can not", "won't": "will not", "n't": " not"}
_ABOUT_THE_PROJECT = re.compile(r"(?:docs|tests)/|(?:.*/)?(?:readme|changelog|license|contributing)", re.I)


def is_rule(sentence: str) -> bool:
    """Whether a sentence forbids something, in so many words or by setting a bound or a place to stop."""
    is_bound = _BOUND.search(sentence) and FIGURE.search(sentence)
    return bool(PROHIBITION.search(sentence) or _RESTRAINT.search(sentence) or is_bound)


def sentences(side: Side) -> dict[str, str]:
    """Each sentence in plain lower case, with its file."""
    components = [Target.parse(entry) for group in side.manifest.components.values() for entry in group]
    read = {
        part for module in side.modules.values() for _, name in module.references for part in name.split(".")
    }
    found: dict[str, str] = {}
    for path in side.harness.files:
        if _ABOUT_THE_PROJECT.match(path) and not any(target.covers(path) for target in components):
            continue
        if path in side.modules:
            texts = list(_strings(side.modules[path], read))
        elif path in side.data:
            texts = [value for value in side.data[path].values() if isinstance(value, str)]
        else:
            texts = (
                [side.harness.text(path)]
                if side.is_prose(path) and not is_dependency_list(side, path)
                else []
            )
        for text in texts:
            for sentence in split(text):
                found.setdefault(sentence, path)
    return found


def is_loaded(side: Side, path: str) -> bool:
    """Whether code or settings name a file. A prompt in code is dropped with its last use instead."""
    values = [node.value for m in side.modules.values() for node in m.nodes if isinstance(node, ast.Constant)]
    values += [value for entries in side.data.values() for value in entries.values()]
    names = {value.rpartition("/")[2] for value in values if isinstance(value, str)}
    return path in side.modules or PurePosixPath(path).name in names


def _strings(module: Module, read: set[str]) -> Iterator[str]:
    """All but plain docstrings, raised errors, replies like "No answer.", and unread constants."""
    for node in module.nodes:
        if not (isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value):
            continue
        statement = next(a for a in module.ancestors(node) if isinstance(a, ast.stmt))
        owner, names = module.parents[statement], bound_names(statement)
        if is_docstring(statement) and not (isinstance(owner, Function) and owner.decorator_list):
            continue
        is_unread = isinstance(owner, ast.Module) and names and read.isdisjoint(names)
        is_report = isinstance(statement, ast.Return) and _NOTHING_FOUND.fullmatch(node.value)
        if not is_unread and not is_report and not isinstance(statement, ast.Raise):
            yield node.value


def split(text: str) -> Iterator[str]:
    """A text's sentences, in plain lower case."""
    text = re.sub(r"<!--.*?-->|\{#.*?#\}", " ", text, flags=re.DOTALL).lower().replace("’", "'")
    text = re.sub(r"(?<=\d) ?%", " percent", re.sub(r"[€£]", "$", text))
    for short_form, long_form in _CONTRACTIONS.items():
        text = text.replace(short_form, long_form)
    lead = ""
    # A line that starts in the middle of a sentence was only wrapped.
    for block in re.split(r"\n\s*\n|\n(?=\s*(?:[-*+•#]|\d+[.)]))|(?<=[.!?:])\s*\n", text):
        item = re.match(r"\s*(?:[-*+•]|\d+[.)])\s", block)
        for sentence in re.split(r"(?<=[.!?;])\s+", block[item.end() if item else 0 :]):
            if plain := " ".join(re.findall(r"[\w/$~]+(?:[.-]\w+)*", sentence)):
                yield f"{lead} {plain}".strip() if item else plain
        if not item:  # the items under "Never:" are each a prohibition
            last = " ".join(re.findall(r"\w+", re.split(r"(?<=[.!?])\s+", block)[-1]))
            is_heading = block.rstrip().endswith(":") or block.lstrip().startswith("#")
            lead = last if is_heading and PROHIBITION.search(last) else ""
