"""Rollouts as a table, for the commands that show some."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from evolve.cli import output

if TYPE_CHECKING:
    from evolve.evaluation import Rollout


def show_rollouts(rollouts: "Iterable[Rollout]") -> None:
    from rich.table import Column, Table

    numbers = [Column(name, justify="right") for name in ("reward", "calls", "seconds")]
    table = Table(Column("id", no_wrap=True), Column("task", overflow="fold"), *numbers, "cause")
    table.box, table.pad_edge = None, False
    for rollout in rollouts:
        notes = [] if rollout.cause == "none" else [str(rollout.cause)]
        notes += [f"violation: {violation}" for violation in rollout.violations]
        table.add_row(
            rollout.id[:10],
            output.printable(rollout.task),
            reward_text(rollout.reward),
            str(rollout.live_calls + rollout.replayed_calls),
            f"{rollout.seconds:.1f}",
            output.printable("; ".join(notes)) if rollout.id else "out of budget",
        )
    output.console().print(table)


def reward_text(reward: float | None) -> str:
    return "unscored" if reward is None else f"{reward:.3g}"
