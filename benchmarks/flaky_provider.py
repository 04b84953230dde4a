"""Do a provider's faults change any score? The model is scripted; gateway and sandboxes are real."""

import argparse
import random
import time

from benchmarks.scripted_workspace import imperfect_model, opened, print_table, run_many, scripted_workspace
from evolve.evaluation import Rollout, pass_rate
from tests.support.provider import Conversation, Reply

FAULTS = (
    Reply("Rate limit reached", status=429, headers={"Retry-After": "0"}),
    Reply("Overloaded", status=529),
    Reply("Internal server error", status=500),
    Reply(drop="before"),
    Reply("An answer that is cut off", drop="middle"),
)


def measure(count: int, share: float, parallel: int) -> tuple[list[Rollout], list[object]]:
    chance, faults = random.Random(0), []

    def reply(conversation: Conversation) -> Reply:
        faults.append(failing := chance.random() < share)
        return chance.choice(FAULTS) if failing else imperfect_model(conversation)

    started = time.perf_counter()
    with (
        scripted_workspace(reply, rollouts={"parallel": parallel}) as workspace,
        opened(workspace) as (evaluator, harness, tasks),
    ):
        rollouts = run_many(evaluator, harness, tasks, count)
        repeated = evaluator.budget.spent.rollouts - count
    failed, seconds = f"{sum(faults)} of {len(faults)}", f"{time.perf_counter() - started:.0f}"
    return rollouts, [failed, count, repeated, f"{pass_rate(rollouts):.1%}", seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rollouts", type=int, default=500)
    parser.add_argument("--share", type=float, default=0.3, help="of upstream calls that fail")
    parser.add_argument("--parallel", type=int, default=8)
    options = parser.parse_args()
    healthy, first = measure(options.rollouts, 0, options.parallel)
    flaky, second = measure(options.rollouts, options.share, options.parallel)
    same = sum((a.reward, a.answer) == (b.reward, b.answer) for a, b in zip(healthy, flaky, strict=True))
    heading = (
        "upstream calls failed",
        "rollouts",
        "repeated",
        "pass rate",
        "seconds",
        "same score and answer",
    )
    print_table(heading, [[*first, ""], [*second, f"{same} of {options.rollouts}"]])
    raise SystemExit(same != options.rollouts)


if __name__ == "__main__":
    main()
