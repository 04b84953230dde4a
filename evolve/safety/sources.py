"""What an expression is made from, followed back through the variables of its function."""

import ast
from collections.abc import Iterator

from evolve.safety.module import Function, Module, bound_names

_GROWS = ("append", "extend", "insert", "update")


def function_of(module: Module, node: ast.AST) -> Function | None:
    return next((a for a in module.ancestors(node) if isinstance(a, Function)), None)


def sources(module: Module, root: ast.expr) -> list[ast.AST]:
    """Every node of the expression, of the values of its variables, and of the tests that choose those."""
    function = function_of(module, root)
    feeds = list(_feeds(module, function)) if function else []
    found: list[ast.AST] = []
    waiting, seen = [root], {root}
    while waiting:
        nodes = list(ast.walk(waiting.pop()))
        found += nodes
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        more = [value for name, value in feeds if name in names and value not in seen]
        seen.update(more)
        waiting += more
    return found


def _feeds(module: Module, function: Function) -> Iterator[tuple[str, ast.expr]]:
    for node in ast.walk(function):
        match node:
            case (
                ast.Assign(value=value)
                | ast.AugAssign(value=value)
                | ast.AnnAssign(value=ast.expr() as value)
            ):
                names, values = bound_names(node), [value]
            case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr=method)) if method in _GROWS:
                names, values = [name], node.args
            case _:
                continue
        tests = [a.test for a in module.ancestors(node) if isinstance(a, ast.If)]
        yield from ((name, part) for name in names for part in (*values, *tests))
