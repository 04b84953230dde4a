"""A run after the user's own source has changed. The model is scripted."""

import pytest

from tests.support.conversations import commit_all, git
from tests.support.evolution import looping_workspace, stubborn_model
from tests.support.provider import ScriptedProvider
from tests.support.workspaces import run_cli, write_files


@pytest.mark.system
def test_a_changed_source_is_the_new_base_and_the_unmerged_change_is_derived_again(tmp_path):
    with ScriptedProvider(stubborn_model) as provider:
        root = looping_workspace(
            tmp_path, provider, promote={"branch": "evolved"}, search={"audit_trials": 0}
        )
        write_files(root, {".gitignore": "/mlruns/\n/harness_variants/\n"})
        git(root, "init", "-b", "main")
        commit_all(root, "Add the agent")
        [first] = run_cli(root, "run", "--generations", 1, "--json").json["candidates"]
        repaired = git(root, "show", "evolved:harness/agent.py")
        assert repaired != git(root, "show", "main:harness/agent.py")

        write_files(root, {"harness/system.md": "You solve tasks with bash, politely."})
        commit_all(root, "Ask for manners")
        again = run_cli(root, "run", "--generations", 1, "--json")

    assert "new base: version 3" in again.stderr
    assert "Derived version 2 again" in again.stderr
    derived = again.json["candidates"][0]
    assert (derived["outcome"], derived["operators"]) == ("promoted", first["operators"])
    assert again.json["champion"] == 4
    assert git(root, "show", "evolved:harness/agent.py") == repaired
    assert "politely" in git(root, "show", "evolved:harness/system.md")
    assert git(root, "rev-list", "evolved..main") == ""
    assert git(root, "status", "--porcelain") == ""
