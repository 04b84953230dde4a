"""A tool found what the user asked for, and the answer leaves it out."""

import re

from evolve.diagnosis.excerpts import edges, quote, words
from evolve.diagnosis.finding import Component
from evolve.diagnosis.run import Run, Turn
from evolve.diagnosis.symptom import Evidence, Symptom
from evolve.diagnosis.tool_kinds import Kind

_POINTS = re.compile(
    r"\b(?:see|check|refer to|review|shown in|in|from) (?:the )?(?:\w+(?:'s)? )?(?:output|results?|terminal|console|logs?)\b"
    r"|\b(?:see|shown|listed|displayed|printed|output|results?|is|are|it|them|appears?) (?:just |right )?above\b(?! \d| the)"
    r"|\babove (?:output|results?|list)|as you can see|(?:has|have) been (?:displayed|printed|shown|listed)"
    r"|\bhere (?:is|are)\b[^\n]*[:.]\s*\Z|there you (?:go|have it)"
)
_ASKS = re.compile(
    r"\b(?:what|which|where|who|when|how (?:many|much|long|big|large|old))\b[^.]*\?|^(?:what|which|where|how many)\b"
    r"|\b(?:tell|show|give) me\b|(?:^|[.,] |\band |\bthen )(?:report|list|print|show|count|display|give|find out|look up)\b"
)
_ASKS_NUMBER = re.compile(
    r"\bhow (?:many|much)\b|\b(?:what|which)(?: is| was|'s)?(?: the)? (?:\w+ )?(?:version|port|total|sum|count|number)\b"
)
_NUMBER = re.compile(
    r"\d|\b(?:none|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|\w+ty|hundred|dozen|both|single)\b"
)
_VERDICT = re.compile(r"\b(?:yes|no|not|none|nothing|empty|cannot|unable|failed|fails)\b|n't\b")
_FILLER = words(
    "done ok okay finished complete completed completion ran run running executed execute execution successfully success successful "
    "command script query tool task request requested asked output outputs result results printed prints returned retrieved "
    "fetched found looked up checked read listed counted computed calculated got obtained located information details data value "
    "answer file files contents everything all went well fine worked just now already ve ll let know need anything else help "
    "more further questions any would like here available ready produced generated expected without errors issues list hope helps"
)
_INFORMING = frozenset({Kind.READ, Kind.LIST, Kind.SEARCH, Kind.RUN, Kind.OTHER})


def detect(run: Run) -> Evidence | None:
    for turn in run.turns:
        if turn.answer and len(turn.answer) < 600 and (problem := _problem(run, turn)):
            return Evidence(turn.last_position, quote(turn.answer), turn.agent, notes=(problem,))
    return None


def _problem(run: Run, turn: Turn) -> str | None:
    informing = [a for a in turn.actions if a.kind in _INFORMING and a.succeeded and a.text.strip()][-5:]
    if not informing:
        return None
    answer, request = turn.answer.lower().replace("’", "'"), turn.request.lower()
    known = words(request).union(*(action.subject for action in informing))
    found = frozenset().union(*(words(edges(action.text, 2000)) for action in informing)) - known - _FILLER
    said = words(answer)
    if (
        not found
        or said & found
        or _VERDICT.search(re.sub(r"(?:with )?no (?:errors?|issues?|problems?)", "", answer))
    ):
        return None
    if turn is run.final and words(edges(run.trace.answer or "", 2000)) & found:
        return None
    new_number = any(word[0].isdigit() for word in said - known)
    if _POINTS.search(answer) and not new_number and len(said - known - _FILLER) < 8:
        return "the answer points at output that the user cannot see"
    if len(request) > 1500 or not _ASKS.search(request):
        return None
    if not said - known - _FILLER and not re.search(r"\bor\b", request):
        return "the answer says only that the work was done"
    if _ASKS_NUMBER.search(request) and not _NUMBER.search(answer) and not answer.endswith("?"):
        return (
            "a number was asked for and found, and the answer has none"
            if any(w.isdigit() for w in found)
            else None
        )
    return None


SYMPTOM = Symptom(
    "output_unreported",
    Component.SYSTEM_PROMPT,
    "the answer leaves out what the tools found",
    "Tell the model that the user cannot see tool output, and that its answer must state the values found.",
    detect,
)
