"""Finding JSON in text, and comparing it with what is expected."""

import json
import re
from collections.abc import Iterator

_MOST_STARTS = 200


def values_in(text: str) -> Iterator[object]:
    """The text as JSON, or else each outermost object and list in it."""
    try:
        yield json.loads(text)
        return
    except (ValueError, RecursionError):
        pass
    position = 0
    for _ in range(_MOST_STARTS):
        if (start := re.compile(r"[{\[]").search(text, position)) is None:
            return
        try:
            value, position = json.JSONDecoder().raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position = start.end()
        else:
            yield value


def mismatch(expected: object, found: object, path: str = "") -> str | None:
    """The first difference. An object may have further keys, and a list must have the same items in order."""
    if isinstance(expected, dict) and isinstance(found, dict):
        if missing := [key for key in expected if key not in found]:
            return f"`{path}.{missing[0]}` is missing".replace("`.", "`")
        parts = [(value, found[key], f"{path}.{key}") for key, value in expected.items()]
    elif isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        parts = [(value, found[index], f"{path}[{index}]") for index, value in enumerate(expected)]
    elif expected == found and isinstance(expected, bool) == isinstance(found, bool):
        return None
    else:
        where = f"`{path.removeprefix('.')}`" if path else "it"
        return f"{where} is {json.dumps(found)[:100]}, not {json.dumps(expected)[:100]}"
    return next(filter(None, (mismatch(*part) for part in parts)), None)
