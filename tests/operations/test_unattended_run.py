"""What a timer's runs do, through real sandboxes and a real store. The model is scripted."""

import pytest

from evolve.errors import BusyError, OutageError
from evolve.evaluation.journal import Journal
from evolve.operations import cleanup
from evolve.operations.lock import hold_workspace
from evolve.settings import Workspace
from tests.support.evolution import stubborn_model
from tests.support.production import NOTIFY_COMMAND, told, write_runs
from tests.support.provider import ScriptedProvider
from tests.support.workspaces import KEY, KEY_VARIABLE, make_workspace, write_settings

TABLES = {
    "search": {"dev_trials": 1, "sources": ["codemods"]},
    "notify": {"command": NOTIFY_COMMAND},
    "traces": {"paths": ["live"]},
    "monitor": {"on_drop": "rollback"},
    "rollouts": {"parallel": 2},
}


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    with ScriptedProvider(stubborn_model) as scripted:
        yield scripted


def events(root):
    return [message["event"] for message in told(root)]


def rollouts(root):
    with Journal.open(Workspace.open(root)) as journal:
        return {rollout.id for rollout in journal.rollouts()}


def test_nights_in_a_row(tmp_path, provider, cli, caplog, monkeypatch):
    root = make_workspace(tmp_path, provider.url, dev=2, gate=8, **TABLES)
    write_runs(root / "live", "old", ago=3600, good=40, overflow=2)

    first = cli(root, "run", "--json")
    assert (first["champion"], first["production"]["new_runs"]) == (2, 42)
    assert first["production"]["uncovered"] == ["context_overflow"]
    assert "no dev task brings it out" in caplog.text
    assert len(list(root.glob("tasks/_drafts/context-overflow-*"))) == 2
    assert events(root) == ["fault", "promotion"]

    provider.requests.clear()
    write_runs(root / "live", "fine", good=3)
    quiet = cli(root, "run", "--json")
    assert (quiet["stopped"], quiet["production"]["new_runs"], provider.requests) == ("nothing_new", 3, [])

    write_runs(root / "live", "bad", overflow=40)
    evidence = rollouts(root)
    undone = cli(root, "run", "--json", "--max-rollouts", 2)
    assert (undone["production"]["monitor"]["action"], undone["champion"]) == ("rolled_back", 1)
    assert events(root) == ["fault", "promotion", "rollback", "budget"]

    monkeypatch.setattr(cleanup, "remove_unused", lambda days, dry_run: [])  # the machine's cache is shared
    everything = rollouts(root)
    assert cli(root, "gc", "--json")["rollouts"] == 0
    planned = cli(root, "gc", "--days", 0, "--dry-run", "--json")
    assert rollouts(root) == everything
    assert cli(root, "gc", "--days", 0, "--json") == planned | {"dry_run": False}
    assert evidence <= rollouts(root) < everything
    with hold_workspace(Workspace.open(root), "run"), pytest.raises(BusyError):
        cli(root, "gc")


def test_a_fault_is_told_and_lost_traces_do_not_stop_a_run(tmp_path, provider, cli):
    root = make_workspace(tmp_path, provider.url, dev=1, gate=8)
    write_settings(root, provider.url, model={"retry": {"attempts": 1}}, **TABLES)
    provider.__exit__()

    with pytest.raises(OutageError):
        cli(root, "run")

    unwatched, stopped = (message["text"] for message in told(root))
    assert "Production is not being watched" in unwatched
    assert "connection_failed" in stopped
