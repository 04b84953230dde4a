"""Functions on OpenAI Responses, with a counter and a break."""

import sys

import openai
import toolbox

LIMIT = 6


def think(client, items):
    return client.responses.create(model="m", input=items, tools=toolbox.RESPONSES)


def main(task):
    client, items, used = openai.OpenAI(), [{"role": "user", "content": task}], 0
    while True:
        used += 1
        if used > LIMIT:
            break
        response = think(client, items)
        items += response.output
        calls = [(c.call_id, c.name, c.arguments) for c in response.output if c.type == "function_call"]
        if not calls:
            print(response.output_text)
            break
        for call_id, text, _ in toolbox.results(calls):
            items.append({"type": "function_call_output", "call_id": call_id, "output": text})


main(sys.argv[1])
