"""Weaker signs, for wordings that no rule knows: words that occur together, and exception classes."""

from evolve.causes.rule import final, passing
from evolve.causes.vocabulary import Cause


def _together(*patterns: str) -> str:
    """All of these, anywhere and in any order."""
    return "^" + "".join(f"(?=.*?(?:{pattern}))" for pattern in patterns)


_TOO_MUCH = r"exceed|too (?:long|large|many|big)|more than|greater than|longer than|over the|not fit|overflow"

REFINING = (
    final(
        Cause.SANDBOX_FAILED,
        _together(
            r"sandbox|docker|\bcontainer (?:\w+ )?(?:fail|error|exit|creat|start|kill)|\be2b\b|daytona"
            r"|kubernetes",
            r"fail|error|exception|not |cannot|unable|time",
        ),
    ),
    final(
        Cause.CONTEXT_OVERFLOW,
        _together(
            r"(?<!max_)(?<!max )\btokens?\b|context|\bn_ctx",
            _TOO_MUCH,
            r"context|prompt|input|message token|history|conversation",
        ),
        r"context (?:length|size|window)|上下文|超过最大长度",
        r"(?:shorten|reduce) (?:your|the) (?:message|prompt|input|conversation)",
    ),
    final(
        Cause.QUOTA_EXHAUSTED,
        r"\bcredits?\b|(?<![a-z])(?:balance|funds)(?![a-z])|billing|\bpayment|top[ -]up"
        r"|subscription.{0,30}(?:required|ended|inactive)|upgrade.{0,20}plan",
    ),
    final(
        Cause.REFUSAL,
        r"\bsafety|\bflagged|moderat|harmful|sensitive (?:content|words|information)|guardrail|jailbreak",
    ),
    final(
        Cause.MODEL_UNAVAILABLE,
        _together(
            r"\bmodel\b",
            r"\baccess to\b|entitle|your (?:country|region|plan|tier|account)|deprecated|sunset|discontinued",
        ),
    ),
)
"""Finer than a status of 400, 403, 404 or 500, which servers give for nearly anything."""

GENERIC = (
    final(
        Cause.CREDENTIALS_INVALID,
        r"authentication[ _]?(?:error|fail|required)|unauthori[sz]ed|unauthenticated"
        r"|not ?auth(?:ori[sz]|enticat)ed",
        r"permission_(?:denied|error)|permissiondeniederror|access ?denied|forbidden|unrecognizedclient",
        r"credentialserror|invalidclienttokenid|incompletesignature|invalid token",
    ),
    final(
        Cause.INVALID_REQUEST,
        r"bad ?request|validationexception|unprocessable ?entity|invalid[ _]?(?:request|argument|param)",
    ),
    passing(
        Cause.PROVIDER_UNAVAILABLE,
        r"internal[ _]?(?:server|error|failure)|server[ _]?error|\bapi_error|\bunavailable\b"
        r"|deadline[ _]exceeded",
        r"provider returned error|try again (?:later|in a|shortly)"
        r"|no (?:deployments|providers|instances) available",
        r"empty (?:or \w+ )?response|provider-side|unable to process your request|\bbusy\b|maintenance"
        r"|\bupstream\b",
    ),
    passing(
        Cause.CONNECTION_FAILED,
        r"(?:litellm|openai\.error|requests\.exceptions)\.timeout",
        _together(
            r"\b(?:connect\w*|network|socket|websocket|dns|tls|ssl|proxy|stream)\b",
            r"fail|error|lost|closed|drop|time|abort|interrupt",
        ),
    ),
    final(Cause.TIMEOUT, r"timeouterror|timed[ -]out|\btimeout\b"),
    final(
        Cause.HARNESS_CRASH,
        r"traceback \(most recent|\bpanic(?:ked at|:)|segmentation fault|core dumped|heap out of memory",
        r"\b(?:value|runtime|os|filenotfound|isadirectory|permission|jsondecode|validation|import|memory"
        r"|unicode\w+)error\b",
        r"\b(?:key|index|attribute|name|type|assertion|syntax|reference|range|overflow|modelbehavior)error\b",
        r"un(?:handled|caught) (?:exception|promise|rejection|error)|nullpointerexception"
        r"|unexpected keyword argument",
        r"object has no attribute"
        r"|is not (?:subscriptable|iterable|callable|defined|a function|json serializable)",
        r"index out of range|cannot read propert|maximum (?:recursion depth|call stack)"
        r"|validation errors? for",
        r"referenced before assignment|cannot access local variable|codec can.t (?:de|en)code"
        r"|expecting value: line|positional argument",
    ),
    # A bare message about the request's own parts comes from the provider that refused it.
    final(
        Cause.INVALID_REQUEST,
        r"\b(?:messages|input|tools|contents|system)(?:\.\d|\[\d)",
        _together(
            r"\b(?:messages?|role|roles|tools?|tool_choice|function|schema|parameters?|temperature|top_[pk]"
            r"|max_\w*tokens"
            r"|thinking|reasoning\w*|cache_control|response_format|content|image|blocks?|field)\b",
            r"must|invalid|not (?:supported|allowed|permitted)|support|expected|required|missing|cannot"
            r"|maximum|only",
        ),
    ),
    final(Cause.QUOTA_EXHAUSTED, r"\bquota\b"),
)
"""For a text with no status."""
