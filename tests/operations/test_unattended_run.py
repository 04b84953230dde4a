"""What a timer's runs do, through real sandboxes and a real store. The model is scripted."""

import threading

import pytest

from evolve.errors import OutageError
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


def test_nights_in_a_row(tmp_path, provider, cli, caplog):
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
    undone = cli(root, "run", "--json", "--max-rollouts", 0)
    assert (undone["production"]["monitor"]["action"], undone["champion"]) == ("rolled_back", 1)
    assert events(root) == ["fault", "promotion", "rollback"]


def test_a_fault_is_told_and_lost_traces_do_not_stop_a_run(tmp_path, provider, cli):
    root = make_workspace(tmp_path, provider.url, dev=1, gate=8)
    write_settings(root, provider.url, model={"retry": {"attempts": 1}}, **TABLES)
    provider.__exit__()

    with pytest.raises(OutageError):
        cli(root, "run")

    unwatched, stopped = (message["text"] for message in told(root))
    assert "Production is not being watched" in unwatched
    assert "`evolve run` stopped. The provider" in stopped


def test_a_budget_that_runs_low_is_told(tmp_path, provider, cli):
    root = make_workspace(tmp_path, provider.url, dev=2, gate=8, notify=TABLES["notify"])

    assert cli(root, "run", "--json", "--max-rollouts", 1)["stopped"] == "budget"

    for thread in threading.enumerate():  # as a process does before it ends
        if not thread.daemon and thread is not threading.current_thread():
            thread.join(30)
    assert events(root) == ["budget"]
