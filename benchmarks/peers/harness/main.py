"""Starts the agent in a sandbox. In process, the benchmark calls `solve` itself."""

import json
import os
import sys
import urllib.error
import urllib.request
from pathlib import Path

from agent import solve
from client import APIError, Client


def post(body):
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps(body).encode(),
        {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"},
    )
    try:
        with urllib.request.urlopen(request) as response:
            return response.read().decode()
    except urllib.error.HTTPError as error:
        raise APIError(error.code, error.read().decode()) from None


if __name__ == "__main__":
    system = (Path(__file__).parent / "system.md").read_text()
    files = {path.name: path.read_text() for path in sorted(Path().glob("*.txt"))}
    print(solve(Client(post), system, sys.argv[1], files))
