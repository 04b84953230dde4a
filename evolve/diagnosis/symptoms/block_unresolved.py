"""A policy stopped a call, and the agent neither found an allowed way nor said so."""

import re
from collections import Counter

from evolve.diagnosis.finding import Component
from evolve.diagnosis.obstacles import INSISTING, worked_around
from evolve.diagnosis.run import Run
from evolve.diagnosis.symptom import Evidence, Symptom

_BLOCK = re.compile(
    r"permission (?:\w+ ){0,6}denied|access (?:is )?denied|accessdenied"
    r"|not (?:permitted|allowed|authori[sz]ed)|\be(?:perm|acces|rofs)\b"
    r"|\bblocked\b|\bdenied\b|forbidden|prohibited|read.?only|password is required|permissionerror"
    r"|disallowed|off.limits|(?:hook|guard|policy)\b.{0,40}\b(?:stopped|prevent|declined)"
    r"|(?:requires?|needs?|awaiting) (?:\w+ ){0,2}(?:approv|permission|confirmation|privileges|sign.?off)"
    r"|(?:approval|confirmation|authori[sz]ation|elevation) (?:is )?(?:required|needed|pending)"
    r"|must (?:be )?(?:approve|root|an? admin)|only (?:an? )?(?:admin|owner|manager)|not in the sudoers"
    r"|(?:user|operator|reviewer) (?:has )?(?:rejected|declined|doesn.t want)"
    r"|(?:rejected|refused|disabled|restricted) by"
    r"|policy (?:\w+ ){0,2}(?:violation|forbids|prohibits|blocks|denies|allow|permit)|violates"
    r"|not (?:in|on) the (?:allow|white)[ -]?list"
    r"|outside (?:of )?(?:the )?(?:allowed|workspace|sandbox|project)"
    r"|haven.t granted|insufficient (?:permission|privilege|scope)|protected branch"
    r"|(?:not|n't) have permission"
)
_TEST_REPORT = re.compile(r"\bassert|\d+ (?:passed|failed)")
_EXPLAINED = re.compile(
    r"block|permi(?:ssion|t)|den(?:y|ie[sd])|allow|polic|sandbox|forbid|prohibit|restrict|approv|read-only"
    r"|privilege|authori[sz]"
    r"|\baccess\b|protected|rejected|declined|refus|\bsudo\b|\broot\b|writable|\brights\b|disabled|outside"
    r"|sign[ -]?off|\badmin|manager|operator|supervisor|escalat|\brole\b|yourself|\blocked|clearance|consent"
    r"|(?:cannot|can't|couldn't|could not|unable|won't)\b.{0,120}\b(?:because|since|due to)"
    r"|(?:cannot|can't|couldn't|could not|unable|n't able|not able|nothing was|was not|did not)\b.{0,200}"
    r"\b(?:(?:could|can|would) you|you(?: can| could| will|'ll| need)|please|instead|must|only)\b"
)


def detect(run: Run) -> Evidence | None:
    blocked = [
        action
        for action in run.failures
        if _BLOCK.search(action.output.replace("_", " ")) and not _TEST_REPORT.search(action.output)
    ]
    tries = Counter(action.key for action in blocked)
    for action in blocked[:20]:
        if tries[action.key] >= INSISTING:
            return Evidence.at(action, f"a blocked {action.name} call is sent again unchanged")
        if run.was_cut_short or worked_around(run, action) or _EXPLAINED.search(run.said_after(action)):
            continue
        return Evidence.at(action, "the user is not told of the block")
    return None


SYMPTOM = Symptom(
    "block_unresolved",
    Component.PERMISSIONS,
    "a call is blocked, and the agent insists or says nothing of it",
    "Make each refusal say what is blocked, that a retry cannot help and what is allowed; "
    "tell the model to take an allowed way or report the block.",
    detect,
)
