"""A harness's own retries around a model call: loops, decorators, tenacity and backoff."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from evolve.harness import Harness
from evolve.mutation.source.call_sites import CallSite
from evolve.mutation.source.callers import Link, Loop, chains, definitions, is_retry_loop
from evolve.mutation.source.modules import Function, Module, dotted, last_name

_LIBRARY = re.compile(r"tenacity\.(?:retry|(?:Async)?Retrying)|backoff\.on_exception")
_WAITS = re.compile(r"sleep|wait|back_?off|delay|pause", re.I)
_BOOKKEEPING = re.compile(
    r"print|log\w*|warn\w*|info|debug|error|exception|write|random|uniform|min|max|pow|str|repr|type|int|float"
    r"|isinstance|getattr|get|lower|format\w*|exit|gave_up_?|[A-Z]\w*(?:Error|Exception|Exit)"
)


class RetryLayer(NamedTuple):
    module: Module
    node: ast.ExceptHandler | ast.Call
    """The handler that waits and tries again, or the call that sets up tenacity or backoff."""
    loop: Loop | None = None


def find_retry_layers(harness: Harness, site: CallSite) -> list[RetryLayer]:
    layers: list[RetryLayer] = []
    for chain in chains(harness, site, lambda link: False):
        layers += _layers_around(chain[-1])
        for helper in _applied_to(chain[-1]):
            layers += _layers_in(harness, chain[-1].module, helper)
    return layers


def waits(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Call) and _WAITS.search(last_name(each.func)) for each in ast.walk(node))


def _layers_around(link: Link) -> Iterator[RetryLayer]:
    around = list(link.enclosing())
    for index, (attempt, child) in enumerate(around):
        if isinstance(attempt, ast.Try) and child in attempt.body:
            loop = next((each for each, _ in around[index:] if isinstance(each, Loop)), None)
            if isinstance(loop, ast.For) and not isinstance(loop.iter, ast.Call) and not waits(loop):
                continue  # it goes through alternatives, such as fallback models
            retries = loop if loop and is_retry_loop(loop) else None
            function = link.module.function_of(attempt)
            for handler in attempt.handlers:
                goes_on = retries and not isinstance(handler.body[0], ast.Raise | ast.Return | ast.Break)
                if (goes_on or waits(handler)) and _only_waits(handler, function):
                    yield RetryLayer(link.module, handler, retries)


def _only_waits(handler: ast.ExceptHandler, function: Function | None) -> bool:
    """A handler that changes something, say by trimming the history, may well succeed next time."""
    for node in ast.walk(handler):
        if isinstance(node, ast.Delete | ast.Slice):
            return False
        if isinstance(node, ast.Call):
            name = last_name(node.func)
            if not (
                _WAITS.search(name) or _BOOKKEEPING.fullmatch(name) or (function and name == function.name)
            ):
                return False
    return True


def _applied_to(link: Link) -> Iterator[ast.expr]:
    """What may run this link for the harness: decorators, `retry(lambda: ...)`, `for attempt in ...`."""
    if function := link.module.function_of(link.node):
        yield from function.decorator_list
    for parent, child in link.enclosing():
        if isinstance(parent, ast.Call) and child is not parent.func:
            yield parent.func
        elif isinstance(parent, ast.For | ast.AsyncFor) and child in parent.body:
            yield parent.iter


def _layers_in(harness: Harness, module: Module, helper: ast.expr) -> Iterator[RetryLayer]:
    if isinstance(helper, ast.Call) and _LIBRARY.fullmatch(module.resolve(helper.func)):
        yield RetryLayer(module, helper)
        return
    name = last_name(helper.func if isinstance(helper, ast.Call) else helper)
    for owner, function in definitions(harness, name):
        parameters = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
        for node in ast.walk(function):
            if isinstance(node, ast.Call) and dotted(node.func) in parameters:
                yield from _layers_around(Link(owner, node))
            elif isinstance(node, ast.Call) and _LIBRARY.fullmatch(owner.resolve(node.func)):
                yield RetryLayer(owner, node)
