"""A bare client and a small agent, which talk to a session over its Unix socket as a sandbox does."""

import http.client
import json
import socket
from dataclasses import dataclass

from tests.support.provider import Reply

CHAT = "/v1/chat/completions"
RUN = {"type": "function", "function": {"name": "run", "parameters": {"type": "object"}}}


@dataclass
class Got:
    status: int
    headers: object
    data: bytes

    @property
    def json(self):
        return json.loads(self.data)

    @property
    def text(self):
        return self.json["choices"][0]["message"]["content"]


def dial(session):
    connection = http.client.HTTPConnection("gateway")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.settimeout(120)
    connection.sock.connect(str(session.socket))
    return connection


def request(session, method, path, body=None, headers=None):
    connection = dial(session)
    try:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return Got(response.status, response.headers, response.read())
    finally:
        connection.close()


def post(session, body, path=CHAT, key=None):
    return request(session, "POST", path, json.dumps(body), {"Authorization": f"Bearer {key or session.key}"})


def asking(text, **more):
    return {"model": "any", "max_tokens": 50, "messages": [{"role": "user", "content": text}], **more}


def say(session, text="hi", key=None, **more):
    return post(session, asking(text, **more), key=key)


def run_agent(session, tool=lambda arguments: "42", system="Be brief.", task="What is it?"):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": task}]
    while True:
        got = post(session, {"messages": messages, "tools": [RUN]})
        if got.status != 200:
            return got.status
        message = got.json["choices"][0]["message"]
        if not message.get("tool_calls"):
            return message["content"]
        messages.append(message)
        for call in message["tool_calls"]:
            result = tool(json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def two_calls(conversation):
    """A script: two tool calls, the second with the first's result, and then an answer."""
    if conversation.turn < 2:
        return Reply(calls=[("run", {"after": conversation.last})])
    return "saw " + ", ".join(result.text for result in conversation.results)
