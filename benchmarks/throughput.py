"""Rollouts a second as more run at once, against a scripted provider that takes 1 s a call."""

import argparse
import time

from benchmarks.scripted_workspace import opened, print_table, run_many, scripted_workspace
from tests.support.provider import Conversation, Reply
from tests.support.workspaces import shell_model


def measure(parallel: int, waves: int, calls: int, latency: float) -> float:
    def reply(conversation: Conversation) -> Reply:
        time.sleep(latency)
        if conversation.turn < calls - 1:
            return Reply(calls=[("bash", {"command": "cat value.txt"})])
        return shell_model(conversation)

    with (
        scripted_workspace(reply, rollouts={"parallel": parallel}) as workspace,
        opened(workspace) as (evaluator, harness, tasks),
    ):
        agent = harness.text("agent.py").replace("MAX_STEPS = 4", f"MAX_STEPS = {calls}")
        harness = harness.with_files({"agent.py": agent})
        evaluator.import_problem(harness, tasks[0])  # what is prepared once is not part of the rate
        started = time.perf_counter()
        rollouts = run_many(evaluator, harness, tasks, parallel * waves)
        seconds = time.perf_counter() - started
    if any(rollout.reward != 1 for rollout in rollouts):
        raise SystemExit("A rollout failed, so the rate would mean nothing.")
    return len(rollouts) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--up-to", type=int, default=32, help="rollouts at once")
    parser.add_argument("--waves", type=int, default=5, help="rollouts for each place")
    parser.add_argument("--calls", type=int, default=6, help="model calls in a rollout, 2 or more")
    parser.add_argument("--latency", type=float, default=1.0, help="seconds a call")
    options = parser.parse_args()
    widths = [2**power for power in range(options.up_to.bit_length())]
    rates = [measure(width, options.waves, options.calls, options.latency) for width in widths]
    rows = [
        (width, options.calls, f"{rate:.2f}", f"{rate / (width * rates[0]):.0%}")
        for width, rate in zip(widths, rates, strict=True)
    ]
    print_table(("at once", "calls a rollout", "rollouts a second", "of linear"), rows)


if __name__ == "__main__":
    main()
