"""The one retry layer: passing faults only, back-off with jitter, and `Retry-After` obeyed."""

from __future__ import annotations

import random
import re
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Any

from .calling import pause
from .conversation import Request
from .replies import Reply, Send

MAX_ATTEMPTS = 6
FIRST_WAIT = 0.5
MAX_WAIT = 120.0
"""Seconds. A provider that asks for longer has hit a usage cap, and the error is raised at once."""

_HOPELESS = re.compile(
    r"exceeded your current quota"
    r"|insufficient.(?:quota|credits?|balance|funds)|credit balance|(?<!/)billing|payment required"
    r"|(?:daily|weekly|monthly|usage|spend\w*) (?:\w+ )?(?:limit|cap|quota)|per.?day|request too large"
    r"|context.(?:length|window)|prompt is too long|certificate.verify|(?:token|key) (?:has |is )?expired",
    re.I,
)
_OUTAGE = re.compile(r"overloaded|(?:service|temporarily).?unavailable|throttl", re.I)
_jitter = random.SystemRandom()  # leaves a harness's own seeded generator alone


async def retry_transient(request: Request, send: Send) -> Reply:
    request = replace(request, sdk_retries=False)
    attempt = 0
    while True:
        attempt += 1
        try:
            return await send(request)
        except Exception as error:
            asked = _retry_after(error)
            if attempt == MAX_ATTEMPTS or asked > MAX_WAIT or not is_transient(error):
                if is_transient(error) or hasattr(
                    error, "status_code"
                ):  # not, say, a reply that did not parse
                    error.retries_are_spent = True  # type: ignore[attr-defined]
                raise
        await pause(max(asked, FIRST_WAIT * 2 ** (attempt - 1)) * _jitter.uniform(1, 1.25))


def gave_up(error: BaseException | None = None) -> bool:
    """Whether `retry_transient` has given up on this error, by default the one being handled."""
    error = error or sys.exc_info()[1]
    while error is not None and not hasattr(error, "retries_are_spent"):
        error = error.__cause__
    return error is not None


def unless_given_up(condition: Callable[[Any], bool] | None = None) -> Callable[[Any], bool]:
    """A `retry=` condition for tenacity that does not repeat the work of `retry_transient`."""

    def should_retry(state: Any) -> bool:
        if state.outcome.failed and gave_up(state.outcome.exception()):
            return False
        return bool(condition(state) if condition else state.outcome.failed)

    return should_retry


def is_transient(error: BaseException) -> bool:
    """Whether the same request can succeed after a short wait."""
    text = f"{error} {error.__cause__ or ''}"
    status = getattr(error, "status_code", None)
    if _HOPELESS.search(text) and not re.search(r"per.?minute.*retry|retry.*per.?minute", text, re.I | re.S):
        return False
    if not isinstance(status, int):
        return any(re.search("Connect|Timeout", kind.__name__) for kind in type(error).__mro__)
    if status >= 500:  # proxies wrap bad requests in a 500, and outages in a 400
        return status != 501 and not re.search(r"invalid_request_error|BadRequest", text)
    return status in (408, 409, 429) or (status == 400 and bool(_OUTAGE.search(text)))


def _retry_after(error: BaseException) -> float:
    headers = getattr(error, "litellm_response_headers", None)
    headers = headers or getattr(getattr(error, "response", None), "headers", None) or {}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = str(headers.get(name, "")).strip()
        if re.fullmatch(r"\d+(?:\.\d+)?", value):
            return float(value) * unit
    try:
        return parsedate_to_datetime(value).timestamp() - time.time()
    except (TypeError, ValueError):
        return 0.0
