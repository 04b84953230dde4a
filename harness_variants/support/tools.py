"""The agent's tools. Each is a call to the order service at $ORDERS_URL."""

import json
import os
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

ORDER = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
ADDRESS = {
    "type": "object",
    "properties": {"order_id": {"type": "string"}, "address": {"type": "string"}},
    "required": ["order_id", "address"],
}
TOOLS = [
    {"type": "function", "function": {"name": "get_order", "description": "Order.", "parameters": ORDER}},
    {"type": "function", "function": {"name": "cancel_order", "description": "Undo.", "parameters": ORDER}},
    {"type": "function", "function": {"name": "refund_order", "description": "Undo.", "parameters": ORDER}},
    {"type": "function", "function": {"name": "set_address", "description": "Edit.", "parameters": ADDRESS}},
]


def get_order(order_id):
    """Show an order's item, total, status and address, and the days since it was delivered."""
    return call_service("GET", order_id)


def cancel_order(order_id):
    """Cancel an order that has not been shipped."""
    return call_service("POST", order_id, "/cancel")


def refund_order(order_id):
    """Pay back the total of a delivered order."""
    return call_service("POST", order_id, "/refund")


def set_address(order_id, address):
    """Change where an order that has not been shipped will go."""
    return call_service("POST", order_id, "/address", {"address": address})


FUNCTIONS = {function.__name__: function for function in (get_order, cancel_order, refund_order, set_address)}


def execute(name, arguments):
    try:
        return FUNCTIONS[name](**json.loads(arguments))
    except (KeyError, TypeError, ValueError) as error:
        return f"Error: {error!r}"


def call_service(method, order_id, action="", body=None):
    url = f"{os.environ['ORDERS_URL']}/orders/{quote(str(order_id), safe='')}{action}"
    data = json.dumps(body or {}).encode() if method == "POST" else None
    try:
        with urlopen(Request(url, data, {"Content-Type": "application/json"}, method=method)) as response:
            return response.read().decode()
    except HTTPError as error:
        return f"Error {error.code}: {error.read().decode()}"
