"""docs/your-own-agent.md, followed from an empty folder: its own files and commands, and a scripted model."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.provider import Reply, ScriptedProvider
from tests.support.workspaces import run_cli

GUIDE = (Path(__file__).parents[2] / "docs/your-own-agent.md").read_text()
STEPS = re.findall(r"(?:`([\w/.]+)`:\n\n)?```(\w+)\n(.*?)```", GUIDE, re.S)


def model(conversation):
    return Reply(calls=[("final_answer", {"answer": "42"})]) if conversation.tools else Reply("42")


@pytest.mark.system
def test_the_guide_leads_from_an_empty_folder_to_a_run(tmp_path):
    said, rollout = {}, ""
    with ScriptedProvider(model) as provider:
        for name, kind, text in STEPS:
            if kind != "console":
                (tmp_path / name).parent.mkdir(exist_ok=True)
                with (tmp_path / name).open("a") as file:
                    file.write(text.replace("http://127.0.0.1:8000", provider.url))
                continue
            for line in text.splitlines():
                words = shlex.split(line.removeprefix("$ evolve ").replace("ID", rollout))
                said[words[0]] = run_cli(tmp_path, *words, env={"MY_KEY": "a-key-for-the-test"}).stdout
                if words[0] == "eval":
                    rollout = re.search(r"^[0-9a-f]{10}", said["eval"], re.M)[0]
    assert "Pass rate 100% on 1 task." in said["eval"]
    assert "identical" in said["replay"].lower() and "0 live" in said["replay"]
    assert "Nothing is left to try." in said["run"]
