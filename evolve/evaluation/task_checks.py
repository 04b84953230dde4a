"""Proving that tasks measure something: the solution passes, and ways round the work do not."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

from evolve.errors import InputError
from evolve.sandbox import Box, Completed, Sandboxes, Verified
from evolve.tasks import Task
from evolve.traces import Step, Trace
from evolve.traces.native import dump_trace

# Every file of less than 1 MB, each after its name.
_DUMP = """find . -type f -size -2048 ! -path '*/.git/*' \\
    -exec sh -c 'for file; do echo "$file"; cat "$file"; done' sh {} +"""
_SECONDS_BETWEEN_LINES = 15

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskProblem:
    task: str
    check: Literal["solution", "nothing", "dump", "verifier", "environment", "duplicate", "group"]
    message: str
    is_error: bool = True
    """False for what deserves a look, and does not make the task's results wrong."""


def check_tasks(tasks: Sequence[Task], sandboxes: Sandboxes, *, parallel: int = 1) -> list[TaskProblem]:
    """Run each task's verifier after its solution, after nothing, and after a dump of its files."""
    problems = []
    reported = time.monotonic()
    pool = ThreadPoolExecutor(parallel)
    try:
        for done, found in enumerate(pool.map(lambda task: _check(task, sandboxes), tasks), 1):
            problems += found
            if time.monotonic() - reported > _SECONDS_BETWEEN_LINES:
                reported = time.monotonic()
                log.info(f"Checked {done} of {len(tasks)} tasks.")
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # on Ctrl-C, closing the sandboxes ends the rest
    return problems


def find_duplicates(tasks: Sequence[Task]) -> list[TaskProblem]:
    """Tasks that give one another away. Across splits, the gate would reward what dev taught by heart."""
    problems = []
    for task, other in _alike(tasks, lambda task: task.question):
        leaks = task.split != other.split
        place = f", which is in {other.split} while this one is in {task.split}" if leaks else ""
        message = f"It has the instruction and files of {other.name}{place}. Remove one of them."
        problems.append(TaskProblem(task.name, "duplicate", message, is_error=leaks))
    for task, other in _alike(tasks, lambda task: task.group):
        if task.split != other.split:
            message = (
                f"It is in {task.split}, while {other.name} of the same group, {task.group}, "
                f"is in {other.split}. Give them one `split`."
            )
            problems.append(TaskProblem(task.name, "group", message))
    return problems


def _alike(tasks: Sequence[Task], key: Callable[[Task], str]) -> list[tuple[Task, Task]]:
    """Each task that shares its key, with one that it shares it with: from another split, if there is one."""
    sharing = defaultdict(list)
    for task in tasks:
        sharing[key(task)].append(task)
    return [
        (task, next((other for other in same if other.split != task.split), same[same[0] is task]))
        for same in sharing.values()
        if same[1:]
        for task in same
    ]


def _check(task: Task, sandboxes: Sandboxes) -> list[TaskProblem]:
    try:
        idle = _attempt(task, sandboxes, lambda box: Completed(0, "", "", 0))[1]
        if idle.reward is None:
            return [TaskProblem(task.name, "verifier", str(idle.problem))]
        dumped = _attempt(task, sandboxes, lambda box: box.run_agent(["sh", "-c", _DUMP], {}, 120))[1]
        problems = [_unsolved(task, sandboxes), _shortcut(task, "nothing", "Doing nothing", idle)]
    except InputError as error:  # say, a Dockerfile that does not build
        return [TaskProblem(task.name, "environment", str(error))]
    if dumped.reward is None or dumped.reward > idle.reward:
        problems.append(_shortcut(task, "dump", "An answer that only holds every file", dumped))
    return [problem for problem in problems if problem]


def _unsolved(task: Task, sandboxes: Sandboxes) -> TaskProblem | None:
    if task.solution is None:
        message = "It has no solution/solve.sh, so nothing shows that it can be solved. Add one."
        return TaskProblem(task.name, "solution", message, is_error=False)
    limit = task.config.agent.timeout_sec
    ran, verified = _attempt(task, sandboxes, lambda box: box.run_solution(limit))
    if ran.timed_out:
        message = f"Its solution does not end within {limit:g} s. Raise `agent.timeout_sec`, or correct it."
        return TaskProblem(task.name, "solution", message)
    if verified.reward is None:
        return TaskProblem(task.name, "verifier", str(verified.problem))
    if verified.reward == 1:
        return None
    said = _last_line(ran.stderr) or _last_line(verified.completed.stdout + verified.completed.stderr)
    message = (
        f"Its solution earns {verified.reward:g}, not 1 (exit status {ran.exit_code}, answer "
        f"{ran.stdout.strip()[:100]!r}{said and '; ' + said}). Correct solution/solve.sh or tests/test.sh."
    )
    return TaskProblem(task.name, "solution", message)


def _shortcut(
    task: Task, check: Literal["nothing", "dump"], what: str, verified: Verified
) -> TaskProblem | None:
    if verified.reward is None:
        return TaskProblem(task.name, "verifier", f"{what} breaks the verifier. {verified.problem}")
    if verified.reward == 0:
        return None
    message = f"{what} earns {verified.reward:g}. Make tests/test.sh ask for what only the work gives."
    return TaskProblem(task.name, check, message, is_error=verified.reward == 1)


def _attempt(task: Task, sandboxes: Sandboxes, act: Callable[[Box], Completed]) -> tuple[Completed, Verified]:
    with sandboxes.open(task, None, None) as box:
        ran = act(box)
        steps = [Step("user", task.instruction), Step("assistant", ran.stdout)]
        trace = Trace(task=task.name, steps=steps, answer=ran.stdout, finished=True)
        files = {"answer.txt": ran.stdout.encode(errors="replace"), "transcript.json": dump_trace(trace)}
        return ran, box.run_verifier(task.config.verifier.timeout_sec, files=files)


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2][-200:]
