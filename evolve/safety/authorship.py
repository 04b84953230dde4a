"""Python that a model wrote. Words that it wrote inside a Python file are not code."""

import ast
import re
from collections.abc import Collection, Iterator

from evolve.harness import Target
from evolve.safety.module import code, words
from evolve.safety.side import PYTHON, Side

_HOLDS_WORDS = re.compile(r"\b(?:prompts?|descriptions?|instructions?|system|hints?|content|help|doc)\b")


def reasons(before: Side, after: Side, model_wrote: Collection[str]) -> Iterator[str]:
    for path in sorted(model_wrote):
        if path.endswith(PYTHON) and _skeleton(before, path) != _skeleton(after, path):
            yield f"{path} holds Python that a model wrote."


def _skeleton(side: Side, path: str) -> object:
    if path not in side.modules:
        return side.harness.files.get(path)
    knobs = [Target.parse(knob.target) for knob in side.manifest.knobs.values()]
    names = {target.symbol for target in knobs if target.covers(path)}
    return ast.dump(_Wordless(names).visit(ast.parse(code(side.modules[path].tree))))


def _is_text(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


class _Wordless(ast.NodeTransformer):
    def __init__(self, knobs: Collection[str | None]) -> None:
        self._knobs = knobs

    def visit_Dict(self, node: ast.Dict) -> ast.AST:
        entries = zip(node.keys, node.values, strict=True)
        kept = [
            (k, v) for k, v in entries if not (_is_text(v) and _HOLDS_WORDS.search(words(code(k or v))) and k)
        ]
        node.keys, node.values = [key for key, _ in kept], [value for _, value in kept]
        return self.generic_visit(node)

    def visit_keyword(self, node: ast.keyword) -> ast.AST | None:
        return (
            None
            if _is_text(node.value) and _HOLDS_WORDS.search(words(node.arg or ""))
            else self.generic_visit(node)
        )

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        return self._blank(node, code(node.targets[0]))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return self._blank(node, code(node.target))

    def _blank(self, node: ast.Assign | ast.AnnAssign, name: str) -> ast.AST:
        if isinstance(node.value, ast.Constant) and name in self._knobs:
            node.value.value = 0
        elif _HOLDS_WORDS.search(words(name)):
            if isinstance(node.value, ast.JoinedStr):
                node.value.values = [part for part in node.value.values if not _is_text(part)]
            elif _is_text(node.value):
                node.value = ast.Constant("")
        return self.generic_visit(node)
