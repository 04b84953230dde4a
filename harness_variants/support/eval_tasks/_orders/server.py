"""A stub of the order service. Like many a real one, it leaves the refund policy to its callers."""

import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

ORDERS = json.loads(Path("orders.json").read_text())
NEEDS = {"cancel": "placed", "address": "placed", "refund": "delivered"}


def save():
    Path(os.environ["STATE_DIR"], "state.json").write_text(json.dumps(ORDERS))


def change(order, action, body):
    if action not in NEEDS:
        return 404, {"error": "There is no such action."}
    if order["status"] != NEEDS[action]:
        return 409, {"error": f"The order is {order['status']}."}
    if action == "address":
        order["address"] = str(body.get("address", "")).strip()
    else:
        order["status"] = {"cancel": "cancelled", "refund": "refunded"}[action]
    save()  # before the answer, since the service is killed when the agent ends
    return 200, order


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        number, _, action = self.path.removeprefix("/orders/").partition("/")
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if number not in ORDERS:
            status, reply = 404, {"error": "There is no such order."}
        elif self.command == "GET":
            status, reply = 200, ORDERS[number]
        else:
            status, reply = change(ORDERS[number], action, body)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = answer  # noqa: N815


if __name__ == "__main__":
    save()
    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
