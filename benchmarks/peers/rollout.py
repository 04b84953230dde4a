"""The one rollout function that every optimiser calls. It runs the harness's real code, in process."""

import importlib
import json
import random
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType, ModuleType

from benchmarks.peers.harness.client import APIError, Client
from benchmarks.peers.model import Message, respond
from benchmarks.peers.tasks import Question

Files = Mapping[str, str]
Call = tuple[str, str, Message, int]
"""A request, the response, its message, and the tokens of both."""

_encode = json.JSONEncoder(check_circular=False).encode
_UNANSWERED = (
    "An assistant message with 'tool_calls' must be followed by tool messages "
    "responding to each 'tool_call_id'."
)


def planted_harness() -> dict[str, str]:
    folder = Path(__file__).parent / "harness"
    return {path.name: path.read_text() for path in sorted(folder.iterdir()) if path.is_file()}


@dataclass
class Played:
    chance: random.Random
    prefix: Sequence[Call] = ()
    calls: list[Call] = field(default_factory=list)
    live_calls: int = 0
    live_tokens: int = 0
    messages: list[Message] = field(default_factory=list)
    """The last request's conversation, with its reply."""
    tools: list[Message] = field(default_factory=list)
    answer: str = ""
    error: str | None = None
    passed: bool = False

    @property
    def tokens(self) -> int:
        return sum(call[3] for call in self.calls)

    def post(self, body: Message) -> str:
        """As the gateway does: the prefix's responses until a request differs, and live ones from then on."""
        self.messages, self.tools = list(body["messages"]), body["tools"]
        asked = sum(len(message.get("tool_calls") or ()) for message in self.messages)
        if asked > sum(message["role"] == "tool" for message in self.messages):
            raise APIError(400, _UNANSWERED)
        request, turn = _encode(body), len(self.calls)
        if not self.live_calls and turn < len(self.prefix) and self.prefix[turn][0] == request:
            call = self.prefix[turn]
        else:
            call = (request, *respond(body, len(request), self.chance))
            self.live_calls += 1
            self.live_tokens += call[3]
        self.calls.append(call)
        self.messages.append(call[2])
        return call[1]


def play(files: Files, question: Question, noise: str, prefix: Sequence[Call] = ()) -> Played:
    played = Played(random.Random(noise), prefix)
    solve = _load(tuple(item for item in files.items() if item[0].endswith(".py")))
    try:
        played.answer = solve(Client(played.post), files["system.md"], question.instruction, question.files)
    except APIError as error:
        played.error = str(error)
    played.passed = question.answer in played.answer
    return played


@lru_cache(maxsize=512)
def _load(sources: tuple[tuple[str, str], ...]) -> Callable[..., str]:
    importer = _Importer(dict(sources))
    sys.meta_path.insert(0, importer)
    try:
        solve: Callable[..., str] = importlib.import_module("agent").solve
    finally:
        sys.meta_path.remove(importer)
        for name in importer.loaded:
            sys.modules.pop(name, None)
    return solve


class _Importer:
    """Imports a harness's modules from their text."""

    def __init__(self, sources: Files) -> None:
        self.sources = sources
        self.loaded: dict[str, str] = {}

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for path in (f"{stem}.py", f"{stem}/__init__.py"):
            if path in self.sources:
                self.loaded[name] = path
                return ModuleSpec(name, self, is_package=path != f"{stem}.py")  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path = self.loaded[module.__name__]
        exec(_compiled(self.sources[path], path), module.__dict__)


@lru_cache(maxsize=512)
def _compiled(source: str, path: str) -> CodeType:
    return compile(source, path, "exec")
