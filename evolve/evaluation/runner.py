"""The seam between deciding which rollouts to run and running one."""

import hashlib
from dataclasses import dataclass
from typing import Any, Protocol

from evolve.evaluation.rollout import Rollout
from evolve.harness import Harness
from evolve.tasks import Task


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    harness: Harness
    task: Task
    draw: str
    prefix: Rollout | None = None
    prefix_recording: bytes = b""

    @property
    def seed(self) -> int:
        """The same for every version, so that both sides of a pair meet the same faults."""
        named = f"{self.task.name}\0{self.draw}".encode(errors="surrogatepass")
        return int.from_bytes(hashlib.sha256(named).digest()[:4]) >> 1

    def rollout(self, **measured: Any) -> Rollout:
        """This job's rollout, with what was measured."""
        return Rollout(
            id=self.id,
            harness=self.harness.hash,
            task=self.task.name,
            task_hash=self.task.hash,
            draw=self.draw,
            prefix=self.prefix.id if self.prefix else None,
            **measured,
        )


@dataclass(frozen=True, slots=True)
class Result:
    rollout: Rollout
    recording: bytes = b""
    """Comes back as `Job.prefix_recording` when the rollout serves as a prefix."""
    trace: bytes = b""
    """As `evolve.traces.native.dump_trace` writes it."""
    outage: bool = False
    """Whether the provider or the sandbox broke, which is likely to break other tasks too."""
    undecided: bool = False
    """Whether the judge or the simulated user broke, which is never the harness's failure."""


class Runner(Protocol):
    """Runs rollouts, from many threads at once."""

    @property
    def conditions(self) -> str:
        """A hash of the model and of the settings that a result depends on."""

    def run(self, job: Job) -> Result:
        """One attempt. Raises BudgetExhaustedError where a limit cut it short."""

    def import_problem(self, harness: Harness, task: Task) -> str | None:
        """What stops the harness before its first model call. Spends nothing."""

    def close(self) -> None:
        """Kill whatever is running."""
