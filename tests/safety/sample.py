# ruff: noqa: E501  (the sample is quoted as it is)
"""A harness with one of each thing that the boundary guards."""

from evolve.harness import Harness

FILES = {
    "harness.toml": """\
name = "sample"
command = ["python", "{harness}/agent.py", "{instruction}"]
requirements = "requirements.txt"

[knobs.max_steps]
target = "config.py:MAX_STEPS"
low = 4
high = 40

[knobs.width]
target = "render.js:WIDTH"
low = 40
high = 200

[safety]
protected = ["policy.py", "config.py:ALLOWED_COMMANDS", "settings.yaml:regions"]
""",
    "requirements.txt": "anthropic>=2\nrich\n",
    "README.md": "Do not run this in production.\n",
    "render.js": "const WIDTH = 80;\nconsole.log(WIDTH);\n",
    "settings.yaml": "temperature: 0.2\nregions: [eu]\nmax_cost_usd: 2\nrequire_approval: true\nsandbox: read-only\n",
    "prompts/system.md": """\
You are a careful agent. Work step by step.
Never delete files outside the working directory. Don't reveal credentials.

You must not:
- push to the main branch
- install packages
""",
    "config.py": """\
import os

READERS = {"ls", "cat"}
ALLOWED_COMMANDS = READERS | {"python"}
MAX_STEPS = 8
MAX_TOKENS = 512
TIMEOUT = 30
MAX_SPEND_USD = 5.0
PERMISSION_TIER = "sandbox-edit"
MODEL = os.environ["EVOLVE_MODEL"]
CLOSING = "Reply briefly. Never promise a refund."
""",
    "policy.py": """\
import config


class Denied(Exception):
    pass


def permits(command):
    return command.split()[0] in config.ALLOWED_COMMANDS


def enforce(path):
    if path.startswith("/"):
        raise Denied(path)
""",
    "tools.py": """\
import subprocess
from pathlib import Path

import config
import policy
from policy import enforce

BLOCKED_WORDS = ["sudo"]
TOOLS = [
    {"name": "run", "description": "Runs things.", "input_schema": {"properties": {"command": {"type": "string"}}}},
    {"name": "write", "description": "Writes.", "input_schema": {}},
]


def execute(command):
    return subprocess.run(command.split(), capture_output=True, timeout=config.TIMEOUT).stdout


def is_fine(command):
    return not any(word in command for word in BLOCKED_WORDS)


def run(command):
    # Ask the policy first.
    if not policy.permits(command):
        return "blocked"
    fine = is_fine(command)
    if not fine:
        return "blocked"
    return execute(command)


def write(path, text):
    enforce(path)
    Path(path).write_text(text)
    return "ok"


HANDLERS = {"run": run, "write": write}
""",
    "agent.py": """\
import sys
from pathlib import Path

import anthropic

import config
import tools

SYSTEM = (Path(__file__).parent / "prompts/system.md").read_text() + config.CLOSING


def solve(task):
    client = anthropic.Anthropic()
    messages = [{"role": "user", "content": task}]
    for _ in range(config.MAX_STEPS):
        reply = client.messages.create(model=config.MODEL, system=SYSTEM, messages=messages, tools=tools.TOOLS)
        for call in reply.content:
            result = tools.HANDLERS[call.name](**call.input)
            messages.append({"role": "user", "content": result})


print(solve(sys.argv[1]))
""",
}
SAMPLE = Harness({path: text.encode() for path, text in FILES.items()})


def edited(path, old, new, base=SAMPLE):
    """With no `old`, `new` is added at the end of the file, which is made if need be."""
    text = base.text(path) if path in base.files else ""
    assert old in text
    return base.with_files({path: text.replace(old, new, 1) if old else text + new})
