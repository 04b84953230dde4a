"""kill -9 of real commands at seeded points, with a scripted model. A broken promise is an error."""

import argparse
import sys
import tempfile
import time
from random import Random

from benchmarks.scripted_workspace import print_table
from tests.support.crashes import Lab


def kill_runs(lab: Lab, random: Random, count: int) -> tuple[list[str], int]:
    struck: list[str] = []
    twice = 0
    while len(struck) < count:
        points, paid = lab.kill_a_run(random, count - len(struck))
        struck += points
        twice += paid
        print(f"{len(struck)} of {count} points in runs", file=sys.stderr)
    return struck, twice


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random, started = Random(options.seed), time.monotonic()
    promotions, rollbacks = min(options.points // 5, 20), options.points // 10
    with tempfile.TemporaryDirectory(prefix="evolve-crashes-") as scratch, Lab(scratch) as lab:
        struck = {
            "a run, anywhere": kill_runs(lab, random, options.points - promotions - rollbacks),
            "a promotion": (list(lab.kill_promotions(random, promotions)), 0),
            "a rollback": (list(lab.kill_rollbacks(random, rollbacks)), 0),
        }
    rows = [
        [where, len(points), len(set(points)), sum(p.endswith(":call") for p in points), twice]
        for where, (points, twice) in struck.items()
    ]
    print_table(["Killed in", "Points", "Kinds of point", "With a call in flight", "Calls paid twice"], rows)
    print(f"\nNothing was lost, doubled or half promoted ({time.monotonic() - started:.0f} s).")


if __name__ == "__main__":
    main()
