"""What `harness.toml` lets a codemod edit."""

from collections.abc import Iterable

from evolve.harness import Harness, Target


def is_editable(harness: Harness, path: str, symbol: str = "") -> bool:
    """Whether any component holds this code. With no `[components]`, everything does."""
    entries = [entry for group in harness.manifest.components.values() for entry in group]
    return not entries or _covered(entries, path, symbol)


def is_protected(harness: Harness, path: str, symbol: str = "") -> bool:
    return _covered(harness.manifest.safety.protected, path, symbol)


def _covered(entries: Iterable[str], path: str, symbol: str) -> bool:
    return any(
        target.covers(path) and (target.symbol is None or f".{target.symbol}." in f".{symbol}.")
        for target in map(Target.parse, entries)
    )
