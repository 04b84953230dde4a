"""Everything MLflow: versions, the champion, reviews, rollback, and runs that a person can follow."""

from evolve.registry.export import LoadedChampion, export_folder, export_patch, load_champion
from evolve.registry.records import (
    MOVES,
    Adoption,
    Champion,
    ChampionMovedError,
    Decision,
    Event,
    Evidence,
    Notice,
    Pending,
    Wear,
)
from evolve.registry.registry import Registry
from evolve.registry.store import Store
from evolve.registry.traces import fetch_traces, send_traces
from evolve.registry.tracker import Tracker

__all__ = [
    "MOVES",
    "Adoption",
    "Champion",
    "ChampionMovedError",
    "Decision",
    "Event",
    "Evidence",
    "LoadedChampion",
    "Notice",
    "Pending",
    "Registry",
    "Store",
    "Tracker",
    "Wear",
    "export_folder",
    "export_patch",
    "fetch_traces",
    "load_champion",
    "send_traces",
]
