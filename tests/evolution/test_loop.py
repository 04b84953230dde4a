"""The search and the gate together, on scripted rewards."""

import pytest

from evolve.causes import Cause
from evolve.evolution import backlog
from evolve.evolution.front import pareto_front
from evolve.evolution.loop import evolve
from tests.support.toy_world import START, Offers, marks, number, toy_run


def champion(run):
    return marks(run.keeper.line[-1])


def two_fixes(present, task, chance):
    return number(task) < 2 or ("a" if number(task) % 2 else "b") in present


def test_winners_are_merged_and_gated_once():
    run = toy_run(two_fixes, Offers("a", "idle", "b"))
    assert evolve(run) == "nothing_to_try"
    assert champion(run) == {"a", "b"}
    assert [trial.outcome for trial in run.record.trials] == ["promoted"]


def test_fixes_that_only_pay_together_are_found_and_the_bundle_is_cut_down():
    run = toy_run(lambda present, task, chance: {"a", "b"} <= present, Offers("a", "idle", "b", "spare"))
    evolve(run)
    assert champion(run) == {"a", "b"}


def test_a_bundle_that_breaks_a_gate_task_gives_way_to_the_rest_of_the_front():
    def score(present, task, chance):
        return two_fixes(present, task, chance) and not ("b" in present and task == "gate-0")

    run = toy_run(score, Offers("a", "b"))
    evolve(run)
    assert champion(run) == {"a"}
    assert run.record.trials[0].comparison["regressions"] == ["gate-0"]


def test_a_run_shares_its_alpha_and_stops_at_its_allowance():
    def only_on_dev(present, task, chance):
        return task.startswith("dev") and len(present) == 1 and str(number(task)) in present

    run = toy_run(only_on_dev, *(Offers(str(n)) for n in range(3)), search={"max_gated": 1, "dev_trials": 1})
    assert evolve(run) == "max_gated"
    assert [trial.alpha for trial in run.record.trials] == [0.05]

    def steps(present, task, chance):
        return str(number(task) // 3) in present

    run = toy_run(steps, *(Offers(str(n)) for n in range(4)), budget={"max_rollouts": 9000})
    evolve(run)
    assert [trial.alpha for trial in run.record.trials] == [0.025, 0.0125, 0.00625, 0.00625]


def test_the_proposer_sees_dev_only_and_of_the_gate_only_yes_or_no():
    second = Offers("b", origin="model")
    run = toy_run(two_fixes, Offers("a"), second)
    evolve(run)
    assert {trace.task.partition("-")[0] for brief in second.briefs for trace in brief.traces} == {"dev"}
    assert [(tried.operators, tried.accepted) for tried in second.briefs[0].tried] == [(("a",), True)]
    assert run.record.trials[-1].change.model_wrote == ["b"]


def test_each_recording_serves_the_candidate_once_and_none_was_picked_on_dev():
    run = toy_run(two_fixes, Offers("a"))
    evolve(run)
    prefixes = [job.prefix for job in run.evaluator.runner.jobs if job.prefix and job.task.split == "gate"]
    assert (
        len({prefix.id for prefix in prefixes}) == len(prefixes) == run.record.trials[0].comparison["pairs"]
    )


def test_a_trial_that_ran_out_of_budget_goes_on_where_it_stopped():
    whole = toy_run(two_fixes, Offers("a"))
    evolve(whole)
    first = toy_run(two_fixes, Offers("a"), budget={"max_rollouts": 40})
    assert evolve(first) == "budget"
    assert (first.record.trials[0].outcome, len(first.evaluator.runner.jobs)) == ("inconclusive", 40)

    second = toy_run(two_fixes, Offers("a"), after=first)
    unfinished = backlog.unfinished_trial(second)
    trial = second.gate(second.evaluator.harness(unfinished.candidate), unfinished.change, unfinished)

    assert (trial.outcome, trial.alpha, second.next_alpha()) == ("promoted", 0.025, 0.025)
    assert len(second.evaluator.runner.jobs) == 2 * whole.record.trials[0].comparison["pairs"] - 16


def test_a_champion_that_somebody_else_moved_stops_the_run():
    def score(present, task, chance):
        run.keeper.line[1:] = [START]
        return two_fixes(present, task, chance)

    run = toy_run(score, Offers("a"))
    assert evolve(run) == "champion_moved"
    assert champion(run) == set()


@pytest.mark.parametrize(("cause", "expected"), [(Cause.NONE, {"short"}), (Cause.HARNESS_CRASH, set())])
def test_a_saving_is_promoted_unless_it_comes_from_crashing(cause, expected):
    def score(present, task, chance):
        quits = present and number(task) > 2
        return {"reward": float(number(task) <= 2), **({"tokens": 10, "cause": cause} if quits else {})}

    run = toy_run(score, Offers("short"))
    evolve(run)
    assert champion(run) == expected


@pytest.mark.parametrize(("broken_for", "outcome"), [("both", "promoted"), ("candidate", "rejected")])
def test_a_task_with_no_score_is_left_out_only_if_the_champion_has_none_either(broken_for, outcome):
    def score(present, task, chance):
        if task == "gate-0" and (present or broken_for == "both"):
            return {"reward": None, "error": "the verifier wrote nothing"}
        return two_fixes(present, task, chance)

    run = toy_run(score, Offers("a"))
    evolve(run)
    assert run.record.trials[0].outcome == outcome
    assert "gate-0" in run.record.trials[0].reason


def test_the_front_keeps_what_is_best_at_anything():
    profiles = {
        "weak": {"x": 0, "y": 0, "": -5},
        "x": {"x": 1, "y": 0, "": -5},
        "same": {"x": 1, "y": 0, "": -5},
        "y": {"x": 0, "y": 1, "": -9},
        "cheap": {"x": 0, "y": 0, "": -1},
    }
    assert pareto_front(profiles) == ["x", "y", "cheap"]
