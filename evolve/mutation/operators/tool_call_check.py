"""Cut-off, invalid and invented calls: never run one; say what is wrong, and ask again."""

from evolve.mutation.operators.wrapping import RepairCodemod

OPERATOR = RepairCodemod(
    name="tool_call_check",
    answers=("truncated_output", "bad_tool_arguments", "unknown_tool"),
    hypothesis="Cut-off or invalid calls reach the tools. Told what is wrong, the model will correct them.",
    repair="check_tool_calls",
)
