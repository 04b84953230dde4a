"""A scripted model behind a strict provider on loopback. It speaks all three protocols, streaming too.

def reply(conversation):
    if not conversation.results:
        return Reply(calls=[("run", {"command": "ls"})])
    return Reply(text=conversation.results[-1].text)

with ScriptedProvider(reply) as provider:
    toml = provider.toml()  # a [model] table; provider.url has no /v1
"""

import itertools
import json
import threading
import traceback
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from evolve.gateway.protocols import DIALECTS, chat
from evolve.gateway.protocols.wire import Tokens
from evolve.gateway.translation import translate_response
from evolve.traces.messages import steps_from_messages, tools_from_specs


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    """(name, arguments) pairs. Arguments that are a string are sent as written."""
    finish: str | None = None
    """A Chat finish reason, such as "length"."""
    tokens: tuple = (100, 20)
    status: int = 200
    """With any other status, `text` is the error's message."""
    headers: dict = field(default_factory=dict)
    body: dict | bytes | None = None
    """A whole response, sent in place of one made from `text` and `calls`."""
    drop: str | None = None
    """Hang up "before" the response, or in the "middle" of it."""


@dataclass
class Conversation:
    """One request, in the same shape whatever its protocol."""

    protocol: str
    body: dict
    headers: dict
    path: str = ""

    @property
    def steps(self):
        return steps_from_messages(DIALECTS[self.protocol].conversation(self.body))

    @property
    def tools(self):
        return tools_from_specs(self.body.get("tools"))

    @property
    def system(self):
        return "\n".join(step.text for step in self.steps if step.role == "system")

    @property
    def instruction(self):
        """The first thing that the user said."""
        return next((step.text for step in self.steps if step.role == "user"), "")

    @property
    def calls(self):
        return [call for step in self.steps for call in step.calls]

    @property
    def results(self):
        return [call.result for call in self.calls if call.result]

    @property
    def last(self):
        """The text of the latest message or tool result."""
        step = self.steps[-1]
        return step.calls[-1].result.text if step.calls and step.calls[-1].result else step.text

    @property
    def turn(self):
        """How many replies the model has given."""
        return sum(step.role == "assistant" for step in self.steps)

    @property
    def may_call_tools(self):
        return bool(self.tools) and self.body.get("tool_choice") not in ("none", {"type": "none"})

    @property
    def key(self):
        return self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")


class ScriptedProvider:
    """`reply(conversation)` returns a Reply or a string. `requests` holds every Conversation."""

    def __init__(self, reply=lambda conversation: "ok", *, strict=True):
        self.reply = reply
        self.strict = strict
        self.requests = []
        self._numbers = itertools.count(1)

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.provider = None  # connections that are kept alive die too
        self._server.shutdown()
        self._server.server_close()

    def toml(self, table="model"):
        """Settings for evolve.toml that name this provider. It needs no key."""
        return f'[{table}]\nprovider = "openai"\nname = "scripted"\nbase_url = "{self.url}/v1"\n'

    def answer(self, conversation):
        self.requests.append(conversation)
        if self.strict and (problem := DIALECTS[conversation.protocol].broken_rule(conversation.body)):
            return Reply(problem, status=400)
        try:
            reply = self.reply(conversation)
        except Exception as error:
            traceback.print_exc()
            return Reply(f"Invalid request: the test's script raised {error!r}", status=400)
        return Reply(reply) if isinstance(reply, str) else reply

    def render(self, reply, conversation):
        number = next(self._numbers)
        message = {"content": reply.text or (None if reply.calls else "")}
        if reply.calls:
            message["tool_calls"] = [
                chat.function_call(f"call_{number}_{place}", name, arguments)
                for place, (name, arguments) in enumerate(reply.calls)
            ]
        finish = reply.finish or ("tool_calls" if reply.calls else "stop")
        model = conversation.body.get("model", "scripted")
        whole = chat.completion(f"reply_{number}", model, message, finish, Tokens(*reply.tokens), 1)
        return translate_response(whole, conversation.protocol, "chat")


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        """A client that hangs up is no news."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        provider = self.server.provider
        if provider is None:
            return self._send(Reply(drop="before"), b"")
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        if path.endswith("/count_tokens"):
            return self._send(Reply(), b'{"input_tokens": 42}')
        # Bedrock and Vertex put the model in the path, and speak Messages.
        is_cloud = path.endswith(("/invoke", "-response-stream", "awPredict"))
        dialect = next((d for d in DIALECTS.values() if path == d.PATH), is_cloud and DIALECTS["messages"])
        if not dialect:
            return self._send(Reply(status=404), b'{"error": {"message": "Not Found"}}')
        headers = {name.lower(): value for name, value in self.headers.items()}
        conversation = Conversation(dialect.NAME, body, headers, path)
        reply = provider.answer(conversation)
        if reply.status != 200:
            return self._send(
                reply, json.dumps(reply.body or dialect.error(reply.status, reply.text)).encode()
            )
        response = reply.body or provider.render(reply, conversation)
        if isinstance(response, bytes):
            return self._send(reply, response)
        if body.get("stream"):
            data = b"".join(event.encode() for event in dialect.to_events(response, body))
            return self._send(reply, data, "text/event-stream")
        return self._send(reply, json.dumps(response).encode())

    def _send(self, reply, data, kind="application/json"):
        self.close_connection = self.close_connection or bool(reply.drop)
        if reply.drop == "before":
            return
        self.send_response(reply.status)
        for name, value in {"Content-Type": kind, "Content-Length": len(data), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if reply.drop else data)
