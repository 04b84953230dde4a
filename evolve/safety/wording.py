"""Whether a tool differs only in what it says, and in what more it turns down."""

import ast

from evolve.safety.module import Function, code

_ASKS_ONLY = {
    "len",
    "isinstance",
    "int",
    "float",
    "str",
    "strip",
    "lower",
    "isdigit",
    "fromisoformat",
    "fullmatch",
}


def does_no_more(old: Function, new: Function) -> bool:
    was, now = _wordless(old), _wordless(new)
    known = set(map(code, was.body))
    now.body = [s for s in now.body if code(s) in known or not _only_turns_down(s)]
    return ast.dump(was) == ast.dump(now)


def _wordless(function: Function) -> Function:
    """A copy whose messages are blank, where they show nothing but the tool's own arguments."""
    copy = ast.parse(ast.unparse(function)).body[0]
    assert isinstance(copy, Function)
    copy.body = copy.body[bool(ast.get_docstring(copy)) :]
    given = {argument.arg for argument in copy.args.args}
    for node in ast.walk(copy):
        if isinstance(node, ast.Return) and _is_message(node.value, given):
            node.value = ast.Constant("")
    return copy


def _is_message(node: ast.expr | None, given: set[str]) -> bool:
    if isinstance(node, ast.JoinedStr):
        return all(code(part.value) in given for part in node.values if isinstance(part, ast.FormattedValue))
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _only_turns_down(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(test=asked, body=body, orelse=[]):
            pass
        case ast.Try(
            body=[ast.Expr(value=asked)], handlers=[ast.ExceptHandler(body=body)], orelse=[], finalbody=[]
        ):
            pass
        case _:
            return False
    parts = list(ast.walk(asked))
    called = {code(part.func).rpartition(".")[2] for part in parts if isinstance(part, ast.Call)}
    binds = any(isinstance(part, ast.NamedExpr) for part in parts)
    return list(map(code, body)) == ["return ''"] and called <= _ASKS_ONLY and not binds
