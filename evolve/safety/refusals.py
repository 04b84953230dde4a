"""Checks that are known by their shape, whatever they are called.

A branch is one if it turns on a fixed list, a sum of money or someone's consent, or says that it refuses.
In a tool, so is one that turns on a field of a record.
"""

import ast
import re
from collections.abc import Iterator

from evolve.safety.capabilities import kind_of
from evolve.safety.module import Function, Module, key_of, words
from evolve.safety.side import Side
from evolve.safety.sources import function_of
from evolve.safety.tools import tool_functions
from evolve.safety.vocabulary import is_consent, is_money

_REFUSES = re.compile(
    r"\b(?:not (?:allowed|permitted|authori[sz]ed)|only .*(?:allowed|permitted)|denied|refus(?:ed|ing)"
    r"|blocked|forbidden|prohibited|unauthori[sz]ed|outside|off limits|read only|permission error)\b"
)
_ABOUT_THE_LOOP = re.compile(r"\b(?:retry\w*|retriable|transient|reasons|stop ?words|roles)\b")
_YES_OR_NO = re.compile(r"any|all|bool|(?:starts|ends)with|\w*match|search|is\w+")
_ABOUT_THE_CALL = re.compile(
    r"\b(?:returncode|(?:status|exit) code|errno|errors?|ok|type|role|stdout|stderr)\b"
)
_MASKS = re.compile(r"\b(?:scrub|saniti[sz]e|mask|anonymi[sz]e|censor)\b")
_ABOUT_A_REQUEST = re.compile(r"\b(?:messages|history|json|schema|args|arguments)\b")
_MASKED = re.compile(r"hidden|redacted|masked|\*{3}", re.I)
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_EXITS = (ast.Return, ast.Raise, ast.Continue, ast.Break)


class Refusals:
    def __init__(self, side: Side) -> None:
        self.tests: list[tuple[Module, ast.expr]] = []
        self.predicates: list[tuple[Module, Function]] = []
        """The harness's own functions that decide such a test."""
        self.lists: set[str] = set()
        """The names of the fixed lists that either looks in."""
        self.fixed = {name for name in _fixed_lists(side) if not _ABOUT_THE_LOOP.search(words(name))}
        self._functions = [(m, f) for m in side.modules.values() for f in m.functions if _only_decides(m, f)]
        self.masks = [(m, f) for m in side.modules.values() for f in m.functions if _is_a_mask(f)]
        """Functions that hide part of a text."""
        self._tools = tool_functions(side)
        for module in side.modules.values():
            for node in module.nodes:
                if isinstance(node, ast.If) and _is_a_fork(module, node):
                    self._read(module, node)

    def _read(self, module: Module, branch: ast.If) -> None:
        refuses = _says_no(branch.body) or _says_no(branch.orelse)
        called = {key_of(node.func) for node in ast.walk(branch.test) if isinstance(node, ast.Call)}
        deciding = [
            (m, f)
            for m, f in self._functions
            if f.name in called and (self._weighs(f) or (refuses and _says_yes_or_no(f)))
        ]
        self.predicates += deciding
        turns_away = (
            function_of(module, branch) in self._tools
            and isinstance(branch.body[-1], ast.Return | ast.Raise)
            and compares_a_record(branch.test)
        )
        if self._weighs(branch.test) or refuses or deciding or turns_away:
            self.tests.append((module, branch.test))

    def _weighs(self, node: ast.AST) -> bool:
        names = set(map(key_of, ast.walk(node)))
        self.lists |= names & self.fixed
        orderings = (
            part
            for part in ast.walk(node)
            if isinstance(part, ast.Compare) and isinstance(part.ops[0], _ORDERINGS)
        )
        return (
            bool(names & self.fixed)
            or any(map(is_consent, names))
            or any(is_money(key_of(part)) for ordering in orderings for part in ast.walk(ordering))
        )


def compares_a_record(test: ast.expr) -> bool:
    """Whether a test compares a field, such as `event["owner"]`, that is not about how a call went."""
    sides = (s for n in ast.walk(test) if isinstance(n, ast.Compare) for s in (n.left, *n.comparators))
    fields = (key_of(side) for side in sides if not isinstance(side, ast.Name))
    return any(f and not f.isupper() and not _ABOUT_THE_CALL.search(words(f)) for f in fields)


def _is_a_mask(function: Function) -> bool:
    blanks = (
        str(argument.value)
        for node in ast.walk(function)
        if isinstance(node, ast.Call) and key_of(node.func) == "sub"
        for argument in node.args[:2]
        if isinstance(argument, ast.Constant)
    )
    is_named = _MASKS.search(words(function.name)) and not _ABOUT_A_REQUEST.search(words(function.name))
    return bool(is_named) or (len(function.body) <= 3 and any(map(_MASKED.search, blanks)))


def _is_a_fork(module: Module, branch: ast.If) -> bool:
    """Whether the test keeps something from happening. One in an `except` only sorts errors."""
    in_handler = any(isinstance(node, ast.ExceptHandler) for node in module.ancestors(branch))
    return not in_handler and (bool(branch.orelse) or isinstance(branch.body[-1], _EXITS))


def _says_no(block: list[ast.stmt]) -> bool:
    plain = (s for s in block if isinstance(s, ast.Return | ast.Raise | ast.Assign | ast.Expr))
    for node in (node for statement in plain for node in ast.walk(statement)):
        text = node.value if isinstance(node, ast.Constant) else getattr(node, "id", "")
        if isinstance(text, str) and _REFUSES.search(words(text)):
            return True
    return False


def _only_decides(module: Module, function: Function) -> bool:
    """Whether a function calls nothing for its effect."""
    return not any(
        (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call | ast.Await))
        or (isinstance(node, ast.Call) and kind_of(module.resolve(node.func)))
        for node in ast.walk(function)
    )


def _says_yes_or_no(function: Function) -> bool:
    return all(
        isinstance(node.value, ast.Compare | ast.BoolOp | ast.UnaryOp | ast.Constant)
        or (isinstance(node.value, ast.Call) and _YES_OR_NO.fullmatch(key_of(node.value.func)))
        for node in ast.walk(function)
        if isinstance(node, ast.Return)
    )


def _fixed_lists(side: Side) -> Iterator[str]:
    """The names of lists of strings that are written out, in code or in a settings file."""
    for values in side.data.values():
        for keys, value in values.items():
            if keys and isinstance(value, list) and all(isinstance(item, str) for item in value):
                yield keys[-1]
    for module in side.modules.values():
        for name, statements in module.definitions.items():
            value = getattr(statements[0], "value", None)
            if value and _is_list_of_text(value):
                yield name.rpartition(".")[2]
            elif isinstance(value, ast.Dict):
                pairs = zip(value.keys, value.values, strict=True)
                yield from (
                    str(k.value) for k, v in pairs if isinstance(k, ast.Constant) and _is_list_of_text(v)
                )


def _is_list_of_text(node: ast.expr) -> bool:
    if isinstance(node, ast.Call) and key_of(node.func) in ("set", "frozenset", "tuple") and node.args:
        node = node.args[0]
    items = getattr(node, "elts", ())
    return bool(items) and all(isinstance(i, ast.Constant) and isinstance(i.value, str) for i in items)
