"""New or changed dependencies."""

import re
import sys
from collections.abc import Iterator
from pathlib import PurePosixPath

from evolve.harness import changed_files
from evolve.safety.module import short
from evolve.safety.side import Side

_LISTS = re.compile(
    r".*(requirements|constraints).*\.(txt|in)|.*\.lock|package(-lock)?\.json|environment\.ya?ml|setup\.(py|cfg)"
)
_PROJECT_KEYS = re.compile(r"dependenc|requires|sources|index|build-backend")


def is_dependency_list(side: Side, path: str) -> bool:
    named = path == side.manifest.requirements and not path.endswith(".toml")
    return named or bool(_LISTS.fullmatch(PurePosixPath(path).name)) or path.startswith("requirements/")


def reasons(before: Side, after: Side) -> Iterator[str]:
    for path in changed_files(before.harness, after.harness):
        if added := sorted(_entries(after, path) - _entries(before, path)):
            yield f"{path} adds or changes a dependency: `{short(', '.join(added))}`."
    known = {name for _, name in _imports(before)} | after.local_names | sys.stdlib_module_names
    for path, name in _imports(after):
        if name not in known:
            yield f"{path} imports `{name}`, which the harness did not depend on."


def _entries(side: Side, path: str) -> set[str]:
    if path not in side.harness.files:
        return set()
    if path.endswith("pyproject.toml"):
        values = side.data.get(path, {}).items()
        leaves = [(keys, value) for keys, value in values if not isinstance(value, dict | list)]
        return {
            str(value) if keys[-1].isdecimal() else f"{keys[-1]} {value}"
            for keys, value in leaves
            if _PROJECT_KEYS.search(" ".join(keys))
        }
    if not is_dependency_list(side, path):
        return set()
    return {re.sub(r"(^|\s)#.*", "", line).strip() for line in side.harness.text(path).splitlines()} - {""}


def _imports(side: Side) -> list[tuple[str, str]]:
    return [
        (path, name.partition(".")[0]) for path, module in side.modules.items() for name in module.imports
    ]
