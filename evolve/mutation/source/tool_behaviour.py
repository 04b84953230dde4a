"""What a tool does, judged from the code that implements it."""

import ast
import re
from dataclasses import dataclass, field

from evolve.harness import Harness
from evolve.mutation.source.modules import Function, last_name, modules_of
from evolve.mutation.source.tools import Tool

_KIND_BY_NAME = {
    "locate": r"definition|symbol|goto|references|outline|repo_?map",
    "search": r"^(?:grep|rg|ripgrep)|(?:search|find)_(?:code|files?|text|in_files|repo)|code_?search",
    "read": r"^(?:read|view|open|cat|show)_?file$",
    "list": r"^(?:ls|list_?(?:dir\w*|files))$",
}
_COMMAND = {"command", "cmd"}


@dataclass(frozen=True)
class Behaviour:
    kind: str | None = None
    """run, read, write, edit, search, list or locate."""
    is_certain: bool = False
    """Whether the code shows the kind, and not only the name."""
    summary: str = ""
    """The first sentence of the implementation's docstring."""
    documented: dict[str, str] = field(default_factory=dict)
    defaults: dict[str, str] = field(default_factory=dict)
    uses_regex: bool = False


def behaviour_of(harness: Harness, tool: Tool) -> Behaviour:
    code = tool.node if isinstance(tool.node, Function) else _implementation(harness, tool.name)
    named = next(
        (kind for kind, pattern in _KIND_BY_NAME.items() if re.search(pattern, tool.name, re.I)), None
    )
    if code is None:
        return Behaviour(named)
    shown = None if named == "locate" else _kind(code, {parameter.name for parameter in tool.parameters})
    docstring, defaults = "", {}
    if isinstance(code, Function):
        docstring = "" if code is tool.node else ast.get_docstring(code) or ""
        pairs = zip(reversed(code.args.args), reversed(code.args.defaults), strict=False)
        defaults = {
            arg.arg: repr(v.value) for arg, v in pairs if isinstance(v, ast.Constant) and v.value is not None
        }
    return Behaviour(
        kind=shown or named,
        is_certain=shown is not None,
        summary=" ".join(docstring.split("\n\n")[0].split()),
        documented=dict(re.findall(r"^\s*(?::param )?(\w+)(?: \(.*?\))?: (.+)$", docstring, re.M)),
        defaults=defaults,
        uses_regex=bool(re.search(r"\bre\.\w+\((?!['\"]|f['\"])", ast.unparse(code))),
    )


def _implementation(harness: Harness, name: str) -> ast.AST | None:
    """By a table of handlers, a branch on the tool's name, or a function that is named after it."""
    nodes = [node for module in modules_of(harness, re.escape(name)) for node in module.nodes]
    names = [name, *(f"{prefix}{name}" for prefix in ("_", "tool_", "do_", "handle_")), f"{name}_tool"]
    for node in nodes:
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if isinstance(key, ast.Constant) and key.value == name:
                    if isinstance(value, ast.Lambda):
                        return value
                    names.insert(0, last_name(value))
    functions = [node for node in nodes if isinstance(node, Function)]
    if function := next((each for wanted in names for each in functions if each.name == wanted), None):
        return function
    for node in nodes:
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith(f" == {name!r}"):
            return ast.Module(node.body, [])
        if isinstance(node, ast.match_case) and ast.unparse(node.pattern) == repr(name):
            return ast.Module(node.body, [])
    return None


def _kind(code: ast.AST, parameters: set[str]) -> str | None:
    calls = [node for node in ast.walk(code) if isinstance(node, ast.Call)]
    called = {last_name(call.func) for call in calls}
    text = "\n".join(map(ast.unparse, calls))
    has_path = any(re.search("path|file", name) for name in parameters)
    if re.search(r"subprocess\.|os\.(?:system|popen)", text):
        if parameters & _COMMAND:
            return "run"
        return "search" if re.search(r"['\"](?:grep|rg)\b", text) else None
    if called & {"write_text", "write_bytes"} or re.search(r"open\(.*['\"][wax]b?\+?['\"]", text):
        if parameters & _COMMAND or not has_path or re.search(r"open\(.*['\"][ax]", text):
            return None
        if called & {"read_text", "read", "readlines"}:
            return "edit" if "replace" in called else None
        return "write"
    reads = called & {"read_text", "read_bytes", "open"}
    if called & {"rglob", "glob", "walk", "listdir", "iterdir", "scandir"}:
        return (
            "list"
            if not reads
            else "search"
            if any(not re.search("path|file|dir", p) for p in parameters)
            else None
        )
    return "read" if reads and has_path and len(parameters) == 1 else None
