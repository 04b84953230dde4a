"""`unverified_finish`: ask for a check before finishing."""

from evolve.mutation.operators.wrapping import RepairCodemod

OPERATOR = RepairCodemod(
    name="verify_finish",
    answers=("unverified_finish",),
    hypothesis="The model finishes without checking its edits. Asked to check, it will catch its errors.",
    repair="verify_before_finishing",
)
