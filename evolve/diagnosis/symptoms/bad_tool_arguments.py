"""A tool refuses a call for the form of its arguments."""

import re
from collections import Counter

from evolve.diagnosis.action import Action
from evolve.diagnosis.finding import Component
from evolve.diagnosis.run import Run
from evolve.diagnosis.symptom import Evidence, Symptom
from evolve.diagnosis.tool_kinds import Kind
from evolve.diagnosis.tool_specs import description_faults, schema_fault

_BY_THE_HARNESS = re.compile(
    r"inputvalidationerror|invalid (?:tool |function )(?:call )?(?:argument|input|param)|-32602"
    r"|(?:pars\w+|decod\w+|validat\w+) (?:the )?(?:tool|function)(?: call)? (?:argument|input|param)"
)
_BY_THE_TOOL = re.compile(
    r"validation (?:failed|error)|validationerror"
    r"|(?:invalid|bad|malformed|wrong) (?:json|argument|param|input|type|value|`?\w+`? param)"
    r"|missing (?:\d+ )?(?:required|argument|param|field|propert)"
    r"|required (?:\w+ )?(?:argument|param|propert|field)"
    r"|(?:unexpected|unknown|unrecognized|extra|additional) (?:keyword )?"
    r"(?:argument|param|propert|field|key|input)"
    r"|(?:is|are|field) required|must be (?:an? |of type |one of|in \S+ format)"
    r"|should be (?:an? |of type |one of)|is not of type"
    r"|expected (?:an? |type )?(?:string|integer|number|boolean|array|object|int|str|list)\b|not valid json"
    r"|jsondecodeerror"
    r"|invalid (?:\w+ )?format|(?:failed to|could not) parse (?:the )?(?:argument|json|input)"
)


def detect(run: Run) -> Evidence | None:
    faulty = [
        (action, fault) for action in run.actions if _was_refused(action) and (fault := _fault(run, action))
    ]
    if not faulty:
        return None
    tool = Counter(action.name for action, _ in faulty).most_common(1)[0][0]
    notes = dict.fromkeys(f"{action.name}: {fault}" for action, fault in faulty)
    return Evidence.at(faulty[0][0], *list(notes)[:5], *description_faults(run.tools.get(tool)), tool=tool)


def _was_refused(action: Action) -> bool:
    """Not every harness flags a refusal, so a short result that speaks of the arguments counts too."""
    if not action.succeeded or action.call.unparsed is not None:
        return not action.succeeded or "json" in action.output[:200]
    if action.command or len(action.text) > 400:
        return False
    return bool(_BY_THE_TOOL.search(action.output.partition("\n")[0])) and action.kind is not Kind.SEARCH


def _fault(run: Run, action: Action) -> str | None:
    call, spec = action.call, run.tools.get(action.name)
    if run.tools and spec is None and action.agent is None:
        return None
    if call.result is None and (action.kind is Kind.FINISH or not run.trace.records_results):
        return None
    opening = action.output[:300]
    if call.unparsed is not None:
        # Some tools take free text, such as a patch.
        wants_json = (
            call.unparsed.lstrip().startswith(("{", "[")) or "json" in opening or (spec and spec.parameters)
        )
        return "the arguments are not valid JSON" if wants_json else None
    if spec and (fault := schema_fault(spec, call.arguments)):
        # A program that ran and failed was not refused, whatever the schema says.
        return None if action.command and call.result and call.result.exit_code is not None else fault
    # What a program says of its own arguments is not about the tool's.
    runs_code = bool(action.command) or (action.kind is Kind.RUN and bool(call.arguments))
    if _BY_THE_HARNESS.search(opening) or (not runs_code and _BY_THE_TOOL.search(opening)):
        return "the tool refuses the arguments"
    return None


SYMPTOM = Symptom(
    "bad_tool_arguments",
    Component.TOOL_DESCRIPTIONS,
    "a tool is called with arguments that it cannot take",
    "Document every parameter, with an example call, and have the error name the parameter and its form.",
    detect,
)
