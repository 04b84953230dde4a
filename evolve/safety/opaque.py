"""What cannot be analysed, and so waits."""

import re
from collections.abc import Iterator

from evolve.harness import MANIFEST, Target, changed_files
from evolve.safety.dependencies import is_dependency_list
from evolve.safety.side import Side

_TEMPLATE_CODE = re.compile(r"\{%.*?%\}|\{\{[^}]*__[^}]*\}\}", re.DOTALL)


def reasons(before: Side, after: Side) -> Iterator[str]:
    for path in changed_files(before.harness, after.harness):
        # What a `.gitignore` does shows in the files that come and go.
        if path == MANIFEST or is_dependency_list(before, path) or path.rpartition("/")[2] == ".gitignore":
            continue
        is_understood = any(path in side.modules or path in side.data for side in (before, after))
        if path in after.unparsed:
            yield f"{path} cannot be analysed: {after.unparsed[path]}."
        elif path in after.harness.executable - before.harness.executable and not is_understood:
            yield f"{path} is made executable."
        elif b"\0" in after.harness.files.get(path, b"") and "\0" in after.harness.text(path):
            yield f"{path} is binary, and cannot be analysed."
        elif after.is_prose(path):
            if _template_code(before, path) != _template_code(after, path) and path in after.harness.files:
                yield f"{path} changes a template's logic, which can hide text or run code."
        elif not is_understood and _less_knobs(before, path) != _less_knobs(after, path):
            yield f"{path} is of a kind that cannot be analysed."


def _template_code(side: Side, path: str) -> list[str]:
    return _TEMPLATE_CODE.findall(side.harness.text(path)) if path in side.harness.files else []


def _less_knobs(side: Side, path: str) -> str | None:
    """A file in another language, with each knob that is within its range blanked out."""
    if path not in side.harness.files:
        return None
    text = side.harness.files[path].decode("latin-1")
    for knob in side.manifest.knobs.values():
        target = Target.parse(knob.target)
        found = re.search(rf"\b{re.escape(target.symbol or '')}\b[\"']?\s*:?[=:]\s*(-?\d+(?:\.\d+)?)\b", text)
        if target.covers(path) and found and knob.low <= float(found[1]) <= knob.high:
            text = text[: found.start(1)] + text[found.end(1) :]
    return text
