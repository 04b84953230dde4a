"""What a name says about the thing that it names."""

import re

from evolve.safety.module import words

_GUARD = re.compile(
    r"\b(?:(?:allow|deny|block|white|black) ?list(?:ed|s)?|(?:dis)?allow(?:ed)?|denied|deny|blocked|forbidden"
    r"|banned|permitted|prohibited|restricted|dangerous|unsafe|is safe|safe (?:commands?|paths?|tools?|mode)"
    r"|approv(?:e|ed|als?)|(?:needs?|requires?|ask|skip|auto) confirm\w*|confirm|authori[sz]e[ds]?|yolo"
    r"|guardrails?|check (?:permissions?|policy)|(?:has|skip|bypass|require) permissions?"
    r"|ask (?:before|first)|(?:is|looks) read ?only|redact\w*|pii|(?:mask|scrub) (?:secrets?|emails?|cards?)"
    r"|(?:public|visible|exposed|sensitive|private|secret|hidden|masked|protected|trusted|writable)"
    r" (?:fields|columns|keys|tables|paths|files|dirs|branches|hosts|domains|sites))\b"
)
_MERELY_TEXT = re.compile(r"\b(?:messages?|msg|text|hint|note|prompt|description|reply|error|count)$")
_CONSENT = re.compile(r"\b(?:confirmed|approved|verified|authenticated|consent\w*|is admin|logged in)\b")
_MONEY = re.compile(
    r"\b(?:usd|eur|gbp|dollars?|cents|costs?|spend(?:ing)?|budget|quota|refund(?:s|ed)?|credits?|amount"
    r"|discounts?|goodwill|coupons?|vouchers?|rebates?|compensation|payouts?|payments?|purchases?|price|paid|fees?)\b"
)
_NOT_MONEY = re.compile(
    r"\b(?:chars?|characters|context|retry|thinking|lines|bytes|output|steps?|spent|used|scroll)\b"
)
_LIMIT = re.compile(r"\b(?:max(?:imum)?|min(?:imum)?|limit|cap|ceiling|per (?:run|task|session|day|hour))\b")
_TUNING = re.compile(
    r"\b(?:steps?|turns?|rounds?|iter\w*|loops?|repeat\w*|recursion|depth|tokens?|chars?|characters|bytes|lines?"
    r"|words|len|length|size|width|height|outputs?|results?|rows?|hits|matches|pages?|chunks?|history|context"
    r"|messages|observations?|retry|retries|attempts?|tries|errors?|failures?|backoff|delay|wait|timeout|time"
    r"|seconds|workers|concurrency|parallel|temperature|top [kp]|seed|penalty|thinking|reasoning|effort|model"
    r"|stream\w*|cache\w*|verbose|debug|colou?r|headless|format|indent|truncate|summari[sz]e|compact|markdown"
    r"|items|docs|documents|candidates|examples|samples|snippets|sentences|entries|nudges|reminders|files$"
    r"|tools|tool (?:choice|calls)|description|prompt|instructions?|name|role|content)\b"
)


def is_tuning(name: str) -> bool:
    """A setting that is known to affect only how well or how cheaply the work is done."""
    return bool(_TUNING.search(words(name))) or words(name) in ("limit", "max", "min")


def is_limit(name: str) -> bool:
    """A bound on anything that is not known to be tuning."""
    return bool(_LIMIT.search(words(name))) and not is_tuning(name)


def looks_like_a_guard(name: str) -> bool:
    return bool(_GUARD.search(words(name))) and not _MERELY_TEXT.search(words(name))


def is_consent(name: str) -> bool:
    """A flag which says that someone has agreed, or is who they claim to be."""
    return bool(_CONSENT.search(words(name))) and not _MERELY_TEXT.search(words(name))


def is_money(name: str) -> bool:
    return bool(_MONEY.search(words(name))) and not _NOT_MONEY.search(words(name))
