"""Parts for tests of services, users and judges."""

import json
import subprocess

FETCH = """\
import sys
from urllib.request import Request, urlopen

try:
    print(urlopen(Request(sys.argv[2], method=sys.argv[1])).read().decode())
except OSError as error:
    print(error)
"""

STUB = """\
import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

state = {"posts": 0}


def save():
    Path(os.environ["STATE_DIR"], "state.json").write_text(json.dumps(state))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        state["posts"] += 1
        save()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"noted")


save()
HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""

CHATTER = """\
import json
import os
import sys

from client import OpenAI

assert os.environ["EVOLVE_CONVERSATION"] == "1"
print("A line for the log.")
messages = [{"role": "user", "content": sys.argv[1]}]
while True:
    reply = OpenAI().create(messages=messages).choices[0].message.content
    print(json.dumps({"to_user": reply}), flush=True)
    if not (line := sys.stdin.readline()):
        break
    messages.append({"role": "assistant", "content": reply})
    messages.append({"role": "user", "content": json.loads(line)["from_user"]})
"""


def is_judge(conversation):
    return "<rubric>" in conversation.system


def is_user(conversation):
    return "<persona>" in conversation.system


def verdict(passes):
    return json.dumps({"reason": "Scripted.", "verdict": "pass" if passes else "fail"})


def git(root, *arguments):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(
        ["git", *who, *arguments], cwd=root, check=True, capture_output=True, text=True
    ).stdout


def commit_all(root, message):
    git(root, "add", ".")
    git(root, "commit", "-m", message)
