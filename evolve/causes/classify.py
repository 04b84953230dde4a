"""Telling an error's cause from its text."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

from evolve.causes.vocabulary import Cause, Owner
from evolve.causes.wordings import GENERIC, SPECIFIC, Rule

_EDGE = 3000
"""How much of each end of a long text is read."""
_LONGEST_WAIT = 3600.0

_FRAME = r'(?m)^[ \t|]*File "[^\n]*", line \d+[^\n]*\n(?:[ \t|]{4,}(?!File ")[^\n]*\n)*|^\s+at [^\n]*(?:\n|$)'
_BUG = (
    r"(?m)^(?:uncaught )?(?:key|index|attribute|name|type|unboundlocal|zerodivision|assertion|syntax"
    r"|indentation|recursion|reference|range|notimplemented)error\b(?!.*(?:fetch|terminated|api.?key"
    r"|_token\b|authentication|network|unterminated string|unexpected end of json)).*\s*\Z"
)
_STATUS = (
    r"(?:status(?:[ _]?code)?|code|error|http(?:/[\d.]+)?|returned|response|failed|with)\W{1,5}([45]\d\d)\b(?![.,]\d)"
    r"|^\W*([45]\d\d)\b|[(\[]([45]\d\d)[)\] ]"
)
_WAIT = r"(?:try again|retry|resets?|wait)(?:[ -]after| in)?\W{1,3}(?:(\d+) ?d(?:ays?)?,? ?)?(?:(\d+) ?h(?:ours?|rs?)?,? ?)?(?:(\d+) ?m(?:in(?:ute)?s?)?(?![a-z]),? ?)?(?:([\d.]+)(?! ?ms|[\d.]))?"
_BY_STATUS = {
    401: Cause.CREDENTIALS_INVALID,
    402: Cause.QUOTA_EXHAUSTED,
    403: Cause.CREDENTIALS_INVALID,
    404: Cause.MODEL_UNAVAILABLE,
    408: Cause.CONNECTION_FAILED,
    409: Cause.PROVIDER_UNAVAILABLE,
    410: Cause.MODEL_UNAVAILABLE,
    413: Cause.CONTEXT_OVERFLOW,
    424: Cause.PROVIDER_UNAVAILABLE,
    429: Cause.RATE_LIMITED,
    498: Cause.PROVIDER_UNAVAILABLE,
    499: Cause.CONNECTION_FAILED,
}
_PASSING = (Cause.RATE_LIMITED, Cause.PROVIDER_UNAVAILABLE, Cause.CONNECTION_FAILED)


@dataclass(frozen=True, slots=True)
class ErrorClass:
    cause: Cause
    owner: Owner | None
    retry: bool
    """Whether the same request can succeed after a wait of seconds or minutes."""


def classify_error(text: str, status: int | None = None) -> ErrorClass:
    """Say what caused an error. `status` is the HTTP status, where it is known apart from the text."""
    if len(text) > 2 * _EDGE:
        text = f"{text[:_EDGE]}\n{text[-_EDGE:]}"
    cause, retry = _classify(text, status)
    return ErrorClass(cause, cause.owner, retry)


@lru_cache(maxsize=1024)
def _classify(text: str, status: int | None) -> tuple[Cause, bool]:
    # A stack's frames quote source code, whose words (`timeout=`, `except RateLimitError`) mislead.
    text = re.sub(_FRAME, "", text).lower().replace("’", "'")
    if re.search(_BUG, text):
        return Cause.HARNESS_CRASH, False
    text = " ".join(text.replace("\\n", " ").replace("\\", "").split())
    if rule := _first_match(SPECIFIC, text):
        if rule.cause is Cause.RATE_LIMITED and _stated_wait(text) > _LONGEST_WAIT:
            return Cause.QUOTA_EXHAUSTED, False
        return rule.cause, rule.retry
    stated = re.findall(_STATUS, text)
    status = int("".join(stated[-1])) if stated else status
    if status is not None and status >= 400:
        cause = _BY_STATUS.get(status, Cause.PROVIDER_UNAVAILABLE if status >= 500 else Cause.INVALID_REQUEST)
        return cause, cause in _PASSING
    if rule := _first_match(GENERIC, text):
        return rule.cause, rule.retry
    return Cause.UNKNOWN, False


def _first_match(rules: tuple[Rule, ...], text: str) -> Rule | None:
    return next((rule for rule in rules if _compiled(rule).search(text)), None)


@cache
def _compiled(rule: Rule) -> re.Pattern[str]:
    return re.compile("|".join(rule.patterns))


def _stated_wait(text: str) -> float:
    """The longest wait that the text asks for, in seconds."""
    return max(
        (
            sum(
                int(part.partition(".")[0][:9] or 0) * unit
                for part, unit in zip(parts, (86400, 3600, 60, 1), strict=True)
            )
            for parts in re.findall(_WAIT, text)
        ),
        default=0,
    )
