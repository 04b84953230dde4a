"""Missing, orphaned and empty tool results: repair the conversation before it is sent."""

from evolve.mutation.operators.wrapping import RepairCodemod

OPERATOR = RepairCodemod(
    name="conversation_repair",
    answers=("tool_result_missing", "tool_result_orphaned", "empty_error_result"),
    hypothesis="Calls and results do not pair up. Mending the history before it is sent avoids the 400.",
    repair="mend_history",
)
