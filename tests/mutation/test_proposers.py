import json
import subprocess
import sys

from tests.support.evolution import CURE, looping_workspace, stubborn_model
from tests.support.provider import ScriptedProvider
from tests.support.workspaces import run_cli


def test_importing_loads_neither_the_sdk_nor_optuna():
    code = "import sys, evolve.mutation.proposers; assert not {'anthropic', 'optuna'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_run_promotes_a_model_s_edit_and_shows_it_only_dev(tmp_path):
    edit = {
        "hypothesis": "It goes on.",
        "part": "prompt system.md",
        "action": "append",
        "old": "",
        "new": CURE,
    }
    with ScriptedProvider(stubborn_model) as agent, ScriptedProvider(lambda _: json.dumps(edit)) as proposer:
        table = {"provider": "openai", "name": "proposer", "base_url": f"{proposer.url}/v1"}
        search = {"sources": ["model", "memory"], "audit_trials": 0}
        summary = run_cli(
            looping_workspace(tmp_path, agent, proposer=table, search=search), "run", "--json"
        ).json
    assert [candidate["outcome"] for candidate in summary["candidates"]] == ["promoted"]
    asked = json.dumps([request.body for request in proposer.requests])
    assert "dev-1" in asked
    assert "gate-" not in asked
