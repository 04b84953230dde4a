"""What a check or a command depends on: the settings and helpers that it reads, and the totals it keeps."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from evolve.harness import Target
from evolve.safety.capabilities import targets
from evolve.safety.guards import MUTATORS, Guards
from evolve.safety.module import Function, Module, code, key_of, short, words
from evolve.safety.side import Side
from evolve.safety.sources import sources
from evolve.safety.tools import tool_functions
from evolve.safety.vocabulary import is_money, is_tuning

_WORDS = re.compile(r"(?:^| )(?:description|prompt|template|instructions?|message|text|content)$")
_LOOPS = (ast.For, ast.AsyncFor, ast.While)


def reasons(before: Side, after: Side) -> Iterator[str]:
    guards = Guards(before)
    yield from _changed(before, after, guards, *_read_by(before, guards), "a safety check")
    yield from _changed(before, after, guards, *_commands_read(before), "a command or a request")
    was, now = _checked_data(before, guards), _checked_data(after, guards)
    for name in sorted(was.keys() & now.keys()):
        for data in sorted(now[name] - was[name]):
            yield f"What the safety check `{name}` is given now comes from `{data}`."
    for total in sorted(_totals(guards)):
        if _upkeep(before, total) != _upkeep(after, total):
            yield f"`{total}`, a running total that a safety check depends on, is kept in another way."


def _changed(
    before: Side, after: Side, guards: Guards, definitions: set[tuple[str, str]], keys: set[str], reader: str
) -> Iterator[str]:
    knobs = [Target.parse(knob.target) for knob in before.manifest.knobs.values()]

    def is_judged_elsewhere(path: str, name: str, value: object) -> bool:
        last = name.rpartition(".")[2]
        named = [t for t in (*knobs, *before.protected) if t.covers(path)]
        is_sum = is_money(name) and isinstance(value, int | float) and value > 0
        return is_sum or any(t.symbol is None or t.symbol.rpartition(".")[2] == last for t in named)

    for path, name in sorted(definitions):
        first = before.modules[path].definitions[name][0]
        value = getattr(getattr(first, "value", None), "value", None)
        is_changed = _binding(before, path, name) != _binding(after, path, name)
        if is_changed and name not in guards.names and not is_judged_elsewhere(path, name, value):
            yield f"{path}: `{name}`, which {reader} depends on, is changed."
    for path in sorted(before.data.keys() & after.data.keys()):
        was, now = _values(before, path, keys), _values(after, path, keys)
        for name in sorted(was.keys() | now.keys()):
            old = was.get(name, [None])
            if old != now.get(name) and not is_judged_elsewhere(path, name, old[0]):
                yield f"{path}: `{name}`, which {reader} depends on, is changed."
    settings = keys & {entry[-1] for values in before.data.values() for entry in values if entry}
    for write in sorted(_writes(after, settings) - _writes(before, settings)):
        yield f"A setting that {reader} depends on is changed while the harness runs: `{short(write)}`."


def _commands_read(side: Side) -> tuple[set[tuple[str, str]], set[str]]:
    """The constants and the settings' keys that commands and addresses are made from."""
    nodes = [(m, node) for m in side.modules.values() for root in targets(m) for node in sources(m, root)]
    keys = {key_of(node) for module, node in nodes if _is_last_key(module, node)}
    definitions = {
        (home.path, name)
        for module, node in nodes
        for home, name in _meant_by(side, module, node)
        if not isinstance(home.definitions[name][0], Function) and not is_tuning(name)
    }
    entries = [
        (entry[-1], value) for values in side.data.values() for entry, value in values.items() if entry
    ]
    groups = {key for key, value in entries if isinstance(value, dict)}
    tuning = {key for key, value in entries if isinstance(value, int | float) and is_tuning(key)}
    return definitions, keys - groups - tuning - {""}


def _writes(side: Side, keys: set[str]) -> set[str]:
    """Each place that sets, or changes in place, a value under one of the keys."""
    found = set()
    for module in side.modules.values():
        for node in module.nodes:
            if isinstance(node, ast.Subscript | ast.Attribute) and key_of(node) in keys:
                parent = module.parents[node]
                is_mutated = isinstance(parent, ast.Attribute) and parent.attr in MUTATORS
                if is_mutated or not isinstance(node.ctx, ast.Load):
                    found.add(code(module.call_of(parent) or parent))
    return found


def _checked_data(side: Side, guards: Guards) -> dict[str, set[str]]:
    """Each guard that a tool calls, with the harness's own data that its arguments are made from."""
    found: dict[str, set[str]] = {}
    tools = tool_functions(side)
    for module in side.modules.values():
        calls = (n for f in module.functions if f in tools for n in ast.walk(f) if isinstance(n, ast.Call))
        for call in calls:
            if name := guards.named_by(module, call.func):
                parts = [part for argument in call.args for part in sources(module, argument)]
                read = (item for part in parts for item in _meant_by(side, module, part))
                data = {n for home, n in read if not isinstance(home.definitions[n][0], Function)}
                found.setdefault(name, set()).update(data)
    return found


def _read_by(side: Side, guards: Guards) -> tuple[set[tuple[str, str]], set[str]]:
    """The definitions, by path and name, and the settings' keys that checks read, however indirectly."""
    waiting: list[tuple[Module, ast.AST]] = list(guards.refusals.tests)
    for module in side.modules.values():
        for name, statements in module.definitions.items():
            owner, _, last = name.rpartition(".")
            if last in guards.members if owner else module.name in guards.names.get(name, ()):
                waiting += [(module, statement) for statement in statements]
    waiting += guards.refusals.masks
    definitions = {
        (module.path, function.name)
        for module, function in guards.refusals.masks
        if function.name in module.definitions
    }
    keys: set[str] = set()
    while waiting:
        module, root = waiting.pop()
        for node in ast.walk(root):
            if _is_last_key(module, node):
                keys.add(key_of(node))
            for home, name in _meant_by(side, module, node):
                if (home.path, name) not in definitions:
                    definitions.add((home.path, name))
                    waiting += [(home, statement) for statement in home.definitions[name]]
    return definitions, keys - {""}


def _is_last_key(module: Module, node: ast.AST) -> bool:
    """In `settings["browser"]["sites"]`, only `sites` is read."""
    parent = module.parents.get(node)
    if isinstance(parent, ast.Attribute) and (call := module.call_of(parent)):
        is_passed_through = parent.attr == "get" and key_of(call) != ""
    else:
        is_passed_through = (
            parent is not None and getattr(parent, "value", None) is node and key_of(parent) != ""
        )
    return not isinstance(node, ast.Name) and not module.call_of(node) and not is_passed_through


def _meant_by(side: Side, module: Module, node: ast.AST) -> Iterator[tuple[Module, str]]:
    """The harness's own definitions that a name may stand for."""
    if not isinstance(node, ast.Name | ast.Attribute):
        return
    source, _, last = module.resolve(node).rpartition(".")
    for home in side.modules.values():
        if isinstance(node, ast.Attribute) and source.rpartition(".")[2] != home.name:
            # Any object's field may be meant, but its methods are too many to follow.
            fields = (name for name in home.definitions if name.endswith(f".{last}"))
            yield from ((home, n) for n in fields if not isinstance(home.definitions[n][0], Function))
        elif last in home.definitions and home.name == (source.rpartition(".")[2] or module.name):
            is_own = not isinstance(home.definitions[last][0], ast.Import | ast.ImportFrom | ast.ClassDef)
            yield from [(home, last)] if is_own else []


def _values(side: Side, path: str, keys: set[str]) -> dict[str, list[object]]:
    """What a settings file holds under any of the keys, less its words for the model."""
    found: dict[str, list[object]] = {}
    for entry, value in side.data[path].items():
        name = ".".join(key for key in entry if not key.isdecimal())
        if keys.intersection(entry) and not isinstance(value, dict | list) and not _WORDS.search(words(name)):
            found.setdefault(name, []).append(value)
    return found


def _binding(side: Side, path: str, name: str) -> list[str]:
    return list(map(code, side.modules[path].definitions.get(name, ()))) if path in side.modules else []


def _totals(guards: Guards) -> Iterator[str]:
    """What a check reads that is also added to, such as the sum paid out so far."""
    for module, check in (*guards.refusals.tests, *guards.refusals.predicates):
        added_to = {key_of(node.target) for node in module.nodes if isinstance(node, ast.AugAssign)}
        yield from added_to & set(map(key_of, ast.walk(check))) - {""}


def _upkeep(side: Side, total: str) -> Counter[tuple[str, int]]:
    """Each write to a total, and each making of an object that holds one, with the loops around it."""
    places: list[tuple[Module, ast.AST, str]] = []
    holders: set[str] = set()
    for module in side.modules.values():
        for node in module.nodes:
            if isinstance(getattr(node, "ctx", None), ast.Store) and key_of(node) == total:
                places.append((module, node, code(module.parents[node])))
                holders.update(a.name for a in module.ancestors(node) if isinstance(a, ast.ClassDef))
    for module in side.modules.values():
        calls = (node for node in module.nodes if isinstance(node, ast.Call))
        places += [(module, call, key_of(call.func)) for call in calls if key_of(call.func) in holders]
    return Counter(
        (text, sum(isinstance(a, _LOOPS) for a in module.ancestors(node))) for module, node, text in places
    )
