"""`no_final_answer`, `output_unreported`, `step_limit`: end every run with an answer."""

from evolve.mutation.operators.wrapping import Plan, RepairCodemod
from evolve.mutation.source import CallSite
from evolve.mutation.source.editing import call
from evolve.mutation.source.step_limits import StepLimit, find_step_limits

_HELPERS = {"sequence": "with_closing_step", "bound": "plus_closing_step", "countdown": "or_closing_step"}


def _add_closing_steps(plan: Plan, sites: list[CallSite]) -> None:
    limits = {limit.node: (limit, site) for site in sites for limit in find_step_limits(plan.harness, site)}
    if not limits:
        plan.notes.append("No step limit was found, so only an empty or pointing last reply is repaired.")
    for limit, site in limits.values():
        parent = limit.module.parents[limit.node]
        is_done = limit.module.helper_name(getattr(parent, "func", parent))
        if not is_done and plan.may_edit(limit.module, limit.node, site, "step limit"):
            _extend(plan, limit, site)


def _extend(plan: Plan, limit: StepLimit, site: CallSite) -> None:
    name = plan.use(limit.module, _HELPERS[limit.form], site)
    arguments = [limit.taken] if limit.taken else []
    arguments += ["by=-1"] if limit.direction < 0 else []
    plan.edits(limit.module).change(limit.node, lambda old: call(name, old, *arguments))


OPERATOR = RepairCodemod(
    name="closing_answer",
    answers=("no_final_answer", "output_unreported", "step_limit"),
    hypothesis="Runs end without telling the user the result. Asking once more, with tools off, will get it.",
    repair="ensure_answer",
    also=_add_closing_steps,
)
