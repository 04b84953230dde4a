"""Handing an evolve command to a scheduler. Each scheduler is one module."""

from evolve.operations.schedules.cron import Cron
from evolve.operations.schedules.environment import check_environment, needed_programs
from evolve.operations.schedules.github import GitHub
from evolve.operations.schedules.job import Installed, Job, Scheduler
from evolve.operations.schedules.launchd import Launchd
from evolve.operations.schedules.systemd import Systemd
from evolve.settings import Workspace

__all__ = ["Installed", "Job", "Scheduler", "check_environment", "needed_programs", "schedulers"]


def schedulers(workspace: Workspace | None, package: str | None = None) -> dict[str, Scheduler]:
    return {"systemd": Systemd(), "launchd": Launchd(), "cron": Cron(), "github": GitHub(workspace, package)}
