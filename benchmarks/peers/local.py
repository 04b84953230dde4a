"""The optimisers on a real workspace, with its model as agent and proposer. Run it again to carry on."""

import argparse
import itertools
import json
import logging
import shutil
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.peers.arena import Seen
from benchmarks.peers.environment import ROOT, order_work
from benchmarks.peers.with_evolve import harness_of, texts
from benchmarks.scripted_workspace import print_table
from evolve.errors import InputError
from evolve.evaluation import Evaluator, open_evaluator
from evolve.evolution import run_workspace
from evolve.evolution.workspace import Options
from evolve.files import load_state, save_state
from evolve.gate import estimate_gain
from evolve.gateway import Budget
from evolve.harness import Harness, load_harness
from evolve.settings import Workspace
from evolve.settings.search import SearchSettings
from evolve.tasks import load_tasks

PEERS = {"gepa": "gepa", "harness-evolve": "harness_evolve"}
_UNLIMITED = 10**9
_REPLY_TOKENS = 1024


def _copy(source: Workspace, folder: Path, rollouts: int) -> Workspace:
    """A workspace for one optimiser alone, with evolve's default search and no audit."""
    if not (folder / "evolve.toml").exists():
        for part in (source.harness_dir, source.tasks_dir):
            shutil.copytree(part, folder / part.relative_to(source.root), dirs_exist_ok=True)
        shutil.copy(source.root / "evolve.toml", folder)
    search = SearchSettings(audit_trials=0).model_dump() | {"dev_trials": 1}
    return Workspace.open(folder).overriding(budget={"max_rollouts": rollouts}, search=search)


@contextmanager
def _opened(workspace: Workspace) -> Iterator[Evaluator]:
    with open_evaluator(workspace, Budget(workspace.settings.budget)) as evaluator:
        if spent := evaluator.spent("benchmark"):
            evaluator.budget.restore(spent)
        evaluator.run_key = "benchmark"
        yield evaluator


def _run_evolve(workspace: Workspace) -> dict[str, Any]:
    """A gain that waits for review counts as approved."""
    summary = run_workspace(workspace, Options())
    gains = [trial.candidate for trial in summary.trials if trial.outcome in ("promoted", "awaiting_review")]
    winner = summary.harnesses[gains[-1]] if gains else load_harness(workspace.harness_dir)
    return {"files": texts(winner)} | asdict(summary.spent)


class _Services:
    """A peer's rollouts and questions are named by their number, so a second run replays the first."""

    def __init__(self, workspace: Workspace, evaluator: Evaluator) -> None:
        self.tasks = {task.name: task for task in load_tasks(workspace.tasks_dir) if task.split != "audit"}
        self.files = texts(load_harness(workspace.harness_dir))
        self._evaluator = evaluator
        self._answers = workspace.state_dir / "answers"
        self._rollouts, self._questions = itertools.count(), itertools.count()

    def run(self, files: dict[str, str], name: str) -> Seen:
        task, draw = self.tasks[name], f"peer/{next(self._rollouts)}"
        rollout = self._evaluator.submit(harness_of(self.files | files), task, draw=draw).result()
        steps = [
            {"name": call.name, "input": call.arguments, "output": call.result.text if call.result else ""}
            for call in self._evaluator.trace(rollout).calls
        ]
        score, tokens = rollout.reward or 0.0, rollout.tokens
        return Seen(
            task=name,
            instruction=task.instruction,
            score=score,
            tokens=tokens,
            answer=rollout.answer,
            error=rollout.error,
            steps=steps,
        )

    def ask(self, system: str, prompt: str) -> str:
        number = next(self._questions)
        path = self._answers / f"{number}.json"
        if (state := load_state(path)) is None:
            save_state(path, state := {"text": self._complete(system, prompt, number)})
        return str(state["text"])

    def _complete(self, system: str, prompt: str, seed: int) -> str:
        said = [
            {"role": role, "content": text} for role, text in (("system", system), ("user", prompt)) if text
        ]
        body = json.dumps({"model": "proposer", "messages": said, "max_tokens": _REPLY_TOKENS}).encode()
        with self._evaluator.gateway.session("proposer", seed=seed) as session:
            headers = {"Authorization": f"Bearer {session.key}", "Content-Type": "application/json"}
            request = urllib.request.Request(f"{session.url}/v1/chat/completions", body, headers)
            try:
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                    return json.load(response)["choices"][0]["message"]["content"] or ""
            except urllib.error.HTTPError as error:
                session.raise_if_stopped()
                logging.warning("The proposer refused a peer's question: %s", error.read().decode()[:300])
                return ""


def _run_peer(workspace: Workspace, peer: str, rollouts: int) -> dict[str, Any]:
    with _opened(workspace) as evaluator:
        services = _Services(workspace, evaluator)
        tasks = services.tasks.values()
        arena = {
            "seed": 0,
            "budget": rollouts,
            "files": {
                p: text for p, text in services.files.items() if p not in ("harness.toml", "README.md")
            },
            "solid": [task.name for task in tasks if task.must_pass],
        } | {split: [task.name for task in tasks if task.split == split] for split in ("dev", "gate")}
        order = {"peer": peer, "options": {}, "arena": arena}
        (result,) = order_work(order, {"run": services.run, "ask": services.ask})
        return {"files": services.files | result["files"]} | asdict(evaluator.budget.spent)


def _score(workspace: Workspace, winner: Harness, trials: int) -> tuple[str, int]:
    start = load_harness(workspace.harness_dir)
    tasks = [task for task in load_tasks(workspace.tasks_dir) if task.split == "audit"]
    with _opened(workspace) as evaluator:
        futures = [
            evaluator.submit_pair(start, winner, task, draw=f"fresh/{trial}")
            for trial in range(trials)
            for task in tasks
        ]
        pairs = [future.result() for future in futures]
    rows = [(a.task, a.reward, b.reward) for a, b in pairs if a.reward is not None and b.reward is not None]
    by_task = [[row for row in rows if row[0] == task.name] for task in tasks]
    broken = sum(all(a == 1 and b == 0 for _, a, b in runs) for runs in by_task if runs)
    gain = estimate_gain(rows)
    return f"{100 * gain.gain:+.1f} ({100 * gain.low:+.1f} to {100 * gain.high:+.1f})", broken


def compare_on(source: Workspace, folder: Path, rollouts: int, trials: int) -> Iterator[list[object]]:
    for name in ("evolve", *PEERS):
        path = folder / f"{name}.json"
        if (result := load_state(path)) is None:
            logging.info("Running %s, at %s.", name, time.strftime("%X"))
            if name in PEERS:
                result = _run_peer(_copy(source, folder / name, _UNLIMITED), PEERS[name], rollouts)
            else:
                result = _run_evolve(_copy(source, folder / name, rollouts))
            save_state(path, result := result | {"budget": rollouts})
        if result["budget"] != rollouts:
            raise InputError(f"{path} was measured with {result['budget']} rollouts. Name another --folder.")
        score = _score(_copy(source, folder / "scoring", _UNLIMITED), harness_of(result["files"]), trials)
        yield [name, *score, *(round(result[key]) for key in ("rollouts", "live_calls", "tokens", "minutes"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspace", type=Path, default=ROOT, help="default: the example")
    parser.add_argument("--folder", type=Path, default=ROOT / "mlruns" / "comparison", help="for its state")
    parser.add_argument("--rollouts", type=int, default=500, help="for each optimiser")
    parser.add_argument("--trials", type=int, default=3, help="pairs on each audit task, to score a winner")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    rows = compare_on(
        Workspace.open(options.workspace), options.folder.absolute(), options.rollouts, options.trials
    )
    heading = [
        "optimiser",
        "gain, points (95%)",
        "tasks broken",
        "rollouts",
        "live calls",
        "tokens",
        "minutes",
    ]
    print_table(heading, list(rows))


if __name__ == "__main__":
    main()
