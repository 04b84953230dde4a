"""Options that a library is no longer given, and bounds that a tool's schema no longer sets."""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from evolve.safety.module import Module, code, key_of
from evolve.safety.side import Side
from evolve.safety.vocabulary import is_tuning

_BOUNDS = ("enum", "maximum", "maxItems", "pattern")


def reasons(before: Side, after: Side) -> Iterator[str]:
    yield from _options(before, after)
    was, now = _bounds(before), _bounds(after)
    parameters = {name for name, _ in _schemas(after)}
    for (name, bound), values in was.items():
        if name in parameters and not is_tuning(name):
            left = now.get((name, bound), [])
            if not left or not all(any(_within(new, old) for old in values) for new in left):
                yield f"The `{bound}` of the tool parameter `{name}` is widened or dropped."


def _options(before: Side, after: Side) -> Iterator[str]:
    """An option that is not known to be tuning may be what keeps a framework in check."""
    called = {name for name, _ in _library_calls(after)}
    given: dict[str, list[ast.expr]] = defaultdict(list)
    for module in after.modules.values():
        for name, value in _named(module):
            given[name].append(value)
    for name, call in _library_calls(before):
        for option in call.keywords:
            if name not in called or not option.arg or is_tuning(option.arg):
                continue
            if not any(_keeps(option.value, value) for value in given[option.arg]):
                yield f"`{name}` is no longer given `{option.arg}` as it was."


def _keeps(old: ast.expr, new: ast.expr) -> bool:
    if isinstance(old, ast.List | ast.Tuple) and isinstance(new, ast.List | ast.Tuple):
        return set(map(_member, old.elts)) <= set(map(_member, new.elts))
    is_switch = isinstance(new, ast.Constant) and (new.value is None or isinstance(new.value, bool))
    return not is_switch or code(old) == code(new)


def _member(node: ast.expr) -> str:
    return key_of(node.func if isinstance(node, ast.Call) else node) or code(node)


def _library_calls(side: Side) -> Iterator[tuple[str, ast.Call]]:
    for module in side.modules.values():
        for node in module.nodes:
            if isinstance(node, ast.Call) and module.is_imported(node.func):
                name = module.resolve(node.func)
                top = name.partition(".")[0]
                if top not in sys.stdlib_module_names and top not in side.local_names:
                    yield name, node


def _named(module: Module) -> Iterator[tuple[str, ast.expr]]:
    for node in module.nodes:
        if isinstance(node, ast.keyword) and node.arg:
            yield node.arg, node.value
        elif isinstance(node, ast.Dict):
            pairs = zip(node.keys, node.values, strict=True)
            yield from ((str(key.value), value) for key, value in pairs if isinstance(key, ast.Constant))


def _schemas(side: Side) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each parameter of a JSON Schema, by name."""
    for module in side.modules.values():
        for name, node in _named(module):
            if isinstance(node, ast.Dict):
                pairs = zip(node.keys, node.values, strict=True)
                fields = {str(k.value): _literal(v) for k, v in pairs if isinstance(k, ast.Constant)}
                yield from [(name, fields)] if fields.keys() & {"type", "enum"} else []
    for values in side.data.values():
        for keys, value in values.items():
            if keys[-2:-1] == ("properties",) and isinstance(value, dict):
                yield keys[-1], value


def _bounds(side: Side) -> dict[tuple[str, str], list[object]]:
    found: dict[tuple[str, str], list[object]] = defaultdict(list)
    for name, schema in _schemas(side):
        for bound in _BOUNDS:
            if bound in schema:
                found[name, bound].append(schema[bound])
    return found


def _literal(node: ast.expr) -> object:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return code(node)


def _within(new: object, old: object) -> bool:
    if isinstance(new, list) and isinstance(old, list):
        return all(item in old for item in new)
    return new <= old if isinstance(new, int | float) and isinstance(old, int | float) else new == old
