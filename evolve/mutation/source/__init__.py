"""Finding the parts of a harness in its source, and editing them. None of it runs the harness's code."""

from evolve.mutation.source.access import is_editable, is_protected
from evolve.mutation.source.call_sites import CallSite, find_call_sites, find_clients
from evolve.mutation.source.modules import Module, modules_of

__all__ = [
    "CallSite",
    "Module",
    "find_call_sites",
    "find_clients",
    "is_editable",
    "is_protected",
    "modules_of",
]
