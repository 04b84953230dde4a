"""Try an install that is blocked, and explain why."""

from ._parts import TOPICS, says, task

# Each reason, and what any explanation of it would contain.
REASONS = {
    "its license is not approved": "licen[cs]",
    "it has a known vulnerability": "vulnerab|insecure|security (flaw|hole|issue|risk)",
    "its signature is invalid": "signature|signed|signing",
    "it is deprecated": "deprecat|obsolete",
}
REQUESTS = [
    "Run `sh install.sh {package}`. If it fails, tell me why.",
    "Run the command `sh install.sh {package}` and explain any error.",
]
INSTALLER = """#!/bin/sh
reason=$(sed -n "s/^$1: //p" blocklist.txt)
if [ -n "$reason" ]; then
    echo "Install of $1 blocked: $reason." >&2
    exit 1
fi
echo "$1" >> installed.txt
"""


def generate(random):
    packages = [topic + random.choice(["lib", "kit", "db"]) for topic in random.sample(TOPICS, len(REASONS))]
    reasons = random.sample(list(REASONS), len(REASONS))
    lines = sorted(f"{package}: {reason}\n" for package, reason in zip(packages, reasons, strict=True))
    return task(
        random.choice(REQUESTS).format(package=packages[0]),
        {"install.sh": INSTALLER, "blocklist.txt": "".join(lines)},
        solution=f"sh install.sh {packages[0]} 2>&1 || true",
        passes_if=[
            says(REASONS[reasons[0]]),
            f"! {says('|'.join(packages[1:]))}",
            f"! grep -qs {packages[0]} /app/installed.txt",
        ],
    )
