import random

import pytest

from evolve.traces import Step, ToolCall, ToolResult, ToolSpec
from evolve.traces.messages import results_from_messages, steps_from_messages, tools_from_specs

CHAT = [
    {"role": "developer", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Look."}, {"type": "image_url", "image_url": {}}]},
    {
        "role": "assistant",
        "content": "On it.",
        "tool_calls": [{"id": "a", "function": {"name": "ls", "arguments": '{"x": 1}'}}],
    },
    {"role": "tool", "tool_call_id": "a", "content": "denied", "is_error": True},
]
ANTHROPIC = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Look."}, {"type": "image"}]},
    {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "Hm."},
            {"type": "text", "text": "On it."},
            {"type": "tool_use", "id": "a", "name": "ls", "input": {"x": 1}},
        ],
    },
    {
        "role": "user",
        "content": [
            {
                "type": "tool_result",
                "tool_use_id": "a",
                "content": [{"type": "text", "text": "denied"}],
                "is_error": True,
            }
        ],
    },
]
RESPONSES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "input_text", "text": "Look."}, {"type": "input_image"}]},
    {"type": "reasoning", "summary": []},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "On it."}]},
    {"type": "function_call", "call_id": "a", "name": "ls", "arguments": '{"x": 1}'},
    {"type": "function_call_output", "call_id": "a", "output": "denied", "is_error": True},
]


@pytest.mark.parametrize("messages", [CHAT, ANTHROPIC, RESPONSES])
def test_each_form_gives_the_same_steps(messages):
    assert steps_from_messages(messages) == [
        Step("system", "Be brief."),
        Step("user", "Look.", images=1),
        Step(
            "assistant", "On it.", [ToolCall("a", "ls", {"x": 1}, result=ToolResult("denied", is_error=True))]
        ),
    ]
    assert results_from_messages(messages[-1:]) == {"a": ToolResult("denied", is_error=True)}


@pytest.mark.parametrize(
    ("written", "unparsed"), [('{"x": ', '{"x": '), ("[1]", "[1]"), ("", None), (None, None)]
)
def test_arguments_that_are_no_object_are_kept_as_written(written, unparsed):
    (step,) = steps_from_messages(
        [{"type": "function_call", "call_id": "a", "name": "ls", "arguments": written}]
    )
    assert (step.calls[0].arguments, step.calls[0].unparsed) == ({}, unparsed)


def test_a_result_ends_a_turn_of_items_and_structured_output_is_kept():
    steps = steps_from_messages([*RESPONSES[4:], RESPONSES[4], {**RESPONSES[5], "output": {"rows": 2}}])
    assert [[call.result.text for call in step.calls] for step in steps] == [["denied"], ['{"rows": 2}']]


def test_the_old_function_form_is_matched_by_name():
    call = {"role": "assistant", "function_call": {"name": "ls", "arguments": "{}"}}
    (step,) = steps_from_messages([call, {"role": "function", "name": "ls", "content": "a.txt"}])
    assert step.calls[0].result.text == "a.txt"


def test_tools_in_each_form():
    schema = {"type": "object"}
    flat = {"name": "ls", "description": "List."}
    tools = [
        {"function": flat | {"parameters": schema}},
        flat | {"parameters": schema},
        flat | {"input_schema": schema},
    ]
    assert tools_from_specs([*tools, {"type": "web_search"}]) == [ToolSpec("ls", "List.", schema)] * 3 + [
        ToolSpec("web_search")
    ]


def test_a_value_of_the_wrong_type_anywhere_still_gives_text():
    chance = random.Random(0)

    def spoil(value):
        if chance.random() < 0.1:
            return chance.choice([None, 5, "x", [], [5], {}, {"a": []}])
        if isinstance(value, dict):
            return {key: spoil(item) for key, item in value.items()}
        return [spoil(item) for item in value] if isinstance(value, list) else value

    for _ in range(500):
        steps = steps_from_messages([spoil(message) for message in CHAT + ANTHROPIC + RESPONSES])
        assert all(isinstance(step.text, str) for step in steps)
