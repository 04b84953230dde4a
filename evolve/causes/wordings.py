"""How providers, SDKs and runtimes word each fault. Patterns are matched against lower-case text.

The first rule that matches wins. `SPECIFIC` holds the sentences that say what is really wrong, so they
outrank the status code or exception class that wraps them; `GENERIC` holds those wrappers.
"""

from typing import NamedTuple

from evolve.causes.vocabulary import Cause


class Rule(NamedTuple):
    cause: Cause
    retry: bool
    patterns: tuple[str, ...]


def _final(cause: Cause, *patterns: str) -> Rule:
    return Rule(cause, False, patterns)


def _passing(cause: Cause, *patterns: str) -> Rule:
    return Rule(cause, True, patterns)


_RESULT = r"(?:tool|function)[ _-]?(?:call[ _])?(?:result|response|output|message)"
_CALL = r"(?:tool|function)[ _-]?(?:use|call)"
_KEY = r"(?:api[ _-]?key|x-api-key|access[ _-]?key|subscription key|credentials?|(?:auth|bearer|api|access|security) token)"

_PROTOCOL = (
    _final(
        Cause.EMPTY_ERROR_RESULT,
        r"(?:empty|blank).{0,60}is_error|is_error.{0,60}(?:empty|blank)",
        r"tool_?result.{0,80}(?:empty|blank).{0,60}status.{0,20}error",
        r"(?:empty|blank).{0,40}when.{0,30}(?:status|is ?error).{0,30}(?:error|true)",
    ),
    _final(
        Cause.TOOL_RESULT_ORPHANED,
        r"unexpected.{0,5}tool_use_id|unexpected tool[ _]call[ _]id",
        _RESULT + r".{0,50}must have a corresponding.{0,5}" + _CALL,
        r"role .{0,3}(?:tool|function).{0,3} must be a response to",
        r"no (?:matching |corresponding )?(?:tool|function)[ _]call found for",
        r"function response turn comes immediately after",
        r"number of toolresult blocks.{0,60}exceeds",
        r"unexpected role .{0,3}tool.{0,3} after",
        r"tool[ _]call[ _]id.{0,80}(?:not found in|is not found|does not (?:match|exist))",
        r"tool result's tool id.{0,60}not found|tool (?:call )?result does not follow",
        r"tool role.{0,30}no previous assistant message|orphan(?:ed)? " + _RESULT,
        _RESULT
        + r".{0,40}(?:without|has no|with no) (?:a |any )?(?:matching|corresponding|preceding|previous)",
        r"each tool_use must have a single result",
    ),
    _final(
        Cause.TOOL_RESULT_MISSING,
        r"no tool output found|(?:tool_use|ids?).{0,20}(?:found )?without.{0,5}tool_result",
        _CALL + r".{0,60}must (?:be followed by|have a corresponding)",
        r"did not have response messages|insufficient tool messages",
        r"expected toolresult blocks|did not find \d+ .?tool_result",
        r"number of function response parts|not the same number of function calls and responses",
        r"missing " + _RESULT + r"|" + _RESULT + r"s? (?:is |are )?missing|missingtoolresult",
        r"do(?:es)? not have a corresponding toolmessage|unprocessed tool calls",
        r"(?:output|result)s? (?:for|of).{0,20}" + _CALL + r".{0,60}(?:missing|not found)",
        r"expected tool outputs for call_ids|function call turn.{0,30}followed by.{0,20}function response",
    ),
)

_SIZE = (
    _final(
        Cause.CONTEXT_OVERFLOW,
        r"context[ _]?(?:length|window|size|limit)[ _]?(?:has been |was |is )?(?:exceed|overflow|error|reached|full)",
        r"max(?:imum)? (?:context|prompt|input|sequence) (?:length|window|size|tokens?)",
        r"(?:exceed|longer than|larger than|greater than|over|ran out of room in|overflow)\w*.{0,50}context",
        r"(?:prompt|input|conversation|request|payload|messages?|context|body|entity)(?: is| was)? too[ _](?:long|large|big)",
        r"(?:request|prompt|payload|input)_too_(?:large|long)|exceed_context|context overflow",
        r"(?:input|prompt) (?:token count|tokens?|length).{0,60}(?:exceed|too (?:long|large))",
        r"too many (?:input|prompt|total text) (?:tokens|bytes)|too large for model with",
        r"reduce the length of (?:the |your )?(?:messages|prompt|input)|maximum model length|max_model_len",
        r"`?inputs`? tokens \+|model_max_prompt_tokens|exceeded model token limit|range of input length",
        r"request (?:payload |body )?(?:size )?exceeds the (?:maximum|limit)|token limit (?:exceeded|reached)\b(?!.{0,40}(?:minute|day|month))",
    ),
    _final(
        Cause.TRUNCATED_OUTPUT,
        r"unterminated string|eof while parsing|unexpected end of (?:json|data)",
        r"(?:finish|stop)[ _]?reason\W{1,6}(?:is |was |of )?\W?(?:length|max_tokens)|lengthfinishreason",
        r"(?:output|response|reply|completion|tool call|arguments?) (?:was |were |is |got |been )?(?:truncated|cut[ -]off)",
        r"length limit was reached|incomplete.{0,60}max_(?:output_)?tokens|incompleteoutput|maxtokensreached",
        r"response exceeded the \d+ output token|(?:hit|reached) (?:the |its )?(?:max(?:imum)?[ _])?output[ _]token",
        r"max_tokens(?: or model output)?(?: limit)? (?:was )?reached|(?:hit|reached|due to) (?:the |a )?max_tokens",
    ),
)

_ACCOUNT = (
    _final(
        Cause.QUOTA_EXHAUSTED,
        r"per[ _-]?(?:day|month|week)|\b(?:tpd|rpd)\b|(?:daily|monthly|weekly|\d+-hour)\b.{0,30}(?:limit|quota|cap|allow|budget)",
        r"per 86400s|limit: 0\b",
    ),
    _passing(
        Cause.RATE_LIMITED,
        r"per[ _-]?(?:min|sec)|\b(?:tpm|rpm|itpm|otpm)\b|concurren(?:t|cy).{0,30}(?:limit|exceed)",
        r"resource has been exhausted|(?:token|call) rate limit|too many concurrent",
    ),
    _final(
        Cause.QUOTA_EXHAUSTED,
        r"insufficient[ _](?:\w+[ _])?(?:quota|credits?|balance|funds)|exceeded your (?:current|monthly) quota",
        r"(?:credit|account) balance|(?:out of|no|more|all available|enough|purchase|add|any) (?:\w+ )?credits",
        r"billing[ _](?:hard[ _]limit|error|not[ _]active|details|account|is|to be|issue)|payment[ _](?:required|method)",
        r"(?:usage|spend(?:ing)?|credit|budget|plan|key|session)[ _](?:limit|cap)|budget.{0,20}exceeded|exceeded.{0,20}budget",
        r"quota[ _](?:has been |is |was )?(?:exhausted|exceeded|reached|used up)|(?:hit|reached) your (?:\w+ )?limit",
        r"credits? (?:are |is |have been )?(?:exhausted|depleted)|out of (?:extra usage|quota)|arrearage|please recharge",
        r"exhausted your (?:\w+ )?(?:capacity|quota)|余额不足",
    ),
    _final(
        Cause.CREDENTIALS_EXPIRED,
        r"(?:token|session|credentials?|key|signature|login|jwt|sso)\b.{0,70}\bexpired|expired[ _]?(?:\w+ )?(?:token|credential|session|key)",
        r"(?:token|key|session)_?expired|tokenretrievalerror|unauthorizedssotoken|error loading sso token",
        r"invalid_grant|re-?authenticat|refresh[ _]token.{0,50}(?:used|revoked|invalid|reused)|(?:failed|unable) to refresh.{0,30}(?:token|credential)",
        r"aws sso login",
    ),
    _final(
        Cause.MODEL_UNAVAILABLE,
        r"model_not_(?:found|supported|available)|modelnotfound|deployment_?notfound|model_decommissioned",
        r"\b(?:model|deployment|engine)\b.{0,160}(?:not found|not exist|n't exist|decommissioned|retired|end of its life|no longer (?:available|supported))",
        r"\bmodel\b\W{0,3}(?:\S+ )?(?:has been |is |was )(?:deprecated|not (?:supported|available|enabled|allowed))",
        r"(?:unknown|invalid|unsupported|no such|not a valid) model\b|model (?:identifier|name|id) is invalid",
        r"not_found_error.{0,40}model|no endpoints found|no allowed providers|try pulling it|no models? (?:is |are )?loaded",
        r"access to (?:the |this )?(?:model|\S+ model)|not allowed to access model|model access is denied|model use case details",
        r"on-demand throughput isn.t supported|organization must be verified|issue with the selected model",
    ),
    _final(
        Cause.CREDENTIALS_INVALID,
        r"(?:invalid|incorrect|missing|wrong|bad|no|revoked|malformed)[ _](?:\w+[ _]){0,2}" + _KEY,
        _KEY
        + r".{0,70}(?:invalid|not valid|incorrect|missing|not (?:set|found|provided|configured)|must be set|required|revoked|disabled|leaked)",
        r"didn.t provide an api key|(?:unable to|could not) (?:locate|load|resolve|find).{0,20}(?:credentials|authentication)",
        r"keyerror: .\w*(?:api_key|_token)|(?:set|provide|specify) (?:the |an? |your )?\W?\w*api[ _]key|did not find \w*api_key",
        r"(?:account|organization|project).{0,30}(?:deactivated|disabled|suspended)|not logged in|please run /login",
        r"signature we calculated|is not authorized to perform|(?:country|region|location).{0,30}not supported",
    ),
)

_MACHINE = (
    _final(
        Cause.SANDBOX_FAILED,
        r"docker[ .](?:daemon|sock|errors|desktop)|dockerexception|docker_engine|error response from daemon|oci runtime",
        r"error while fetching server api version|no such (?:container|image)|pull access denied|imagepullbackoff|errimagepull",
        r"\bbwrap:|\b(?:runc|containerd|podman|nsjail|sandbox-exec)\b|no space left on device|\benospc\b|oomkilled",
        r"(?:sandbox|container|runtime|pod)\b.{0,80}(?:not running|failed to start|not found|died|exited|crashed|terminated|evicted|not ready|did not start|unhealthy)",
        r"(?:failed|unable|could not|cannot) (?:to )?(?:start|create|build|pull|launch|connect to|initiali[sz]e) (?:the |a )?(?:\w+ )?(?:sandbox|container|image|runtime|docker)",
        r"sandbox(?:error|exception|timeout)|agentruntime\w+error|environment ?start|docker (?:compose|build|run|pull)\b.{0,80}(?:fail|non-zero)",
    ),
    _final(
        Cause.DEPENDENCY_MISSING,
        r"modulenotfounderror|no module named|cannot find (?:module|package)|module_not_found|packagenotfound|distributionnotfound",
        r"command not found|executable (?:file )?(?:not found|doesn.t exist)|not recognized as (?:an internal|the name)",
        r"(?:is|are|be) not installed|n.t installed|pip install|error while loading shared libraries|cannot open shared object",
        r"spawn \S+ enoent|\bsh: (?:\d+: )?\S+: not found|not found (?:in|on) (?:\$|the |your )?path|glibc\w*_[\d.]+. not found",
        r"env: \S+ no such file|please install",
    ),
    _final(
        Cause.CONNECTION_FAILED,
        r"certificate[ _]verif|self[ _-]signed[ _]cert|unable[ _]to[ _](?:get[ _]local[ _]issuer|verify[ _](?:the[ _])?(?:first|leaf))",
        r"x509:|cert(?:ificate)?[ _]has[ _]expired|invalid peer certificate|pkix path|err_tls_cert|wrong_version_number",
        r"unsupportedprotocol|missing an .http|proxy authentication required",
    ),
)

_ENDINGS = (
    _final(
        Cause.REFUSAL,
        r"content[ _]?(?:filter|policy|management policy|moderation)|responsibleai|usage polic|prohibited_content",
        r"(?:finish|stop|block)[ _]?reason\W{1,6}(?:is |was )?(?:refusal|safety|recitation|blocklist)|\brefusal\b",
        r"(?:blocked|flagged|rejected|filtered).{0,50}(?:safety|moderation|guardrail|recitation)|guardrail[ _]intervened",
        r"model refused|i (?:can.?t|cannot|won.t|am unable to|.m unable to) (?:help|assist|comply)|inappropriate content|content exists risk",
        r"requires moderation|data_?inspection_?failed|safety (?:system|reasons|filter)",
    ),
    _final(
        Cause.STEP_LIMIT,
        r"max(?:imum)?[ _-]?(?:number of |allowed )?(?:\w+ )?(?:steps?|turns?|iterations?|rounds?)",
        r"(?:step|turn|iteration|message|call)s?[ _]limit|graphrecursionerror|recursion limit of \d+ reached",
        r"limitsexceeded|exceed the request_limit|cost limit",
    ),
    _final(
        Cause.TIMEOUT,
        r"(?:agent|task|run|rollout|harness|command|tool|execution|episode|job|process|script)\b.{0,120}timed[ -]out",
        r"agenttimeout|timeoutexpired|(?:time|wall[ -]?(?:clock|time))[ _]limit|execution time(?:out)?\b|timeexceeded",
    ),
)

_OUTAGES = (
    _passing(
        Cause.PROVIDER_UNAVAILABLE,
        r"overloaded|(?:over|at|insufficient|no|out of) capacity|high (?:demand|load|traffic)|server is busy|capacity exceeded",
        r"(?:temporarily|currently) unavailable|service[ _]?unavailable|bad gateway|gateway time-?out|no healthy upstream",
        r"server had an error|model is (?:currently |still )?loading|loading model|modelnotready|model(?:timeout|error|streamerror)exception",
        r"upstream connect error|error occurred while processing your request|unexpected error during processing",
    ),
    _passing(
        Cause.RATE_LIMITED,
        r"rate[ _-]?limit|too[ _]?many[ _]?(?:requests|tokens)|throttl|resource[ _]?exhausted|slow down",
    ),
    _final(
        Cause.INVALID_REQUEST,
        r"(?:unsupported|unknown|unrecognized|invalid|missing required|unexpected) (?:request )?(?:parameter|argument|value|field|schema|type)",
        r"extra inputs are not permitted|roles must alternate|must be non-empty|does not support (?:tools|function|image|system)",
        r"invalid[ _]request|unsupportedparams|invalid[ _]argument|invalid json payload|malformed (?:input )?request",
    ),
    _passing(
        Cause.CONNECTION_FAILED,
        r"connection[ _]?(?:error|refused|reset|aborted|closed|failed|lost|timed? ?out|broken|terminated|was)|connect(?:or)?(?:error|timeout)",
        r"\be(?:conn(?:refused|reset|aborted)|timedout|notfound|ai_again|netunreach|hostunreach|pipe)\b|und_err_",
        r"getaddrinfo|name resolution|name or service not known|nodename nor servname|no such host|could not resolve host|dns (?:error|lookup)",
        r"socket hang up|fetch failed|failed to fetch|network (?:error|is unreachable)|no route to host|broken pipe|typeerror: terminated",
        r"(?:server|remote end|peer|stream|socket|other side) ?(?:disconnected|closed)|remote(?:protocolerror|disconnected)|premature(?:ly| close)",
        r"incomplete ?(?:chunked )?read|chunkedencoding|unexpected[ _]eof|eof occurred|\b(?:read|write|proxy|ssl)error|tls handshake|error sending request",
        r"(?:read|write|pool|api|request|headers|body|i/o|idle|socket)[ _]?time(?:d )?out|operation timed out|context deadline exceeded",
        r"(?:could not|cannot|unable to|failed to) (?:connect|establish)|dial tcp|stream error|error decoding response body",
    ),
)

SPECIFIC = (*_PROTOCOL, *_SIZE, *_ACCOUNT, *_MACHINE, *_ENDINGS, *_OUTAGES)

GENERIC = (
    _final(
        Cause.CREDENTIALS_INVALID,
        r"authentication[ _]?(?:error|fail|required)|unauthori[sz]ed|unauthenticated|permission_?(?:denied_?error|error\W+message)",
        r"permission_denied|access ?denied|forbidden|unrecognizedclient|(?:no|default)credentialserror",
    ),
    _final(Cause.INVALID_REQUEST, r"bad ?request|validationexception|unprocessable ?entity"),
    _passing(
        Cause.PROVIDER_UNAVAILABLE,
        r"internal[ _]?(?:server|error)|server[ _]?error|\bapi_error|\bunavailable\b|deadline[ _]exceeded",
        r"provider returned error|try again later|no deployments available",
    ),
    _passing(Cause.CONNECTION_FAILED, r"(?:litellm|openai\.error|requests\.exceptions)\.timeout"),
    _final(Cause.TIMEOUT, r"timeouterror|timed[ -]out|\btimeout\b"),
    _final(
        Cause.HARNESS_CRASH,
        r"traceback \(most recent|\b(?:value|runtime|os|filenotfound|permission|jsondecode|validation|import|memory|unicode\w+)error\b",
        r"\bpanic(?:ked at|:)|segmentation fault|core dumped|un(?:handled|caught) (?:exception|promise|rejection|error)",
        r"object has no attribute|is not (?:subscriptable|iterable|callable|defined|a function|json serializable)",
        r"index out of range|cannot read propert|unexpected keyword argument|nullpointerexception|heap out of memory",
        r"maximum (?:recursion depth|call stack)|validation errors? for|referenced before assignment|codec can.t (?:de|en)code",
    ),
)
