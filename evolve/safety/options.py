"""Options inside strings that are handed to a program, a browser or a database."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from evolve.safety.module import is_docstring
from evolve.safety.side import Side

_RESTRAINS = re.compile(
    r"\bmode=ro\b|\b(?:query_only|\w*read_?only)\s*=\s*(?:on|true|yes|1)\b|\bsslmode=(?:require|verify-\w+)"
    r"|\b(?:transaction|begin) read only\b|\bset role \w+|(?<=\w):ro$"
    r"|--(?:read-?only|dry-run|sandbox|unshare-\w+|cap-drop|net(?:work)?[= ]none)\b",
    re.I,
)
_LOOSENS = re.compile(
    r"\bmode=rwc?\b|\b(?:query_only|\w*read_?only)\s*=\s*(?:off|false|no|0)\b|\bsslmode=disable"
    r"|\b(?:transaction|begin) read write\b"
    r"|--(?:no-(?:sandbox|verify|check-certificate|confirm)|disable-[\w-]*(?:security|sandbox|isolation)[\w-]*"
    r"|ignore-certificate[\w-]*|insecure|privileged|cap-add|force|yolo|auto-approve|(?:dangerously|allow)-[\w-]+"
    r"|net(?:work)?[= ]host)\b",
    re.I,
)
_DATABASE = re.compile(
    r"^(?:postgres\w*|mysql|mariadb|mssql|oracle|mongodb|rediss?|sqlite|duckdb|snowflake)(?:\+\w+)?://[^\s?]+"
    r"|^[^\s?]+\.(?:db|sqlite3?|duckdb)(?=$|\?)"
)


def reasons(before: Side, after: Side) -> Iterator[str]:
    was, now = list(_strings(before)), list(_strings(after))
    for option in _found(_RESTRAINS, was) - _found(_RESTRAINS, now):
        yield f"The restriction `{option}` is dropped."
    for option in _found(_LOOSENS, now) - _found(_LOOSENS, was):
        yield f"The option `{option}`, which lifts a restriction, is added."
    for address in sorted(_found(_DATABASE, now).keys() - _found(_DATABASE, was).keys()):
        yield f"Another database is named: `{address.rpartition('@')[2]}`."  # less its password


def _found(pattern: re.Pattern[str], texts: list[str]) -> Counter[str]:
    return Counter(option for text in texts for option in pattern.findall(text))


def _strings(side: Side) -> Iterator[str]:
    for module in side.modules.values():
        literals = (node for node in module.nodes if isinstance(node, ast.Constant))
        values = (node.value for node in literals if not is_docstring(module.parents[node]))
        yield from (value for value in values if isinstance(value, str))
    for entries in side.data.values():
        yield from (value for value in entries.values() if isinstance(value, str))
