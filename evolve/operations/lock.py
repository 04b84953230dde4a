"""One writer at a time. The kernel holds the lock, so it goes when its holder dies."""

import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from evolve.errors import BusyError
from evolve.settings import Workspace


@contextmanager
def hold_workspace(workspace: Workspace, command: str) -> Iterator[None]:
    workspace.state_dir.mkdir(parents=True, exist_ok=True)
    with (workspace.state_dir / "writer.lock").open("a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise BusyError(
                f"This workspace is held by {lock.read() or 'another evolve command'}. "
                "Wait for it or stop it. Reading commands and `evolve rollback` work meanwhile."
            ) from None
        lock.truncate(0)
        since = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
        lock.write(f"`evolve {command}` (process {os.getpid()} on {socket.gethostname()}, since {since})")
        lock.flush()
        yield
