"""`block_unresolved`, `dependency_dead_end`: steer to an alternative or an explanation."""

from evolve.mutation.operators.wrapping import RepairCodemod

OPERATOR = RepairCodemod(
    name="block_steering",
    answers=("block_unresolved", "dependency_dead_end"),
    hypothesis="After a block the model retries or goes quiet. A note will get another way or a reason.",
    repair="steer_blocks",
)
