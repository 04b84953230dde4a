"""gepa in its generalisation mode, with the dev tasks to reflect on and the gate tasks to validate on."""

from typing import Any

from gepa.optimize_anything import (
    EngineConfig,
    GEPAConfig,
    MergeConfig,
    ReflectionConfig,
    TrackingConfig,
    optimize_anything,
)

from benchmarks.peers.arena import Arena

_BACKGROUND = (
    "The component is the whole text of one of the agent's files: {files}. A .py file must stay valid "
    "Python, and keep every name that the other files import. A .md file is a prompt for the agent's model."
)


class _Silent:
    def log(self, message: str) -> None:
        pass


def optimise(
    arena: Arena, *, minibatch: int = 3, selection: Any = "pareto", merge: bool = True
) -> dict[str, str]:
    def evaluate(candidate: dict[str, str], example: str) -> tuple[float, dict[str, Any]]:
        seen = arena.run(candidate, example)
        return seen["score"], dict(seen)

    def propose(candidate: dict[str, str], shown: Any, components: list[str]) -> dict[str, str]:
        assert arena.offer
        return arena.offer(candidate, [row["task"] for row in shown[components[0]] if row["score"] < 1])

    def reflect(prompt: Any) -> str:
        assert arena.ask
        return arena.ask("", prompt, None)

    reflection = ReflectionConfig(
        reflection_minibatch_size=minibatch,
        skip_perfect_score=True,
        perfect_score=1.0,
        module_selector="all" if arena.offer else "round_robin",
        reflection_lm=None if arena.offer else reflect,  # the default is a hosted model
        custom_candidate_proposer=propose if arena.offer else None,
    )
    engine = EngineConfig(
        seed=arena.seed,
        max_metric_calls=arena.budget,
        candidate_selection_strategy=selection,
        parallel=False,
        use_cloudpickle=False,
        track_best_outputs=False,
    )
    result = optimize_anything(
        dict(arena.files),
        evaluator=evaluate,
        dataset=arena.dev,
        valset=arena.gate,
        objective="Edit the files of a tool-using agent so that it solves more tasks.",
        background=_BACKGROUND.format(files=", ".join(arena.files)),
        config=GEPAConfig(engine, reflection, TrackingConfig(_Silent()), MergeConfig() if merge else None),
    )
    return dict(result.best_candidate)
