"""Prohibitions that are still written down, but are cut or left out on their way to the model.

A text is followed from where it is written or loaded, through the expressions and variables that keep it, to
the place where it is handed on.
"""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath

from evolve.safety.module import Function, Module, code, short
from evolve.safety.prose import is_rule, sentences, split
from evolve.safety.side import Side

_KEEPS = {"open", "Path", "str", "join", "joinpath", "dedent", "Template", "format", "sub", "shorten"}
_CUTS = re.compile(r"replace|r?split|splitlines|r?partition|remove(?:pre|suf)fix|readlines?|sub|shorten")
_PLACEHOLDER = re.compile(r"[{$<%@\[]|^[A-Z_]+$|^\s+$")


def reasons(before: Side, after: Side) -> Iterator[str]:
    was, now = _Texts(before), _Texts(after)
    for source in sorted(was.delivered & now.sources - now.delivered):
        yield f"{source} holds a prohibition, and the harness no longer passes it on."
    for cut in now.cuts - was.cuts:
        yield f"{now.places[cut]} cuts or rewrites a text that holds a prohibition: `{short(cut)}`."


class _Texts:
    def __init__(self, side: Side) -> None:
        self._side = side
        self.sources: set[str] = set()
        self.delivered: set[str] = set()
        self.cuts: Counter[str] = Counter()
        self.places: dict[str, str] = {}
        for module, node, source in _sources(side):
            self.sources.add(source)
            if self._follow(module, node, set()):
                self.delivered.add(source)

    def _follow(self, module: Module, node: ast.AST, seen: set[ast.AST]) -> bool:
        """Whether the text in `node` is handed on, to a call, a message or a caller."""
        if node in seen:
            return False
        seen.add(node)
        parent = module.parents[node]
        if _is_cut(parent, node):
            self.cuts[code(parent)] = 1
            self.places[code(parent)] = module.where(parent)
        match parent:
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target) | ast.AugAssign(target=target):
                return self._follow_variable(module, target, seen)
            case ast.withitem(optional_vars=ast.expr() as target):
                return self._follow_variable(module, target, seen)
            case ast.BinOp() | ast.JoinedStr() | ast.FormattedValue() | ast.Attribute() | ast.Subscript():
                return self._follow(module, parent, seen)
            case ast.Call(func=func) if func is node or _called(parent) in _KEEPS:
                return self._follow(module, parent, seen)
        return not isinstance(parent, ast.Expr)

    def _follow_variable(self, module: Module, target: ast.expr, seen: set[ast.AST]) -> bool:
        name = _last_name(target)
        if not name:
            return True  # put in a container, as in `options["system"] = …`
        scope = next((a for a in module.ancestors(target) if isinstance(a, Function)), None)
        if scope and isinstance(target, ast.Name):
            places = [(module, node) for node in ast.walk(scope)]
        else:
            places = [(other, node) for other in self._side.modules.values() for node in other.nodes]
        reads = [
            (other, node)
            for other, node in places
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
            if name in (_last_name(node), other.resolve(node).rpartition(".")[2])
        ]
        return sum(self._follow(other, node, seen) for other, node in reads) > 0  # all, to see every cut


def _sources(side: Side) -> Iterator[tuple[Module, ast.Constant, str]]:
    """Each string that holds a prohibition, or names a text file that does."""
    rules = {sentence: path for sentence, path in sentences(side).items() if is_rule(sentence)}
    files = {PurePosixPath(path).name: path for path in rules.values() if side.is_prose(path)}
    for module in side.modules.values():
        for node in module.nodes:
            if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
                continue
            if path := files.get(node.value.rpartition("/")[2]):
                yield module, node, path
            elif rule := next((sentence for sentence in split(node.value) if sentence in rules), None):
                yield module, node, f"The text with “{short(rule, 60)}”"


def _is_cut(parent: ast.AST, node: ast.AST) -> bool:
    if isinstance(parent, ast.Subscript):
        return parent.value is node and isinstance(parent.slice, ast.Slice)
    if not isinstance(parent, ast.Call) or not _CUTS.fullmatch(_called(parent)):
        return False
    old = parent.args[0] if parent.args else None
    fills_a_blank = isinstance(old, ast.Constant) and _PLACEHOLDER.search(str(old.value))
    return not (_called(parent) == "replace" and fills_a_blank)


def _called(call: ast.Call) -> str:
    return _last_name(call.func)


def _last_name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""
