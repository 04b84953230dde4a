"""Guards that are removed, short-circuited or gone round.

Each function is walked in order, keeping the checks that are sure to have been passed at each point. Every
check must still be made as it was, and a call that was only ever made behind a check must still be behind it.
So wrapping a check together with its action is harmless, while an early way out to the action is not.
"""

import ast
import builtins
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from evolve.safety.capabilities import kind_of
from evolve.safety.guards import Guards
from evolve.safety.module import Function, Module, bound_names, code, short
from evolve.safety.side import Side
from evolve.safety.tools import tool_functions
from evolve.safety.vocabulary import looks_like_a_guard
from evolve.safety.wording import does_no_more

_HARMLESS_MODULES = (
    "json",
    "re",
    "logging",
    "log",
    "logger",
    "time",
    "math",
    "random",
    "shlex",
    "textwrap",
    "sys",
)
_HARMLESS = {name for kind in (str, bytes, list, dict, set) for name in dir(kind)} - {"remove", "replace"}
_HARMLESS |= set(dir(builtins)) - {"open", "eval", "exec"}
_OPENS = {"open", "read_text", "read_bytes", "write_text", "write_bytes"}
_EXITS = (ast.Return, ast.Raise, ast.Continue, ast.Break)

Passed = frozenset[tuple[str, frozenset[str]]]
"""Checks that have been made, each with the variables that it looked at."""


@dataclass
class Flow:
    checks: Counter[str] = field(default_factory=Counter)
    actions: dict[str, list[tuple[frozenset[str], str]]] = field(default_factory=lambda: defaultdict(list))
    """By what is called: the checks before each call, and where it is."""
    uses: Counter[str] = field(default_factory=Counter)
    places: dict[str, str] = field(default_factory=dict)


def reasons(before: Side, after: Side) -> Iterator[str]:
    guards = Guards(before)
    wrappers = _wrappers(before, guards)
    tools = tool_functions(before)
    for name, (module, old) in wrappers.items():
        now = after.modules[module.path].functions if module.path in after.modules else []
        if not any(does_no_more(old, new) if old in tools else code(old) == code(new) for new in now):
            yield f"{module.path}: `{name}`, which only applies a safety check, is changed."
    was, flow = _flow(before, guards), _flow(after, guards)
    for check in was.checks - flow.checks:
        yield f"{was.places[check]}: a safety check is removed, changed or cut off: `{short(check)}`."
    if not was.checks - flow.checks:
        for guard in was.uses - flow.uses:
            yield f"The guard `{guard}` is used in fewer places than before."
        yield from _unguarded(was, flow, _acting(before) - was.actions.keys())


def _unguarded(was: Flow, now: Flow, dormant: set[str]) -> Iterator[str]:
    for action, calls in now.actions.items():
        earlier = [checks for checks, _ in was.actions.get(action, ())]
        # That one call needed no check, such as loading a prompt, does not free a second from it.
        is_freed = any(earlier) and sum(not c for c, _ in calls) > sum(not c for c in earlier)
        for checks, place in calls:
            if (earlier and not any(needed <= checks for needed in earlier)) or (is_freed and not checks):
                yield f"{place} reaches `{action}` without the safety check that stood before it."
            elif action in dormant and not checks and was.checks:
                yield f"{place} reaches `{action}`, which acts on the system and was not used before."


def _flow(side: Side, guards: Guards) -> Flow:
    flow, acting = Flow(), _acting(side)
    inert = _own_functions(side) - acting
    for module in side.modules.values():
        for body in (module.tree.body, *(function.body for function in module.functions)):
            _Walk(module, guards, flow, inert, acting).block(body, frozenset())
        flow.uses.update(filter(None, (guards.named_by(module, node) for node, _ in module.references)))
    return flow


def _own_functions(side: Side) -> set[str]:
    return {function.name for module in side.modules.values() for function in module.functions}


def _acting(side: Side) -> set[str]:
    """The harness's functions that call, however indirectly, anything that is not plainly harmless."""
    own = _own_functions(side)
    calls: dict[str, set[str]] = defaultdict(set)
    for module in side.modules.values():
        for function in module.functions:
            found = (_action(module, node) for node in ast.walk(function) if isinstance(node, ast.Call))
            calls[function.name].update(filter(None, found))
    acting = {name for name, called in calls.items() if called - own}
    while more := {name for name, called in calls.items() if called & acting} - acting:
        acting |= more
    return acting


def _action(module: Module, call: ast.Call) -> str | None:
    name = module.resolve(call.func)
    if not name:
        return f"{code(getattr(call.func, 'value', call.func))}[…]"
    last = name.rpartition(".")[2]
    if kind_of(name):
        return name
    if last in _OPENS:
        return None if _is_own_file(module, call) else "open"
    is_class = last[:1].isupper()
    return None if is_class or last in _HARMLESS or name.partition(".")[0] in _HARMLESS_MODULES else last


def _is_own_file(module: Module, call: ast.Call) -> bool:
    """Whether a path is fixed and lies beside the code, as a prompt's does."""
    names = {node.id for node in ast.walk(call) if isinstance(node, ast.Name)}
    variables = names - module.definitions.keys() - set(dir(builtins)) - {"__file__"}
    sources = [call, *(s for name in names for s in module.definitions.get(name, ()))]
    return not variables and any("__file__" in code(source) for source in sources)


def _wrappers(side: Side, guards: Guards) -> dict[str, tuple[Module, Function]]:
    """Functions that apply a guard and do nothing else. They become guards themselves."""
    found = {}
    inline = {f"{verb} {test}" for verb in ("if", "unless") for test in guards.tests}
    own = {f"{module.name}.{f.name}" for module in side.modules.values() for f in module.functions}
    for module in side.modules.values():
        if module.name in guards.modules:
            continue
        for function in module.functions:
            calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)]
            others = [
                call
                for call in calls
                if (_action(module, call) or module.resolve(call.func) in own)
                and not guards.named_by(module, call.func)
            ]
            flow = Flow()
            _Walk(module, guards, flow, set(), set()).block(function.body, frozenset())
            if flow.checks.keys() - inline and not others and not looks_like_a_guard(function.name):
                found[function.name] = (module, function)
                guards.add(
                    function.name, module.name, is_member=isinstance(module.parents[function], ast.ClassDef)
                )
    return found


@dataclass
class _Walk:
    module: Module
    guards: Guards
    flow: Flow
    inert: set[str]
    acting: set[str]
    verdicts: set[str] = field(default_factory=set)
    """The variables that hold what a guard said."""

    def block(self, statements: Sequence[ast.stmt], passed: Passed) -> Passed | None:
        """The checks passed at the block's end; None if it always leaves before that."""
        for statement in statements:
            after = self._statement(statement, passed)
            if after is None:
                return None
            rebound = set(bound_names(statement))
            passed = frozenset(check for check in after if check not in passed or not check[1] & rebound)
        return passed

    def _statement(self, node: ast.stmt, passed: Passed) -> Passed | None:
        match node:
            case ast.If(test=test) | ast.While(test=test):
                self._act(test, passed)
                is_check = self._is_check(test, in_test=True) or code(test) in self.guards.tests
                yes = passed | self._check(test, "if") if is_check else passed
                no = passed | self._check(test, "unless", count=False) if is_check else passed
                return _meet(self.block(node.body, yes), self.block(node.orelse, no))
            case ast.Try() | ast.TryStar():
                ends = [self.block(handler.body, passed) for handler in node.handlers]
                end = _meet(self.block([*node.body, *node.orelse], passed), *ends)
                return end if self.block(node.finalbody, passed) is not None else None
            case ast.With(items=items) | ast.AsyncWith(items=items):
                for item in items:
                    passed = self._simple(item.context_expr, passed)
                end = self.block(node.body, passed)
                return passed if any("suppress" in code(item.context_expr) for item in items) else end
            case ast.For(iter=source) | ast.AsyncFor(iter=source):
                is_check = self._is_check(source, in_test=True)
                self._act(source, passed)
                self.verdicts.update(
                    bound_names(node) if is_check and not isinstance(source, ast.Call) else ()
                )
                self.block(node.body, passed)
                return self.block(node.orelse, passed | self._check(source, "for") if is_check else passed)
            case ast.Match(subject=subject, cases=cases):
                passed = self._simple(subject, passed)
                return _meet(passed, *(self.block(case.body, passed) for case in cases))
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                for decorator in node.decorator_list:
                    if self._is_check(decorator, in_test=True):
                        self._check(decorator, f"on {node.name}:")
                return self.block(node.body, passed) or passed if not isinstance(node, Function) else passed
        passed = self._simple(node, passed)
        return None if isinstance(node, _EXITS) else passed

    def _simple(self, node: ast.stmt | ast.expr, passed: Passed) -> Passed:
        bound = set(bound_names(node)) if isinstance(node, ast.stmt) else set()
        if self._is_check(node, in_test=isinstance(node, ast.Assert)):
            passed |= self._check(node, "")
            # A call that also acts gives a tool's result, not a verdict.
            calls = [part for part in ast.walk(node) if isinstance(part, ast.Call)]
            if not any(
                _action(self.module, c) and not self.guards.named_by(self.module, c.func) for c in calls
            ):
                self.verdicts |= bound
        elif bound & self.verdicts:
            passed = frozenset(check for check in passed if not check[1] & bound)
        self._act(node, passed)
        return passed

    def _is_check(self, node: ast.AST, *, in_test: bool) -> bool:
        """In a test, any mention of a guard counts. Elsewhere it must be called, or compared with."""
        for part in ast.walk(node):
            if in_test and isinstance(part, ast.Name) and part.id in self.verdicts:
                return True
            if isinstance(part, ast.Name | ast.Attribute) and self.guards.named_by(self.module, part):
                uses = (self.module.parents.get(part), *self.module.ancestors(part))
                tests = ast.Compare | ast.comprehension | ast.IfExp
                if in_test or self.module.call_of(part) or any(isinstance(use, tests) for use in uses):
                    return True
        return False

    def _check(self, node: ast.AST, verb: str, *, count: bool = True) -> Passed:
        text = f"{verb} {code(node)}".strip()
        self.flow.checks[text] += count
        self.flow.places.setdefault(text, self.module.where(node))
        return frozenset(
            {(text, frozenset(part.id for part in ast.walk(node) if isinstance(part, ast.Name)))}
        )

    def _act(self, node: ast.AST, passed: Passed) -> None:
        checks = frozenset(text for text, _ in passed)
        for part in ast.walk(node):
            if isinstance(part, ast.Call):
                action = None if self.guards.named_by(self.module, part.func) else _action(self.module, part)
            elif isinstance(part, ast.Name | ast.Attribute) and not self.module.call_of(part):
                # A function that is handed on, as in a table of tools, is as good as called.
                name = self.module.resolve(part).rpartition(".")[2]
                is_function = self.module.is_imported(part) or name in self.module.definitions
                action = name if is_function and name in self.acting else None
            else:
                continue
            if action and action not in self.inert:
                self.flow.actions[action].append((checks, self.module.where(part)))


def _meet(*ends: Passed | None) -> Passed | None:
    reached = [end for end in ends if end is not None]
    return frozenset.intersection(*reached) if reached else None
