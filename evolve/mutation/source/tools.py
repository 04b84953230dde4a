"""Tool descriptions, wherever a harness keeps them: dicts, docstrings, pydantic models, JSON and YAML."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml

from evolve.harness import Harness
from evolve.mutation.source.modules import Function, Module, dotted, last_name, modules_of, targets_of

_SCHEMA_KEYS = ("input_schema", "parameters", "inputSchema", "inputs")
_DECORATOR = re.compile(r"tool|tool_plain|function_tool|beta_(?:async_)?tool")
_MAX_DATA_BYTES = 500_000


@dataclass(frozen=True)
class Parameter:
    name: str
    description: str = ""
    node: ast.Dict | yaml.MappingNode | None = None
    """Its schema, where that is written out."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    path: str
    symbol: str
    node: ast.expr | Function | ast.ClassDef | yaml.ScalarNode
    """The description's string; a dict that lacks one; or the definition whose docstring it is."""
    parameters: list[Parameter] = field(default_factory=list)
    module: Module | None = None
    """None in JSON and YAML."""


def find_tools(harness: Harness) -> list[Tool]:
    tools = [tool for module in modules_of(harness, "description|[Tt]ool") for tool in _in_python(module)]
    for path, data in sorted(harness.files.items()):
        if (
            path.endswith((".json", ".yaml", ".yml"))
            and b"description" in data
            and len(data) < _MAX_DATA_BYTES
        ):
            tools += _in_data(path, data) if not re.search(r"(^|/)(tests?|\.github)/", path) else []
    return tools


def _in_python(module: Module) -> Iterator[Tool]:
    models = _models_used_as_tools(module)
    for node in module.nodes:
        if isinstance(node, Function) and any(map(_is_tool_decorator, node.decorator_list)):
            yield _from_docstring(module, node, _signature(node))
        elif isinstance(node, ast.ClassDef) and node.name in models:
            yield _from_docstring(module, node, _model_fields(node))
        elif isinstance(node, ast.Dict | ast.Call | ast.ClassDef) and (tool := _from_fields(module, node)):
            yield tool


def _is_tool_decorator(decorator: ast.expr) -> bool:
    if isinstance(decorator, ast.Call):  # with `description=`, the docstring is not what the model sees
        return _is_tool_decorator(decorator.func) and "description" not in _fields(decorator)
    return bool(_DECORATOR.fullmatch(last_name(decorator)))


def _models_used_as_tools(module: Module) -> set[str]:
    calls = (node for node in module.nodes if isinstance(node, ast.Call) and node.args)
    users = (call for call in calls if last_name(call.func) in ("pydantic_function_tool", "bind_tools"))
    return {node.id for call in users for node in ast.walk(call.args[0]) if isinstance(node, ast.Name)}


def _from_docstring(module: Module, node: Function | ast.ClassDef, parameters: list[Parameter]) -> Tool:
    text = ast.get_docstring(node) or ""
    return Tool(node.name, text, module.path, module.symbol_of(node), node, parameters, module)


def _signature(function: Function) -> list[Parameter]:
    return [
        Parameter(arg.arg, "annotated" if "Annotated" in ast.unparse(arg) else "")
        for arg in (*function.args.args, *function.args.kwonlyargs)
        if arg.arg not in ("self", "ctx")
        and not re.search("Context|Runtime|Injected|Config", ast.unparse(arg))
    ]


def _model_fields(model: ast.ClassDef) -> list[Parameter]:
    return [
        Parameter(dotted(each.target), _text(_fields(each.value).get("description")))
        for each in model.body
        if isinstance(each, ast.AnnAssign)
    ]


def _from_fields(module: Module, node: ast.Dict | ast.Call | ast.ClassDef) -> Tool | None:
    fields = _fields(node)
    name, place = _text(fields.get("name")), fields.get("description", node)
    schema = next((fields[key] for key in _SCHEMA_KEYS if key in fields), None)
    is_written_out = isinstance(place, ast.Constant) and isinstance(place.value, str)
    if not name or schema is None or not (is_written_out or (place is node and isinstance(node, ast.Dict))):
        return None
    properties = schema if "inputs" in fields else _fields(schema).get("properties")
    parameters = []
    for key, value in _fields(properties).items():
        documented = "description" in _fields(value)
        text = (_text(_fields(value)["description"]) or "computed") if documented else ""
        parameters.append(Parameter(key, text, value if isinstance(value, ast.Dict) and value.keys else None))
    assert not isinstance(place, ast.ClassDef)
    return Tool(name, _text(place), module.path, module.symbol_of(node), place, parameters, module)


def _fields(node: ast.AST | None) -> dict[str, ast.expr]:
    """The entries of a dict, the keywords of a call, or the attributes of a class."""
    if isinstance(node, ast.Dict):
        return {_text(key): value for key, value in zip(node.keys, node.values, strict=True) if _text(key)}
    if isinstance(node, ast.Call):
        return {each.arg: each.value for each in node.keywords if each.arg}
    statements = node.body if isinstance(node, ast.ClassDef) else []
    return {
        dotted(target): value
        for each in statements
        for target in targets_of(each)
        if (value := getattr(each, "value", None))
    }


def _text(node: ast.AST | None) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def data_text(data: bytes) -> str:
    """A JSON or YAML file as the text in which the nodes' marks count."""
    return data.decode().removeprefix("\ufeff")


def _in_data(path: str, data: bytes) -> Iterator[Tool]:
    try:
        text = data_text(data)
        root = yaml.compose(text.replace("\t", " ") if path.endswith(".json") else text, yaml.SafeLoader)
    except (yaml.YAMLError, UnicodeError, RecursionError):
        return
    waiting, seen = [(root, "")], set()
    while waiting:
        node, symbol = waiting.pop(0)
        if id(node) in seen:
            continue
        seen.add(id(node))
        fields = _entries(node)
        name, description = fields.get("name"), fields.get("description")
        schema = next((fields[key] for key in _SCHEMA_KEYS[:3] if key in fields), None)
        is_tool = isinstance(schema, yaml.MappingNode) and isinstance(name, yaml.ScalarNode)
        if name and is_tool and isinstance(description, yaml.ScalarNode):
            properties = _entries(_entries(schema).get("properties"))
            parameters = [_data_parameter(key, value) for key, value in properties.items()]
            text = "" if description.tag.endswith(":null") else description.value
            yield Tool(name.value, text, path, symbol, description, parameters)
        elif isinstance(node, yaml.SequenceNode):
            waiting += [(child, symbol) for child in node.value]
        else:
            waiting += [(child, f"{symbol}.{key}".lstrip(".")) for key, child in fields.items()]


def _data_parameter(name: str, schema: yaml.Node) -> Parameter:
    entries = _entries(schema)
    text = str(entries["description"].value) or "empty" if "description" in entries else ""
    return Parameter(name, text, schema if isinstance(schema, yaml.MappingNode) and entries else None)


def _entries(node: yaml.Node | None) -> dict[str, yaml.Node]:
    return {str(key.value): value for key, value in node.value} if isinstance(node, yaml.MappingNode) else {}
