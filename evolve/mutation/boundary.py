"""The safety boundary, told which part of a change is the exact output of built-in codemods."""

from collections.abc import Collection

from evolve.harness import Harness
from evolve.mutation.operators import vetted_part
from evolve.safety import classify


def safety_reasons(
    champion: Harness,
    candidate: Harness,
    *,
    model_wrote: Collection[str] = (),
    trust_model_code: bool = False,
) -> list[str]:
    """Why a change must wait for a person; empty if it need not."""
    vetted = vetted_part(champion, candidate)
    return classify(
        champion, candidate, vetted=vetted, model_wrote=model_wrote, trust_model_code=trust_model_code
    )
