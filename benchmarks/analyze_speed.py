"""`evolve analyze`, start-up included, against `json.load` on synthetic TRAE runs.

The runs have the shape of real ones: indented, with each reply and result recorded several times.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

WORDS = ("def", "self", "return", "import", "tensor", "config", "batch", "cache", "=", "if", '"name"', "(x)")
ERRORS = (None, None, "Connection error.", "Error code: 400 - No tool output found for function call call_1.")


def listing(rng: random.Random, lines: int) -> str:
    return "\n".join(f"{line:6}\t" + " ".join(rng.choices(WORDS, k=7)) for line in range(1, lines + 1))


def exchange(rng: random.Random, number: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """A reply with one call, and its result."""
    path, key = f"/repo/src/module_{rng.randrange(200)}.py", f"call_{number}"
    edit = {"command": "str_replace", "path": path, "old_str": listing(rng, 4), "new_str": listing(rng, 5)}
    name, arguments = rng.choice(
        [
            ("bash", {"command": f"cd /repo && grep -n {rng.choice(WORDS)} {path} | head -{number + 5}"}),
            ("bash", {"command": f"cd /repo && python -m pytest tests/test_{number}.py -q"}),
            ("str_replace_based_edit_tool", {"command": "view", "path": path}),
            ("str_replace_based_edit_tool", edit),
        ]
    )
    reply = {
        "content": " ".join(rng.choices(WORDS, k=25)),
        "model": "scripted",
        "finish_reason": "tool_use",
        "usage": {"input_tokens": 5000 + 600 * number, "output_tokens": rng.randrange(50, 400)},
        "tool_calls": [{"call_id": key, "name": name, "arguments": arguments, "id": None}],
    }
    failed = rng.random() < 0.1
    output, error = ("", f"{path}: No such file") if failed else (listing(rng, rng.randrange(2, 70)), None)
    return reply, {"call_id": key, "success": not failed, "result": output, "error": error, "id": None}


def synthetic_run(rng: random.Random) -> dict[str, Any]:
    when, error = "2025-01-01T12:00:00.000000", rng.choice(ERRORS)
    sent: list[dict[str, Any]] = [{"role": role, "content": listing(rng, 80)} for role in ("system", "user")]
    steps: list[dict[str, Any]] = []
    interactions = []
    for number in range(rng.randrange(4, 72)):
        reply, result = exchange(rng, number)
        interactions.append(
            {
                "timestamp": when,
                "provider": "openai",
                "input_messages": sent,
                "response": reply,
                "tools_available": ["bash", "str_replace_based_edit_tool", "task_done"],
            }
        )
        sent = [{"role": "user", "content": None, "tool_result": result}]
        parts = {"llm_messages": sent, "llm_response": reply, "tool_calls": reply["tool_calls"]}
        steps.append({"step_number": number + 1, "timestamp": when, **parts, "tool_results": [result]})
    if error:
        steps.append({"step_number": len(steps) + 1, "llm_messages": sent, "error": error})
    return {
        "task": listing(rng, 40),
        "start_time": when,
        "end_time": when,
        "model": "scripted",
        "llm_interactions": interactions,
        "agent_steps": steps,
        "success": error is None,
        "final_result": None if error else "Done.",
    }


def write_runs(folder: Path, megabytes: float) -> list[Path]:
    rng, size = random.Random(0), 0
    files: list[Path] = []
    folder.mkdir()
    while size < megabytes * 1e6:
        files.append(folder / f"run-{len(files)}.json")
        size += files[-1].write_text(json.dumps(synthetic_run(rng), indent=2))
    return files


def time_json_load(files: list[Path]) -> float:
    started = time.perf_counter()
    for file in files:
        with file.open() as stream:
            json.load(stream)
    return time.perf_counter() - started


def time_analyze(folder: Path, runs: int) -> tuple[float, float]:
    """Seconds, and the peak of megabytes resident in all of its processes together."""
    command = [sys.executable, "-m", "evolve", "analyze", "--json", str(folder)]
    with tempfile.TemporaryFile() as printed:
        started, peak = time.perf_counter(), 0
        process = subprocess.Popen(command, stdout=printed)
        while process.poll() is None:
            peak = max(peak, resident(process.pid))
            time.sleep(0.05)
        seconds = time.perf_counter() - started
        printed.seek(0)
        if process.returncode or len(json.load(printed)["runs"]) != runs:
            raise SystemExit("evolve analyze did not read every run.")
    return seconds, peak / 1e6


def resident(pid: int) -> int:
    """Linux only. Pages that workers share are counted for each, so this errs on the high side."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") + sum(resident(int(child)) for child in children)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=300)
    parser.add_argument("--scale", type=int, default=10, help="the second size, in hard links; 1 skips it")
    parser.add_argument("--repeats", type=int, default=3, help="the best is reported")
    options = parser.parse_args()
    print("| MB | runs | json.load, s | analyze, s | × json.load | × first row | peak MB |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder, base = Path(scratch, "runs"), None
        files = write_runs(folder, options.megabytes)
        for scale in sorted({1, options.scale}):
            for copy in range(1, scale):
                for file in files:
                    file.with_stem(f"{file.stem}-{copy}").hardlink_to(file)
            every = sorted(folder.iterdir())
            loading = min(time_json_load(every) for _ in range(options.repeats))
            seconds, peak = min(time_analyze(folder, len(every)) for _ in range(options.repeats))
            base = base or seconds
            print(
                f"| {options.megabytes * scale:.0f} | {len(every)} | {loading:.2f} | {seconds:.2f} "
                f"| {seconds / loading:.1f} | {seconds / base:.1f} | {peak:.0f} |"
            )


if __name__ == "__main__":
    main()
