"""A short way to write a run: a string is the assistant's reply, and `call` is a step with a tool call."""

from evolve.diagnosis import examine
from evolve.traces import Step, ToolCall, ToolResult, ToolSpec, Trace


def call(name, result, /, *, error=False, say="", agent=None, **arguments):
    answered = None if result is None else ToolResult(result, is_error=error)
    return Step("assistant", say, [ToolCall("id", name, arguments, result=answered)], agent=agent)


def sh(command, result, **more):
    return call("bash", result, command=command, **more)


def together(*steps):
    return Step("assistant", calls=[step.calls[0] for step in steps])


def user(text):
    return Step("user", text)


def tool(name, description="", *required, **types):
    properties = {key: {"type": "string"} for key in required} | {k: {"type": v} for k, v in types.items()}
    return ToolSpec(
        name, description, {"type": "object", "properties": properties, "required": list(required)}
    )


def run(request, *steps, **fields):
    replies = [Step("assistant", step) if isinstance(step, str) else step for step in steps]
    return Trace(steps=[user(request), *replies], **{"id": "run"} | fields)


def symptoms(trace):
    return examine(trace).symptoms
