"""The peers' own virtual environment, and orders to the worker in it."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
_LOCK = Path(__file__).with_name("requirements.lock")


@cache
def peers_python() -> Path:
    folder = Path(sys.prefix if sys.prefix != sys.base_prefix else ROOT / ".venv", "peers")
    python, installed = folder / "bin" / "python", folder / _LOCK.name
    if not (installed.exists() and installed.read_text() == _LOCK.read_text()):
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, folder], check=True)
        subprocess.run([*uv, "pip", "sync", "--compile-bytecode", "--python", python, _LOCK], check=True)
        installed.write_text(_LOCK.read_text())
    return python


def order_work(
    order: Mapping[str, object], services: Mapping[str, Callable[..., object]] | None = None
) -> Iterator[dict[str, Any]]:
    """The worker's results. It gets none of this process's variables, and so no provider's key."""
    command = [str(peers_python()), "-m", "benchmarks.peers.worker", json.dumps(order)]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, cwd=ROOT, env={"PYTHONHASHSEED": "0"}, stdin=pipe, stdout=pipe, text=True
    ) as worker:
        assert worker.stdin and worker.stdout
        try:
            for message in map(json.loads, worker.stdout):
                if services and "call" in message:
                    answer = services[message["call"]](*message["arguments"])
                    print(json.dumps(answer), file=worker.stdin, flush=True)
                else:
                    yield message
        except BaseException:
            worker.kill()
            raise
    if worker.returncode:
        raise RuntimeError(f"The worker for {order['peer']} failed; its error is above.")
