"""One side of a change: a harness's files, parsed by kind."""

import ast
import configparser
import json
import tomllib
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import yaml

from evolve.harness import MANIFEST, Harness, Manifest, Target
from evolve.safety.module import Module

PYTHON = (".py", ".pyw")
DATA = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg")
PROSE = (".md", ".markdown", ".mdx", ".txt", ".text", ".rst", ".j2", ".jinja", ".jinja2", ".prompt", ".tmpl")
_MOST_ENTRIES = 200_000  # YAML's aliases can describe billions in a few lines


class Side:
    def __init__(self, harness: Harness, manifest: Manifest) -> None:
        self.harness = harness
        self.manifest = manifest
        self.protected = [Target.parse(entry) for entry in manifest.safety.protected]
        self.modules: dict[str, Module] = {}
        self.data: dict[str, dict[tuple[str, ...], Any]] = {}
        """Each settings file's values, by their path of keys. A list is a value, and so is each item."""
        self.unparsed: dict[str, str] = {}
        for path, content in harness.files.items():
            try:
                if path.endswith(PYTHON):
                    self.modules[path] = _parse_python(path, content)
                elif path.endswith(DATA) and path != MANIFEST:
                    self.data[path] = _flatten(_parse_data(path, harness.text(path)))
            except (SyntaxError, ValueError, yaml.YAMLError, configparser.Error, RecursionError) as error:
                self.unparsed[path] = str(error).partition("\n")[0]

    def is_prose(self, path: str) -> bool:
        file = PurePosixPath(path)
        if file.suffix:
            return file.suffix.lower() in PROSE
        is_script = path in self.harness.executable or self.harness.files.get(path, b"").startswith(b"#!")
        return not is_script and (
            file.name.lower() in ("readme", "license", "notice") or "prompt" in path.lower()
        )

    @cached_property
    def local_names(self) -> set[str]:
        """What the harness's own files and folders can be imported as."""
        paths = [PurePosixPath(path) for path in self.harness.files if path.endswith(PYTHON)]
        return {part for path in paths for part in (*path.parent.parts, path.stem)}


def _parse_python(path: str, content: bytes) -> Module:
    with warnings.catch_warnings(action="ignore"):
        return Module(
            path, ast.parse(content)
        )  # from bytes, so that a coding line means what it does to Python


def _parse_data(path: str, text: str) -> object:
    if path.endswith(".json"):
        return json.loads(text)
    if path.endswith(".toml"):
        return tomllib.loads(text)
    if path.endswith((".yaml", ".yml")):
        documents = list(yaml.safe_load_all(text))
        return documents[0] if len(documents) == 1 else documents
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    return {name: dict(section) for name, section in parser.items()}


def _flatten(document: object) -> dict[tuple[str, ...], Any]:
    entries = {}
    for keys, value in _entries((), document):
        entries[keys] = value
        if len(entries) > _MOST_ENTRIES:
            raise ValueError(f"it has more than {_MOST_ENTRIES} values")
    return entries


def _entries(keys: tuple[str, ...], value: object) -> Iterator[tuple[tuple[str, ...], object]]:
    yield keys, value
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield from _entries((*keys, str(key)), item)
