"""Harnesses written out for sandboxes to mount: from memory, so that what runs is what was hashed."""

import shutil
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evolve.harness import Harness

_KEPT = 8


class Checkouts:
    def __init__(self) -> None:
        self._root = Path(tempfile.mkdtemp(prefix="evolve-harnesses-"))
        self._users: Counter[str] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def folder(self, harness: Harness) -> Iterator[Path]:
        path = self._root / harness.hash
        with self._lock:
            if harness.hash not in self._users:
                self._make_room()
                harness.write(path)
            self._users[harness.hash] += 1
        try:
            yield path
        finally:
            with self._lock:
                self._users[harness.hash] -= 1

    def close(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)

    def _make_room(self) -> None:
        idle = [name for name, users in self._users.items() if not users]
        for name in idle[:-_KEPT]:
            del self._users[name]
            shutil.rmtree(self._root / name, ignore_errors=True)
