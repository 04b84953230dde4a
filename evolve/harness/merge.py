"""Three-way merges, which carry a change from the harness it was made on to another."""

import difflib

from evolve.harness.difference import changed_files
from evolve.harness.version import Harness

_Hunk = tuple[int, int, tuple[bytes, ...]]


def merge(base: Harness, changed: Harness, onto: Harness) -> Harness | None:
    """`onto` with the change from `base` to `changed`; None where both touch the same lines."""
    files = dict(onto.files)
    for path in changed_files(base, changed):
        old, ours, theirs = base.files.get(path), changed.files.get(path), onto.files.get(path)
        if theirs in (old, ours):
            merged = ours
        elif (
            old is None
            or ours is None
            or theirs is None
            or (merged := _merge_lines(old, ours, theirs)) is None
        ):
            return None
        if merged is None:
            files.pop(path, None)
        else:
            files[path] = merged
    executable = (onto.executable | (changed.executable - base.executable)) - (
        base.executable - changed.executable
    )
    return Harness(files, executable.intersection(files))


def _merge_lines(old: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    lines = old.splitlines(keepends=True)
    merged: list[bytes] = []
    position = 0
    for start, end, replacement in sorted(_hunks(lines, ours) | _hunks(lines, theirs)):
        if start < position:
            return None
        merged += [*lines[position:start], *replacement]
        position = end
    merged += lines[position:]
    # Two sides that each add to a file with no final newline would otherwise join their lines.
    return b"".join(merged) if all(line.endswith((b"\n", b"\r")) for line in merged[:-1]) else None


def _hunks(lines: list[bytes], changed: bytes) -> set[_Hunk]:
    new = changed.splitlines(keepends=True)
    steps = difflib.SequenceMatcher(None, lines, new, autojunk=False).get_opcodes()
    return {
        (start, end, tuple(new[first:last])) for kind, start, end, first, last in steps if kind != "equal"
    }
