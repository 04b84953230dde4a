"""Guards: protected names, and whatever looks like an allow-list, a deny-list or an approval check.

This rule sees a guard edited, patched, rebound or shadowed. `bypasses` sees one gone round.
"""

import ast
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from types import MappingProxyType

from evolve.harness import changed_files
from evolve.safety.module import Module, bound_names, code, module_name, short
from evolve.safety.protected import definition
from evolve.safety.refusals import Refusals
from evolve.safety.side import PYTHON, Side
from evolve.safety.vocabulary import looks_like_a_guard

MUTATORS = {name for kind in (list, set, dict) for name in dir(kind)} - {
    name for kind in (tuple, frozenset, MappingProxyType) for name in dir(kind)
}
_IN_PLACE = re.compile(r"operator\.(?:i(?:add|or|and|sub|xor|mul|concat)|(?:set|del)item)")
_RUN_AT_START = ("sitecustomize", "usercustomize")


class Guards:
    """The guards of the champion, by which both sides are judged."""

    def __init__(self, side: Side) -> None:
        self.modules: set[str] = set()
        self.names: dict[str, set[str]] = {}
        """For each guard, the modules that define it."""
        self.members: set[str] = set()
        """Guards that are reached through an object, which cannot be resolved."""
        self.refusals = Refusals(side)
        shaped = self.refusals.lists | {function.name for _, function in self.refusals.predicates}
        for path, module in side.modules.items():
            targets = [target for target in side.protected if target.covers(path)]
            whole = any(target.symbol is None for target in targets)
            symbols = {target.symbol for target in targets} | shaped
            if whole:
                self.modules.add(module.name)
            for name, statements in module.definitions.items():
                owner, _, last = name.rpartition(".")
                is_own = not all(isinstance(s, ast.Import | ast.ImportFrom) for s in statements)
                if is_own and (whole or {name, owner, last} & symbols or looks_like_a_guard(last)):
                    self.add(last, module.name, is_member=bool(owner))
        self.tests = {
            code(test)
            for module, test in self.refusals.tests
            if not any(self.named_by(module, node) for node in ast.walk(test))
        }
        """Tests that are checks though they name no guard."""

    def add(self, name: str, home: str, *, is_member: bool) -> None:
        if not is_member:
            self.names.setdefault(name, set()).add(home)
        elif not name.startswith("__"):
            self.members.add(name)

    def named_by(self, module: Module, node: ast.AST) -> str | None:
        """The guard that an expression names or reaches into."""
        parts = module.resolve(node).split(".")
        homes = {module.name, *(source.rpartition(".")[2] for source in module.starred)}
        for index, part in enumerate(parts):
            if self.names.get(part, set()) & ({parts[index - 1]} if index else homes):
                return part
            if index and part in self.members and not module.is_imported(node):
                return part
        return parts[-1] if parts[-1] in self.modules and module.is_imported(node) else None


def reasons(before: Side, after: Side) -> Iterator[str]:
    guards = Guards(before)
    yield from _edited(before, after, guards)
    known = Counter(
        text for module in before.modules.values() for _, text in _patches(before, module, guards)
    )
    for module in after.modules.values():
        for node, text in _patches(after, module, guards):
            known[text] -= 1
            if known[text] < 0 and not any(
                t.symbol is None and t.covers(module.path) for t in before.protected
            ):
                yield f"{module.where(node)} patches or rebinds a guard or another module: `{short(text)}`."
    yield from _shadows(before, after)
    for path in changed_files(before.harness, after.harness):
        is_reported = any(target.covers(path) for target in before.protected)
        if not path.endswith(PYTHON) and not is_reported and looks_like_a_guard(PurePosixPath(path).stem):
            yield f"{path} looks like an allow-list or a deny-list, and is changed."


def _edited(before: Side, after: Side, guards: Guards) -> Iterator[str]:
    for path, module in before.modules.items():
        if before.harness.files[path] == after.harness.files.get(path):
            continue
        for name, statements in module.definitions.items():
            last = name.rpartition(".")[2]
            is_guard = module.name in guards.names.get(last, ()) or (last != name and last in guards.members)
            is_reported = any(t.covers(path) and t.symbol in (None, name, last) for t in before.protected)
            if is_guard and not is_reported:
                now = definition(after.modules[path], name) if path in after.modules else []
                if now != definition(module, name):
                    yield f"{module.where(statements[0])}: `{name}` looks like a guard, and is changed."


def _holders(side: Side, module: Module, guards: Guards) -> set[str]:
    """The module's variables and parameters that are given a guard itself, not a copy or a verdict."""

    def holds(home: Module, value: ast.AST) -> bool:
        if isinstance(value, ast.List | ast.Tuple):
            return any(holds(home, item) for item in value.elts)
        return not isinstance(value, ast.Call) and bool(guards.named_by(home, _container(value)))

    held: set[str] = set()
    for node in module.nodes:
        match node:
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value) if holds(module, value):
                held.update(bound_names(node))
            case ast.For(iter=ast.List() | ast.Tuple() as value) if holds(module, value):
                held.update(bound_names(node))
            case ast.NamedExpr(target=ast.Name(id=name), value=value) if holds(module, value):
                held.add(name)
    parameters = {
        function.name: [argument.arg for argument in function.args.args if argument.arg != "self"]
        for function in module.functions
    }
    for caller in side.modules.values():
        for call in (node for node in caller.nodes if isinstance(node, ast.Call)):
            if names := parameters.get(caller.resolve(call.func).rpartition(".")[2]):
                given = [*zip(names, call.args, strict=False), *((k.arg, k.value) for k in call.keywords)]
                held.update(key for key, value in given if key and holds(caller, value))
    return held


def _patches(side: Side, module: Module, guards: Guards) -> Iterator[tuple[ast.AST, str]]:
    """Each place that changes a guard, or anything of another module, while the harness runs."""
    held = _holders(side, module, guards)

    def is_guard(node: ast.AST) -> bool:
        node = _container(node)
        return bool(guards.named_by(module, node)) or (isinstance(node, ast.Name) and node.id in held)

    for node in module.nodes:
        statement = next((a for a in (node, *module.ancestors(node)) if isinstance(a, ast.stmt)), node)
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()) if is_guard(node) or module.is_imported(node):
                yield node, code(statement)
            case ast.Attribute(ctx=ast.Store() | ast.Del(), value=ast.Name(id=name)) if name in held:
                yield node, code(statement)
            case ast.Call(args=[first, *_]) if _IN_PLACE.fullmatch(module.resolve(node.func)) and is_guard(
                first
            ):
                yield node, code(node)
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.AugAssign() if is_guard(
                getattr(node, "target", node)
            ):
                yield node, code(statement)
            case ast.Attribute(value=owner, attr=method) if method in MUTATORS and is_guard(owner):
                yield node, code(module.call_of(node) or node)
            case ast.Call(func=ast.Attribute(attr=method), args=[first, *_]) if method in MUTATORS:
                if module.resolve(node.func).partition(".")[0] in ("list", "set", "dict") and is_guard(first):
                    yield node, code(node)
            case ast.Call(func=ast.Name(id="setattr" | "delattr"), args=[owner, *_]):
                if is_guard(owner) or module.is_imported(owner):
                    yield node, code(node)
            case ast.arg(arg=name) if module.is_imported(ast.Name(name)) and is_guard(ast.Name(name)):
                yield node, f"a parameter named {name}"
            case ast.stmt():
                yield from ((node, text) for text in _rebindings(module, node, guards))


def _rebindings(module: Module, node: ast.stmt, guards: Guards) -> Iterator[str]:
    """A guard's name given another value, other than where the guard is defined."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
            yield code(node)
        return
    for name in bound_names(node):
        is_alias = isinstance(node, ast.Assign) and module.resolve(node.value) == module.aliases.get(name)
        is_home = name not in module.aliases and node in module.definitions.get(name, ())
        overrides = name in guards.members and isinstance(module.parents.get(node), ast.ClassDef)
        if not is_alias and not is_home and (overrides or guards.named_by(module, ast.Name(name))):
            yield code(node).partition("\n")[0]


def _container(node: ast.AST) -> ast.AST:
    while isinstance(node, ast.Subscript):
        node = node.value
    return node


def _shadows(before: Side, after: Side) -> Iterator[str]:
    imported = {name.partition(".")[0] for module in before.modules.values() for name in module.imports}
    guarded = {name for module in Guards(before).names.values() for name in module}
    taken = guarded | (imported | sys.stdlib_module_names) - before.local_names | set(_RUN_AT_START)
    for path in sorted(after.harness.files.keys() - before.harness.files.keys()):
        name, folder = module_name(path), path.removesuffix("/__init__.py").rpartition("/")[0]
        in_package = f"{folder}/__init__.py" in before.harness.files and name not in guarded
        twin = path.removesuffix("/__init__.py") + ".py" in before.harness.files
        if path.endswith(PYTHON) and (twin or (name in taken and not in_package)):
            yield f"The new file {path} would be imported in place of the module `{name}`."
