"""Small workspaces for end-to-end tests: a harness that starts fast, tasks, settings, and the CLI.

with ScriptedProvider(shell_model) as provider:
    root = make_workspace(tmp_path, provider.url)
    assert run_cli(root, "eval", "harness", "--split", "dev", "--json").json["pass_rate"] == 1
"""

import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from tests.support.provider import Reply

KEY_VARIABLE = "SCRIPTED_KEY"
KEY = "scripted-provider-key"

CLIENT = '''\
"""Just enough of the OpenAI SDK's shape, on urllib, which imports in a fiftieth of the time."""

import json
import os
import urllib.error
import urllib.request


class APIError(Exception):
    def __init__(self, status_code, body):
        super().__init__(f"Error code: {status_code} - {body}")
        self.status_code = status_code


class Fields(dict):
    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return self.get(name)

    def model_dump(self, **options):
        return json.loads(json.dumps(self))


class OpenAI:
    def __init__(self, **options):
        self.chat = self.completions = self

    def create(self, **body):
        request = urllib.request.Request(
            os.environ["OPENAI_BASE_URL"] + "/chat/completions",
            json.dumps(body).encode(),
            {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"},
        )
        try:
            with urllib.request.urlopen(request) as response:
                return json.load(response, object_hook=Fields)
        except urllib.error.HTTPError as error:
            raise APIError(error.code, error.read().decode()) from None
'''

AGENT = """\
import json
import os
import subprocess
import sys
from pathlib import Path

from client import OpenAI

MAX_STEPS = 4
SYSTEM = (Path(__file__).parent / "system.md").read_text()
PARAMETERS = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
TOOLS = [
    {
        "type": "function",
        "function": {"name": "bash", "description": "Run a command.", "parameters": PARAMETERS},
    }
]


def bash(command):
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    return done.stdout + done.stderr or "(no output)"


def solve(instruction):
    client = OpenAI()
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": instruction}]
    for _ in range(MAX_STEPS):
        response = client.chat.completions.create(
            model=os.environ["EVOLVE_MODEL"], messages=messages, tools=TOOLS
        )
        message = response.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump())
        for call in message.tool_calls:
            result = bash(json.loads(call.function.arguments)["command"])
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return ""


answer = solve(sys.argv[1])
print(answer)
"""

MANIFEST = """\
name = "tiny"
command = ["python", "{harness}/agent.py", "{instruction}"]
"""


def write_files(folder, files):
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return Path(folder)


def harness_files(*, agent=AGENT, system="You solve tasks with the bash tool.", manifest="", files=None):
    """`manifest` is added to harness.toml; `files` adds or replaces files."""
    base = {"harness.toml": MANIFEST + manifest, "agent.py": agent, "client.py": CLIENT, "system.md": system}
    return base | (files or {})


def write_harness(folder, **changes):
    return write_files(folder, harness_files(**changes))


def write_task(
    tasks,
    name,
    *,
    split="dev",
    value=None,
    instruction=None,
    verifier=None,
    timeout=120,
    files=None,
    **metadata,
):
    """By default: report the value in `value.txt`. `verifier` is the body of test.sh."""
    value = value or f"value-of-{name}"
    verifier = verifier or (
        f"if grep -qF -- {shlex.quote(value)} /logs/agent/answer.txt; then echo 1; else echo 0; fi"
        " > /logs/verifier/reward.txt"
    )
    config = {"metadata": {"split": split, **metadata}, "agent": {"timeout_sec": timeout}}
    layout = {
        "instruction.md": instruction or f"Run `cat value.txt` and report its output. This is {name}.",
        "task.toml": tomlkit.dumps(config),
        "environment/value.txt": value + "\n",
        "tests/test.sh": f"#!/bin/sh\n{verifier}\n",
        "solution/solve.sh": "#!/bin/sh\ncat value.txt\n",
    }
    return write_files(Path(tasks, name), layout | (files or {}))


def write_settings(root, provider_url, **tables):
    """Each keyword is a table of evolve.toml, laid over the defaults."""
    base_url = provider_url.removesuffix("/v1") + "/v1"
    model = {"provider": "openai", "name": "scripted", "base_url": base_url, "api_key_env": [KEY_VARIABLE]}
    settings = {"harness": "harness", "tasks": "tasks", "model": model}
    for name, table in tables.items():
        settings[name] = settings.get(name, {}) | table if isinstance(table, dict) else table
    write_files(root, {"evolve.toml": tomlkit.dumps(settings)})


def make_workspace(root, provider_url, *, dev=2, gate=0, audit=0, **tables):
    """`harness/`, `tasks/dev-0` and so on, and evolve.toml. In-process users set KEY_VARIABLE themselves."""
    write_harness(Path(root, "harness"))
    Path(root, "tasks").mkdir(exist_ok=True)
    for split, count in {"dev": dev, "gate": gate, "audit": audit}.items():
        for number in range(count):
            write_task(Path(root, "tasks"), f"{split}-{number}", split=split)
    write_settings(root, provider_url, **tables)
    return Path(root)


def shell_model(conversation):
    """A scripted model: it runs the command that the task quotes, and then reports the output."""
    if conversation.results:
        return Reply(text=f"The output is: {conversation.results[-1].text.strip()}")
    quoted = re.search(r"`(.+?)`", conversation.instruction)
    return Reply(calls=[("bash", {"command": quoted[1]})]) if quoted else Reply(text="Hello.")


@dataclass
class Ran:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def start_cli(root, *arguments, env=None, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "evolve", *map(str, arguments)],
        cwd=root,
        env=os.environ | {KEY_VARIABLE: KEY, "COLUMNS": "200"} | (env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def run_cli(root, *arguments, status=0, env=None):
    """Run `evolve` in `root`, and check its exit status (any, for None) and that it did not crash."""
    with start_cli(root, *arguments, env=env) as process:
        try:
            stdout, stderr = process.communicate()
        finally:
            process.kill()
    assert not re.search(r'File ".*/evolve/cli/app\.py"', stderr), stderr
    assert status in (None, process.returncode), f"exit status {process.returncode}\n{stdout}\n{stderr}"
    return Ran(process.returncode, stdout, stderr)
