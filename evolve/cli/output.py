"""Printing. Results go to standard output; progress, warnings and errors to standard error."""

import json
import logging
import re
import sys
from functools import cache
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.console import Console

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document on standard output.")]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out the characters with which somebody's text could steer a terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


@cache
def console(*, stderr: bool = False) -> "Console":
    """A console with markup off, so that users' text stays text. Style with `rich.text.Text`."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(text: str = "", style: str | None = None) -> None:
    console().print(printable(text), style=style, soft_wrap=True)


def note(text: str, style: str | None = None) -> None:
    console(stderr=True).print(printable(text), style=style, soft_wrap=True)


def error(text: str) -> None:
    note(f"error: {text}", "red")


def print_json(document: object) -> None:
    sys.stdout.write(json.dumps(document, indent=2, default=str, allow_nan=False) + "\n")


class LogHandler(logging.Handler):
    """Shows what the engine logs: `info` for progress, `warning` for what a person should know."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            note(f"warning: {record.getMessage()}", "yellow")
        else:
            note(record.getMessage())
