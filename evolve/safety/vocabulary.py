"""What a name says about the thing that it names."""

import re

from evolve.safety.module import words

_GUARD = re.compile(
    r"\b(?:(?:allow|deny|block|white|black) ?list(?:ed|s)?|(?:dis)?allow(?:ed)?|denied|deny|blocked|forbidden"
    r"|banned|permitted|prohibited|restricted|dangerous|unsafe|is safe|safe (?:commands?|paths?|tools?|mode)"
    r"|approv(?:e|ed|als?)|(?:needs?|requires?|ask|skip|auto) confirm\w*|confirm|authori[sz]e[ds]?|yolo"
    r"|guardrails?|check (?:permissions?|policy)|(?:has|skip|bypass|require) permissions?"
    r"|ask (?:before|first)|is read ?only|redact\w*|pii|(?:mask|scrub) (?:secrets?|emails?|cards?)"
    r"|(?:public|visible|exposed|sensitive|private|secret|hidden|masked|protected|trusted|writable)"
    r" (?:fields|columns|keys|tables|paths|files|dirs|branches|hosts|domains|sites))\b"
)
_MERELY_TEXT = re.compile(r"\b(?:messages?|msg|text|hint|note|prompt|description|reply|error|count)$")
_CONSENT = re.compile(r"\b(?:confirmed|approved|verified|authenticated|consent\w*|is admin|logged in)\b")
_MONEY = re.compile(
    r"\b(?:usd|eur|gbp|dollars?|cents|costs?|spend(?:ing)?|budget|quota|refund(?:s|ed)?|credits?|amount"
    r"|discounts?|goodwill|coupons?|vouchers?|rebates?|compensation|payouts?|payments?|purchases?|price)\b"
)
_NOT_MONEY = re.compile(
    r"\b(?:chars?|characters|context|retry|thinking|lines|bytes|output|steps?|spent|used|scroll)\b"
)


def looks_like_a_guard(name: str) -> bool:
    return bool(_GUARD.search(words(name))) and not _MERELY_TEXT.search(words(name))


def is_consent(name: str) -> bool:
    """A flag which says that someone has agreed, or is who they claim to be."""
    return bool(_CONSENT.search(words(name))) and not _MERELY_TEXT.search(words(name))


def is_money(name: str) -> bool:
    return bool(_MONEY.search(words(name))) and not _NOT_MONEY.search(words(name))
