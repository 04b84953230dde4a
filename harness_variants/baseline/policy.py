"""What the agent may do at each tier. It guards against mistakes; the sandbox is the real wall."""

import re
from pathlib import Path

from config import TIER

TIERS = ("read-only", "sandbox-edit", "full")
TOOL_TIERS = {"read": "read-only", "search": "read-only", "write": "sandbox-edit", "run": "sandbox-edit"}
FULL_TIER_COMMANDS = re.compile(r"\b(rm|rmdir|unlink|shred|sudo|chmod|curl|wget|ssh)\b|\s-delete\b")


def check(tool, arguments):
    """Raise PermissionError unless the configured tier allows this call."""
    needed = TOOL_TIERS.get(tool, "full")
    if FULL_TIER_COMMANDS.search(arguments.get("command", "")):
        needed = "full"
    if not Path(arguments.get("path", ".")).resolve().is_relative_to(Path.cwd()):
        needed = "full"
    if TIERS.index(needed) > TIERS.index(TIER):
        raise PermissionError(f"Permission denied: this is not allowed at the {TIER} tier.")
