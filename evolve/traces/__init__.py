"""The neutral trace model, and a reader for each format."""

from evolve.traces.model import FailedAttempt, Step, ToolCall, ToolResult, ToolSpec, Trace, Usage

__all__ = ["FailedAttempt", "Step", "ToolCall", "ToolResult", "ToolSpec", "Trace", "Usage"]
