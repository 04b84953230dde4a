"""`context_overflow`, `context_bloat`: shorten long output, and compact old turns."""

from evolve.mutation.operators.wrapping import RepairCodemod

OPERATOR = RepairCodemod(
    name="context_limit",
    answers=("context_overflow", "context_bloat"),
    hypothesis="Long output fills the context. Its head and tail, with the rest in a file, will do.",
    repair="bound_context",
)
