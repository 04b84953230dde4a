"""`command_loop`: notice repeats without progress, tell the model, then stop the loop."""

from evolve.mutation.operators.wrapping import RepairCodemod

OPERATOR = RepairCodemod(
    name="loop_guard",
    answers=("command_loop",),
    hypothesis="The model repeats calls to no effect. Telling it, then ending the loop, will get an answer.",
    repair="guard_loops",
)
