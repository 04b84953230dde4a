"""The change between two harnesses in git's own format: modes, empty and binary files included."""

import difflib
import hashlib
import os
import re
import string
import zlib
from base64 import b85encode

from evolve.harness import Harness, changed_files

_LENGTHS = string.ascii_uppercase + string.ascii_lowercase  # git's letter for a line of 1 to 52 bytes


def git_patch(before: Harness, after: Harness, prefix: str = "") -> bytes:
    """`prefix` is the harness's folder within the repository, ending in a slash."""
    return b"".join(_file_patch(before, after, path, prefix) for path in changed_files(before, after))


def _file_patch(before: Harness, after: Harness, path: str, prefix: str) -> bytes:
    old, new = before.files.get(path), after.files.get(path)
    old_mode, new_mode = (b"100755" if path in side.executable else b"100644" for side in (before, after))
    a, b = _quote(f"a/{prefix}{path}"), _quote(f"b/{prefix}{path}")
    header = b"diff --git %s %s\n" % (a, b)
    if old is None:
        header, a = header + b"new file mode %s\n" % new_mode, b"/dev/null"
    elif new is None:
        header, b = header + b"deleted file mode %s\n" % old_mode, b"/dev/null"
    elif old_mode != new_mode:
        header += b"old mode %s\nnew mode %s\n" % (old_mode, new_mode)
    if old == new:
        return header
    header += b"index %s..%s\n" % (_blob_id(old), _blob_id(new))
    old, new = old or b"", new or b""
    if b"\0" in old or b"\0" in new:
        return header + b"GIT binary patch\n" + _literal(new) + _literal(old)
    lines = difflib.diff_bytes(difflib.unified_diff, _lines(old), _lines(new), a, b)
    return header + b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines
    )


def _quote(name: str) -> bytes:
    plain = os.fsencode(name)
    escaped = re.sub(rb'[^ -~]|["\\]', lambda found: b"\\%03o" % found[0][0], plain)
    return plain if escaped == plain and b" " not in plain else b'"%s"' % escaped


def _blob_id(data: bytes | None) -> bytes:
    if data is None:
        return b"0" * 40
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest().encode()


def _literal(data: bytes) -> bytes:
    packed = zlib.compress(data)
    pieces = (packed[start : start + 52] for start in range(0, len(packed), 52))
    lines = (_LENGTHS[len(piece) - 1].encode() + b85encode(piece, pad=True) + b"\n" for piece in pieces)
    return b"literal %d\n%s\n" % (len(data), b"".join(lines))


def _lines(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", data)
