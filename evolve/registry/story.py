"""All that is known of one version."""

from dataclasses import asdict, dataclass
from typing import Any

from evolve.registry.records import Event, Evidence
from evolve.registry.state import State


@dataclass(frozen=True)
class Story:
    version: int
    hash: str
    standing: str
    lineage: list[int]
    """From its base down to the version itself."""
    evidence: Evidence
    events: list[Event]
    diff: str
    """From its parent, worked out from the stored files."""
    link: str

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def standing(state: State, version: int) -> str:
    """Where a version stands now, in a word or two."""
    if version == state.champion.version:
        return "champion"
    if version in state.pending:
        return "awaiting review"
    if refusal := state.refusals.get(state.hashes.get(version, "")):
        return "rolled back" if refusal.kind == "rollback" else "rejected"
    return "earlier champion" if version in state.champions else "never promoted"


def parents(state: State) -> dict[int, int | None]:
    """For each version in the log, the champion that it first replaced, or else was last put against."""
    found: dict[int, int | None] = {}
    champions = set()
    for event in state.events:
        if event.kind in ("base", "promotion", "review") and event.version not in champions:
            found[event.version] = None if event.kind == "base" else event.previous
            if event.kind != "review":
                champions.add(event.version)
    return found


def lineage(state: State, version: int, parent: int | None) -> list[int]:
    """`parent` stands in where the log does not know the version."""
    known = {version: parent, **parents(state)}
    line = [version]
    while (above := known.get(line[-1])) is not None and above not in line:
        line.append(above)
    return line[::-1]


def events_of(state: State, version: int) -> list[Event]:
    return [
        event
        for event in state.events
        if event.version == version or (event.kind == "rollback" and event.previous == version)
    ]
