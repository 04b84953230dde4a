"""`evolve init`: make a workspace."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from evolve.cli import output


def register(app: typer.Typer) -> None:
    app.command("init")(init)


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where the workspace goes.")] = Path(),
    example: Annotated[
        bool, typer.Option("--example", help="Start with the example harness and tasks.")
    ] = False,
    harness: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Your agent's folder, if elsewhere.")
    ] = None,
    tasks: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Your tasks' folder, if you have one.")
    ] = None,
    json: output.JsonFlag = False,
) -> None:
    """Make a workspace, and a harness.toml for an agent that has none."""
    from evolve.errors import InputError
    from evolve.operations.scaffold import copy_example, make_workspace

    if example and (harness or tasks):
        raise InputError("--example brings its own harness and tasks. Leave out --harness and --tasks.")
    written = copy_example(folder) if example else make_workspace(folder, harness, tasks)
    if json:
        output.print_json({"written": written})
        return
    for path in written:
        output.say(f"Wrote {path}")
    output.say("\nNext:", "bold")
    if folder.resolve() != Path.cwd():
        output.say(f"  cd {shlex.quote(str(folder))}")
    if not example:
        output.say("  Read harness.toml, and correct what does not fit your agent.")
        output.say("  evolve tasks import FILE.csv   make tasks from a table, or add Harbor tasks")
    output.say("  evolve doctor                  check the model, the sandbox and the tasks")
    output.say("  evolve run                     diagnose, mutate, gate and promote")
