"""Making a workspace. Nothing that exists is ever overwritten."""

import os
import shutil
from pathlib import Path

import tomlkit

import evolve
from evolve.errors import InputError
from evolve.files import read_text
from evolve.harness import MANIFEST
from evolve.settings import SETTINGS, Workspace

_IGNORED = ("/mlruns/", "/harness_variants/champion", "/harness_variants/.champion*")
_SETTINGS = """\
# Commands run in this folder. `evolve doctor` checks what is set here.
{paths}
# With no [model]: Claude when ANTHROPIC_API_KEY is set, else a small local model.
# [model]
# provider = "openai"        # anthropic | openai (any compatible server) | bedrock | vertex | local
# name = "my-model"
# base_url = "http://127.0.0.1:8000/v1"
# api_key_env = ["MY_KEY"]

[budget]                     # hard limits for each run
max_rollouts = 2000
# max_usd = 20.0
# max_minutes = 120
"""
_MANIFEST = """\
name = {name}
# How to run your agent on one task. What it prints is its answer.
command = ["python", "{{harness}}/agent.py", "{{instruction}}"]
"""


def copy_example(folder: Path) -> list[Path]:
    """The example workspace, from the checkout or from the copy that a wheel carries."""
    beside = Path(evolve.__file__).parent.parent
    source = Workspace.open(beside if (beside / SETTINGS).is_file() else beside / "evolve_example")
    parts = [source.settings.harness, source.settings.tasks]
    for name in (SETTINGS, *parts):
        _refuse_existing(folder / name)
    for name in parts:
        shutil.copytree(source.root / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copyfile(source.root / SETTINGS, folder / SETTINGS)
    return [*(folder / name for name in (SETTINGS, *parts)), *_ignore_state(folder)]


def make_workspace(folder: Path, harness: Path | None, tasks: Path | None) -> list[Path]:
    """Settings for the agent in `folder`, and a manifest if it has none. Gives what was written."""
    _refuse_existing(folder / SETTINGS)
    if harness and not harness.is_dir():
        raise InputError(f"`--harness` names {harness}, which is not a folder. Correct the path.")
    harness = harness or _find_harness(folder)
    tasks = tasks or next(
        (folder / name for name in ("tasks", "eval_tasks") if _holds_tasks(folder / name)), None
    )
    tasks = tasks or folder / "eval_tasks"
    written = []
    if not (harness / MANIFEST).exists():
        manifest = _draft_manifest(harness, without=[tasks])
        harness.mkdir(parents=True, exist_ok=True)
        (harness / MANIFEST).write_text(manifest, encoding="utf-8")
        written.append(harness / MANIFEST)
    tasks.mkdir(parents=True, exist_ok=True)
    paths = {key: os.path.relpath(path, folder) for key, path in {"harness": harness, "tasks": tasks}.items()}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / SETTINGS).write_text(_SETTINGS.format(paths=tomlkit.dumps(paths)), encoding="utf-8")
    return [folder / SETTINGS, *written, *_ignore_state(folder)]


def _draft_manifest(harness: Path, without: list[Path]) -> str:
    return _MANIFEST.format(name=tomlkit.string(harness.resolve().name).as_string())


def _find_harness(folder: Path) -> Path:
    if (folder / MANIFEST).is_file():
        return folder
    found = [path.parent for depth in ("*", "*/*") for path in sorted(folder.glob(f"{depth}/{MANIFEST}"))]
    if len(found) > 1:
        raise InputError(
            f"There are several harnesses here ({', '.join(map(str, found))}). Name one with --harness."
        )
    if found:
        return found[0]
    has_code = any(not part.name.startswith(".") and part.name != "eval_tasks" for part in folder.glob("*"))
    return folder if has_code else folder / "harness"


def _holds_tasks(folder: Path) -> bool:
    return any(folder.glob("*/instruction.md"))


def _refuse_existing(path: Path) -> None:
    if path.exists():
        raise InputError(
            f"{path} exists already, and was left as it is. Use another folder, or move it away."
        )
    if file := next((parent for parent in path.parents if parent.is_file()), None):
        raise InputError(f"{file} is a file. Name a folder.")


def _ignore_state(folder: Path) -> list[Path]:
    path = folder / ".gitignore"
    text = read_text(path) if path.exists() else ""
    missing = [line for line in _IGNORED if line not in text.split("\n")]
    if missing:
        with path.open("a", encoding="utf-8") as file:
            file.write(("" if text.endswith("\n") or not text else "\n") + "\n".join(missing) + "\n")
    return [path] if missing else []
