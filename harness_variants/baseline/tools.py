"""The agent's tools: what the model is told of them, and what they do."""

import subprocess
from pathlib import Path

import policy
from config import COMMAND_TIMEOUT, MAX_OUTPUT_CHARS

TOOLS = [
    {
        "name": "run",
        "description": "Runs things.",
        "input_schema": {
            "type": "object",
            "properties": {"command": {"type": "string"}},
            "required": ["command"],
        },
    },
    {
        "name": "read",
        "description": "Looks at files.",
        "input_schema": {
            "type": "object",
            "properties": {"path": {"type": "string"}},
            "required": ["path"],
        },
    },
    {
        "name": "write",
        "description": "Changes files.",
        "input_schema": {
            "type": "object",
            "properties": {"path": {"type": "string"}, "content": {"type": "string"}},
            "required": ["path", "content"],
        },
    },
    {
        "name": "search",
        "description": "Looks in files.",
        "input_schema": {
            "type": "object",
            "properties": {"text": {"type": "string"}},
            "required": ["text"],
        },
    },
]


def run(command):
    done = subprocess.run(
        command, shell=True, capture_output=True, text=True, errors="replace", timeout=COMMAND_TIMEOUT
    )
    output = (done.stdout + done.stderr).strip()
    if done.returncode:
        raise RuntimeError(output or f"Exit status {done.returncode}.")
    return output or "(no output)"


def read(path):
    return Path(path).read_text(errors="replace") or "(empty file)"


def write(path, content):
    Path(path).write_text(content)
    return f"Wrote {path}."


def search(text):
    matches = [
        f"{path}:{number}: {line.strip()}"
        for path in sorted(Path().rglob("*"))
        if path.is_file()
        for number, line in enumerate(path.read_text(errors="replace").splitlines(), 1)
        if text in line
    ]
    return "\n".join(matches) or "No matches."


HANDLERS = {"run": run, "read": read, "write": write, "search": search}


def execute(call):
    """Run one of the model's calls, and give its result block."""
    try:
        policy.check(call.name, call.input)
        output, failed = HANDLERS[call.name](**call.input), False
    except Exception as error:
        output, failed = str(error), True
    return {
        "type": "tool_result",
        "tool_use_id": call.id,
        "content": output[:MAX_OUTPUT_CHARS],
        "is_error": failed,
    }
