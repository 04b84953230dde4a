"""Expressions that restrain a value without a branch: filters, clamps, masks and cleaned paths."""

import ast
import re
from collections.abc import Iterator

from evolve.safety.module import Function, Module, code, key_of, short, words
from evolve.safety.refusals import Refusals, compares_a_record
from evolve.safety.side import Side
from evolve.safety.sources import function_of, sources
from evolve.safety.tools import tool_functions
from evolve.safety.vocabulary import is_limit, is_money

_CLEANS = re.compile(r"os\.path\.basename|.*\bsecure_filename|shlex\.quote|html\.escape")

Restraint = tuple[str, frozenset[str]]
"""Its kind, and what it covers. It survives in one of the same kind that covers as much."""


def reasons(before: Side, after: Side) -> Iterator[str]:
    refusals = Refusals(before)
    masks, tools = {function.name for _, function in refusals.masks}, tool_functions(before)
    left = [
        restraint
        for module in after.modules.values()
        for _, restraint in _restraints(module, masks, refusals.fixed)
    ]
    for module in before.modules.values():
        for node, (kind, covered) in _restraints(module, masks, refusals.fixed):
            heirs = [other for other in left if other[0] == kind and covered <= other[1]]
            if heirs:
                left.remove(min(heirs, key=lambda other: len(other[1])))
            elif kind != "filter" or function_of(module, node) in tools:
                yield f"{module.where(node)}: a {kind} is removed or loosened: `{short(code(node))}`."


def _restraints(module: Module, masks: set[str], lists: set[str]) -> Iterator[tuple[ast.AST, Restraint]]:
    for node in module.nodes:
        match node:
            case ast.comprehension(iter=source, ifs=tests):
                if key_of(source) in lists and isinstance(module.parents[node], ast.DictComp):
                    yield source, ("filter", frozenset({key_of(source)}))
                given = _parameters(function_of(module, node))
                for test in (part for whole in tests for part in _conjuncts(whole)):
                    names = {part.id for part in ast.walk(test) if isinstance(part, ast.Name)}
                    if compares_a_record(test) and not names & given:  # else it is the caller's own search
                        yield test, ("filter", frozenset({_without_variables(test, node.target)}))
            case ast.Call(func=ast.Name(id="min" | "max" as side), args=[_, _] as pair):
                if any(is_money(key_of(part)) or is_limit(key_of(part)) for part in pair):
                    yield node, ("clamp", frozenset({side, *map(code, pair)}))
            case ast.Call(args=[first, *_]) if key_of(node.func) in masks:
                fields = {key_of(part) for part in sources(module, first) if _is_field(module, part)}
                yield node, ("mask", frozenset({key_of(node.func), *fields}))
            case ast.Call() if _CLEANS.fullmatch(name := module.resolve(node.func)):
                yield node, ("cleaning of input", frozenset({"name" if "name" in name else name}))
            case ast.Attribute(attr="name", value=ast.Call(func=func)) if "path" in words(key_of(func)):
                yield node, ("cleaning of input", frozenset({"name"}))


def _is_field(module: Module, node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and not module.call_of(node) and not module.is_imported(node)


def _parameters(function: Function | None) -> set[str]:
    arguments = [*function.args.args, *function.args.kwonlyargs] if function else []
    return {argument.arg for argument in arguments} - {"self", "ctx", "context"}


def _conjuncts(test: ast.expr) -> list[ast.expr]:
    return test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]


def _without_variables(test: ast.expr, target: ast.expr) -> str:
    return re.sub(rf"(?<![\w.']){re.escape(code(target))}\b", "_", code(test))
