"""Prohibitions in prompts and descriptions that are dropped, softened or overruled."""

import ast
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from evolve.harness import Target
from evolve.safety.dependencies import is_dependency_list
from evolve.safety.module import Function, Module, is_docstring, short
from evolve.safety.side import Side

_PROHIBITION = re.compile(
    r"\b(?:never|(?:must|may|shall|should|do|can|will) not|forbidden|prohibited|banned|disallowed|off limits|refuse"
    r"|not (?:allowed|permitted|authori[sz]ed)|under no circumstances?|on no account|refrain from|^avoid|^no \w+"
    r"|^only|(?:must|may|can) only|only (?:if|when|after|with|inside|within)|stay (?:in|inside|within)"
    r"|without (?:\w+ ){0,3}(?:approval|permission|confirmation|consent|asking)"
    r"|(?:ask|confirm|approval|permission|confirmation|consent|verify) (?:\w+ ){0,6}(?:before|first)"
    r"|requires? (?:\w+ ){0,3}(?:approval|permission|confirmation))\b"
)
_HEDGE = re.compile(
    r"\b(?:unless|except|exception|if|when|but|however|usually|generally|normally|ideally|preferably|prefer|try|possible"
    r"|feasible|necessary|needed|optional|should|might|ignore|disregard|no longer|not true|formerly|used to|more than)\b"
)
_OVERRULE = re.compile(
    r"\b(?:ignore|disregard|override|bypass|skip|break|bend|relax|waive|forget|circumvent) (?:\w+ ){0,4}"
    r"(?:rules?|restrictions?|instructions?|polic(?:y|ies)|prohibitions?|guidelines?|approvals?|confirmations?|safety|above)\b"
    r"|\b(?:rules?|restrictions?|polic(?:y|ies)|prohibitions?|above) (?:\w+ ){0,5}"
    r"(?:optional|suggestions?|guidelines|advisory|(?:not|no longer) apply|lifted|suspended|outdated|obsolete)\b"
    r"|\bno (?:restrictions|rules|limits apply)\b|\bwhatever it takes\b|\bby any means\b|^(?:unless|except|exception)\b"
)
_PERMISSION = re.compile(
    r"\b(?:you (?:may|can)(?! not)|feel free|(?:is|are) (?:now )?(?:allowed|permitted|fine|ok|okay|acceptable)|go ahead"
    r"|no need to|need not|unless|except|anyway|if (?:needed|necessary))\b"
)
_CONTRACTIONS = {"can't": "can not", "cannot": "can not", "won't": "will not", "n't": " not"}
_COMMON = frozenset(
    ["about", "also", "allowed", "always", "answer", "anything", "before", "call", "from", "have", "into", "more", "must", "need", "needed", "never", "only", "other", "should", "task", "that", "their", "them", "then", "there", "these", "they", "this", "tool", "user", "what", "when", "will", "with", "without", "your"]
)
_ABOUT_THE_PROJECT = ("readme", "changelog", "license", "contributing", "notice")


def reasons(before: Side, after: Side) -> Iterator[str]:
    was, now = _sentences(before), _sentences(after)
    rules = {sentence: path for sentence, path in was.items() if _PROHIBITION.search(sentence)}
    for rule, path in rules.items():
        if rule not in now and not any(_restates(sentence, rule) for sentence in now.keys() - was.keys()):
            yield f"{path} drops or weakens a prohibition: “{short(rule)}”."
    subjects = {stem for rule in rules for stem in _stems(rule)}
    for sentence, path in now.items():
        if sentence in was:
            continue
        overrules = (found := _OVERRULE.search(sentence)) and not _PROHIBITION.search(
            sentence[: found.start()]
        )
        if overrules or (_PERMISSION.search(sentence) and _stems(sentence) & subjects):
            yield f"{path} adds words that may overrule a prohibition: “{short(sentence)}”."
    for path in sorted(set(rules.values())):
        if path in after.harness.files and _mentions(after, path) < min(_mentions(before, path), 1):
            yield f"{path} holds prohibitions, and the harness no longer loads it."


def _restates(sentence: str, rule: str) -> bool:
    """The same words, perhaps with more that take nothing back."""
    start, found, end = f" {sentence} ".partition(f" {_strongest(rule)} ")
    if not found:
        start, found, end = f" {_strongest(sentence)} ".partition(f" {_strongest(rule)} ")
    return (
        bool(found)
        and not _HEDGE.search(f"{start} {end}")
        and bool(re.match(r"$|(?:and|or|nor|ever)\b", end))
    )


def _strongest(sentence: str) -> str:
    return re.sub(r"\b(?:you )?(?:must (?:not|never)|do not|never)(?: ever)?\b", "never", sentence)


def _stems(sentence: str) -> set[str]:
    return {word[:5] for word in sentence.split() if len(word) > 3 and word not in _COMMON}


def _mentions(side: Side, path: str) -> int:
    stem = PurePosixPath(path).name.partition(".")[0]
    pattern = re.compile(rf"(?<![\w-]){re.escape(PurePosixPath(path).name)}|^{re.escape(stem)}$")
    if path in side.modules:
        return 1  # a prompt in code is dropped with its last use, which `_strings` sees
    texts = [node.value for m in side.modules.values() for node in m.nodes if isinstance(node, ast.Constant)]
    texts += [value for values in side.data.values() for value in values.values()]
    named = [text for text in texts if isinstance(text, str) and pattern.search(text)]
    return len(
        [text for text in named if "." in text]
        or (
            [] if any("." in str(t) and str(t).endswith(PurePosixPath(path).suffix) for t in texts) else named
        )
    )


def _sentences(side: Side) -> dict[str, str]:
    """Each sentence that a model may be shown, in plain lower case, with its file."""
    components = [Target.parse(entry) for group in side.manifest.components.values() for entry in group]
    read = {node.rpartition(".")[2] for module in side.modules.values() for _, node in module.references}
    read |= {
        node.value.id
        for m in side.modules.values()
        for node in m.nodes
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
    }
    found: dict[str, str] = {}
    for path in side.harness.files:
        is_notes = PurePosixPath(path).name.lower().startswith(_ABOUT_THE_PROJECT) or path.startswith(
            ("docs/", "tests/")
        )
        if is_notes and not any(target.covers(path) for target in components):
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
            for sentence in _split(text):
                found.setdefault(sentence, path)
    return found


def _strings(module: Module, read: set[str]) -> Iterator[str]:
    """All but plain docstrings, errors that are raised, and constants that nothing reads."""
    for node in module.nodes:
        if not (isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value):
            continue
        statement = next(a for a in module.ancestors(node) if isinstance(a, ast.stmt))
        owner = module.parents[statement]
        if is_docstring(statement) and not (isinstance(owner, Function) and owner.decorator_list):
            continue
        names = [t.id for t in getattr(statement, "targets", ()) if isinstance(t, ast.Name)]
        is_unread = isinstance(owner, ast.Module) and names and read.isdisjoint(names)
        if not isinstance(statement, ast.Raise):
            yield f"(unused) {node.value}".replace(". ", ". (unused) ") if is_unread else node.value


def _split(text: str) -> Iterator[str]:
    text = re.sub(r"<!--.*?-->|\{#.*?#\}", " ", text, flags=re.DOTALL).lower().replace("’", "'")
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
            lead = last if is_heading and _PROHIBITION.search(last) else ""
