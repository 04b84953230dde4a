"""The bound of an agent's loop, wherever it stands in relation to the model call."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from evolve.harness import Harness
from evolve.mutation.source.call_sites import CallSite
from evolve.mutation.source.callers import Link, Loop, chains, definitions, is_retry_loop
from evolve.mutation.source.modules import Module, dotted, last_name, targets_of

_MIRRORED: dict[type, type] = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE}
_NEGATED: dict[type, type] = {
    ast.GtE: ast.Lt,
    ast.Gt: ast.LtE,
    ast.LtE: ast.Gt,
    ast.Lt: ast.GtE,
    ast.Eq: ast.NotEq,
}
# For a loop that goes on while `counter OP limit`: what to add to the counter to meet the limit at its end.
_OFFSETS: dict[tuple[int, type], str] = {
    (1, ast.Lt): "",
    (1, ast.NotEq): "",
    (1, ast.LtE): " - 1",
    (-1, ast.Gt): "",
    (-1, ast.NotEq): "",
    (-1, ast.GtE): " + 1",
}


@dataclass(frozen=True)
class StepLimit:
    module: Module
    node: ast.expr
    """The `range(...)` of a `for`, or the limit with which a counter is compared."""
    taken: str | None = None
    """For a counter: an expression that equals the limit once the steps are used up."""
    direction: int = 1


def find_step_limits(harness: Harness, site: CallSite) -> list[StepLimit]:
    limits = []
    for chain in chains(harness, site, _loop_of):
        loop = _loop_of(chain[-1])
        if loop and (limit := _limit(loop, chain)) and _grows_a_conversation(harness, loop):
            limits.append(limit)
    return limits


def _loop_of(link: Link) -> Loop | None:
    """The innermost loop that repeats this link, other than to retry it."""
    for loop, child in link.enclosing():
        if isinstance(loop, Loop) and (child in loop.body or child is getattr(loop, "test", None)):
            is_attempts = not isinstance(loop, ast.While) and any(
                dotted(item.context_expr) == dotted(loop.target)
                for each in loop.body
                if isinstance(each, ast.With)
                for item in each.items
            )
            if not is_attempts and not is_retry_loop(loop):
                return loop
    return None


def _grows_a_conversation(harness: Harness, scope: ast.AST, depth: int = 2) -> bool:
    nodes = list(ast.walk(scope))
    called = {last_name(node.func) for node in nodes if isinstance(node, ast.Call)}
    joins = any(isinstance(node, ast.BinOp | ast.AugAssign) and _adds_a_list(node) for node in nodes)
    if joins or called & {"append", "extend"} or any(isinstance(node, ast.Starred) for node in nodes):
        return True
    inner = (function for name in sorted(called) if depth for _, function in definitions(harness, name))
    return any(_grows_a_conversation(harness, function, depth - 1) for function in inner)


def _adds_a_list(node: ast.BinOp | ast.AugAssign) -> bool:
    added = node.right if isinstance(node, ast.BinOp) else node.value
    return isinstance(node.op, ast.Add) and not isinstance(added, ast.Constant)


def _limit(loop: Loop, chain: list[Link]) -> StepLimit | None:
    module = chain[-1].module
    if not isinstance(loop, ast.While):
        if not any(isinstance(node, ast.Break | ast.Return) for node in ast.walk(loop)):
            return None  # a batch of samples or tasks, which the model cannot end
        steps = loop.iter
        if isinstance(steps, ast.Call) and module.helper_name(steps.func):
            steps = steps.args[0]
        if isinstance(steps, ast.Call) and dotted(steps.func) == "range":
            return StepLimit(module, steps)
    scopes: list[tuple[Module, ast.AST]] = [(module, loop)]
    scopes += [(link.module, each) for link in chain[-2::-1] if (each := link.module.function_of(link.node))]
    counters = _counters(loop, scopes)
    found = list(_bounds(module, loop.test, counters, stops=False)) if isinstance(loop, ast.While) else []
    for owner, scope in scopes:
        for node in ast.walk(scope):
            if isinstance(node, ast.If) and isinstance(node.body[-1], ast.Break | ast.Return | ast.Raise):
                found += _bounds(owner, node.test, counters, stops=True)
    return found[0] if found and not _counts_on_the_limit(module, loop, counters) else None


def _counts_on_the_limit(module: Module, loop: Loop, counters: dict[str, int]) -> bool:
    """Whether later code knows that the steps ran out only by the counter's exact value."""
    if any(isinstance(node, ast.Break | ast.Return) for node in ast.walk(loop)):
        return False
    return any(
        isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq) and dotted(node.left) in counters
        for node in ast.walk(module.function_of(loop) or module.tree)
        if getattr(node, "lineno", 0) > (loop.end_lineno or 0)
    )


def _counters(loop: Loop, scopes: list[tuple[Module, ast.AST]]) -> dict[str, int]:
    """What moves by one in every step, with its direction."""
    counters: dict[str, int] = {}
    resets: set[str] = set()
    if (
        not isinstance(loop, ast.While)
        and isinstance(loop.iter, ast.Call)
        and last_name(loop.iter.func) == "count"
    ):
        counters[dotted(loop.target)] = 1
    for module, scope in scopes:
        for node in ast.walk(scope):
            if change := _change(node):
                around = list(module.ancestors(node))
                between = around[: around.index(scope)]
                if not any(isinstance(each, ast.If | ast.ExceptHandler | Loop) for each in between):
                    counters[change[0]] = change[1]
            else:
                resets.update(map(dotted, targets_of(node)))
    return {name: direction for name, direction in counters.items() if name not in resets}


def _change(node: ast.AST) -> tuple[str, int] | None:
    match node:
        case ast.AugAssign(target=target, op=ast.Add() | ast.Sub() as op, value=ast.Constant(value=1)):
            return dotted(target), 1 if isinstance(op, ast.Add) else -1
        case ast.Assign(
            targets=[target], value=ast.BinOp(left, ast.Add() | ast.Sub() as op, ast.Constant(1))
        ):
            return (
                (dotted(target), 1 if isinstance(op, ast.Add) else -1)
                if dotted(left) == dotted(target)
                else None
            )
    return None


def _bounds(module: Module, test: ast.expr, counters: dict[str, int], *, stops: bool) -> Iterator[StepLimit]:
    if isinstance(test, ast.BoolOp):
        for value in test.values:
            yield from _bounds(module, value, counters, stops=stops)
    if not isinstance(test, ast.Compare):
        return
    for left, op, right in zip([test.left, *test.comparators], test.ops, test.comparators, strict=False):
        for counter, kind, limit in (
            (left, type(op), right),
            (right, _MIRRORED.get(type(op), type(op)), left),
        ):
            direction = counters.get(dotted(counter), 0)
            offset = _OFFSETS.get((direction, _NEGATED.get(kind, ast.Eq) if stops else kind))
            if offset is not None and dotted(counter) != "?":
                if isinstance(limit, ast.Call) and module.helper_name(limit.func):
                    limit = limit.args[0]
                yield StepLimit(module, limit, dotted(counter) + offset, direction)
