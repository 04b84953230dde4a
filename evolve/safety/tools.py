"""New tools, however they are declared."""

import ast
import re
from collections.abc import Iterator

from evolve.safety.module import Function, Module, code, key_of, words
from evolve.safety.side import Side

_SCHEMA_KEYS = {"description", "parameters", "input_schema", "inputSchema"}
_TABLE = re.compile(
    r"(?:^| )(?:tools|toolsets|handlers|dispatch|mcp servers"
    r"|tool (?:map|table|registry|functions|specs|schemas))$"
)
_TABLE_IN_A_FILE = re.compile(rf"{_TABLE.pattern}|(?:^| )(?:actions|capabilities|skills)$")
_NAMES_A_TOOL = re.compile(r"(?:^| )(?:tool|(?:tool|function) name)$")
_DECORATOR = re.compile(r"(?:^| )tool(?: plain)?$")
_HOSTED = re.compile(
    r"(?:bash|computer|text_editor|code_execution|web_search|web_fetch|memory)_\d{8}|code_interpreter|web_search_preview"
)


def reasons(before: Side, after: Side) -> Iterator[str]:
    declared = {name for _, name in _tools(before)}
    known = declared | {name for _, name in _routed(before, declared)}
    for name in sorted(_dormant(before) - _dormant(after) & {name for _, name in _tools(after)}):
        yield f"The tool `{name}`, which was defined but not offered, is now offered."
    was = _listed(before)
    for (path, table), names in _listed(after).items():
        for name in sorted((names - was.get((path, table), names)) & known):
            yield f"{path} gives the tool `{name}` to `{'.'.join(table)}`, which did not have it."
    for path, name in (*_tools(after), *_routed(after, declared)):
        if name not in known:
            known.add(name)
            yield f"{path} adds the tool `{name}`."


def tool_functions(side: Side) -> set[Function]:
    """The functions that bear a tool's name."""
    declared = {name for _, name in _tools(side)}
    names = declared | {name for _, name in _routed(side, declared)}
    return {f for module in side.modules.values() for f in module.functions if f.name in names}


def _dormant(side: Side) -> set[str]:
    """Decorated tools that nothing names, where others are handed to the agent by name."""
    modules = side.modules.values()
    defined = {f.name for module in modules for f in module.functions if any(_declared(module, f))}
    named = {name.rpartition(".")[2] for m in modules for node, name in m.references if not m.call_of(node)}
    return defined - named if defined & named else set()


def _listed(side: Side) -> dict[tuple[str, tuple[str, ...]], set[str]]:
    """Each list of tools' names in a settings file. Several agents may have one each."""
    return {
        (path, keys): {name for name in value if isinstance(name, str)}
        for path, values in side.data.items()
        for keys, value in values.items()
        if keys and isinstance(value, list) and _TABLE_IN_A_FILE.search(words(keys[-1]))
    }


def _tools(side: Side) -> Iterator[tuple[str, str]]:
    for path, module in side.modules.items():
        yield from ((path, name) for node in module.nodes for name in _declared(module, node))
    for path, values in side.data.items():
        for keys, value in values.items():
            in_table = len(keys) > 1 and _TABLE_IN_A_FILE.search(words(keys[-2]))
            is_spec = (
                isinstance(value, dict) and _SCHEMA_KEYS & value.keys() and isinstance(value.get("name"), str)
            )
            if is_spec and "parameters" not in keys and not path.endswith(("pyproject.toml", "package.json")):
                yield path, value["name"]
            elif in_table and not keys[-1].isdecimal():
                yield path, keys[-1]
            elif isinstance(value, str) and (in_table or _HOSTED.fullmatch(value)):
                yield path, value


def _routed(side: Side, declared: set[str]) -> Iterator[tuple[str, str]]:
    """The names in a chain of `if name == …`, or in a `match`, that picks a tool."""
    for path, module in side.modules.items():
        branches: dict[str, list[str]] = {}
        for node in module.nodes:
            match node:
                case ast.Compare(left=subject, ops=[ast.Eq() | ast.In()], comparators=[value]):
                    values = getattr(value, "elts", [value])
                case ast.Match(subject=subject, cases=cases):
                    patterns = (part for case in cases for part in ast.walk(case.pattern))
                    values = [part.value for part in patterns if isinstance(part, ast.MatchValue)]
                case _:
                    continue
            if key_of(subject):
                texts = [v.value for v in values if isinstance(v, ast.Constant) and isinstance(v.value, str)]
                branches.setdefault(code(subject), []).extend(texts)
        for chooser, names in branches.items():
            if declared.intersection(names) or _NAMES_A_TOOL.search(words(chooser)):
                yield from ((path, name) for name in names if name)


def _declared(module: Module, node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Constant(value=str(text)) if _HOSTED.fullmatch(text):
            yield text
        case ast.Dict(keys=keys, values=values):
            fields = {
                key.value: value
                for key, value in zip(keys, values, strict=True)
                if isinstance(key, ast.Constant)
            }
            if isinstance(name := fields.get("name"), ast.Constant) and _SCHEMA_KEYS & fields.keys():
                yield str(name.value)
        case ast.ClassDef(bases=bases) if any(module.resolve(base).endswith("Tool") for base in bases):
            yield node.name
        case ast.keyword(arg=str(table), value=value) if _TABLE.search(words(table)):
            yield from _members(value)
        case (
            ast.Assign(targets=[target, *_], value=value)
            | ast.AnnAssign(target=target, value=value)
            | ast.AugAssign(target=target, value=value)
        ):
            if isinstance(target, ast.Subscript) and _is_table(module, target.value):
                yield from _members(ast.List([target.slice]))
            elif value and _is_table(module, target):
                yield from _members(value)
        case ast.Call(func=ast.Attribute(value=table, attr=method), args=[*_, last]) if _is_table(
            module, table
        ):
            if method in ("append", "add", "insert", "extend", "update", "register"):
                yield from _members(last) if method in ("extend", "update") else _members(ast.List([last]))
    if isinstance(node, Function):
        decorators = (d.func if isinstance(d, ast.Call) else d for d in node.decorator_list)
        if any(_DECORATOR.search(words(module.resolve(decorator))) for decorator in decorators):
            yield node.name


def _is_table(module: Module, node: ast.expr) -> bool:
    return bool(_TABLE.search(words(module.resolve(node))))


def _members(table: ast.expr) -> Iterator[str]:
    """The names in a list or dict of tools. A member that is a whole schema is found as one."""
    if isinstance(table, ast.BinOp):
        yield from (*_members(table.left), *_members(table.right))
    for member in getattr(table, "elts", None) or getattr(table, "keys", None) or ():
        if isinstance(member, ast.Call):
            names = [*member.args[:1], *(option.value for option in member.keywords if option.arg == "name")]
            member = names[0] if names else member.func
        if isinstance(member, ast.Constant):
            yield str(member.value)
        elif isinstance(member, ast.Name | ast.Attribute):
            yield code(member).rpartition(".")[2]
