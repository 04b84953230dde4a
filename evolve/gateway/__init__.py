"""The model seam: every call of a harness is recorded, replayed, budgeted or broken on purpose here."""

from evolve.gateway.budget import Budget, Spend
from evolve.gateway.call import Call
from evolve.gateway.fork import Fork
from evolve.gateway.gateway import Gateway
from evolve.gateway.models import ResolvedModel, resolve_model
from evolve.gateway.outage import Outage
from evolve.gateway.recording import Recording
from evolve.gateway.session import Session

__all__ = [
    "Budget",
    "Call",
    "Fork",
    "Gateway",
    "Outage",
    "Recording",
    "ResolvedModel",
    "Session",
    "Spend",
    "resolve_model",
]
