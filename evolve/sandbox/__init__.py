"""The isolation seam: a harness and its verifier run here, on Docker or bubblewrap."""

from evolve.sandbox.box import Box
from evolve.sandbox.results import Check, Completed, RequirementsError, SandboxError, Verified
from evolve.sandbox.sandboxes import Sandboxes, remove_unused
from evolve.sandbox.service import Service

__all__ = [
    "Box",
    "Check",
    "Completed",
    "RequirementsError",
    "SandboxError",
    "Sandboxes",
    "Service",
    "Verified",
    "remove_unused",
]
