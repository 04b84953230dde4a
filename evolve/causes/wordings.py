"""How providers, SDKs and runtimes word each fault. Patterns are matched against lower-case text.

The first rule that matches wins. `SPECIFIC` holds the sentences that say what is really wrong, so they
outrank the status code or exception class that wraps them. What is left falls to `hints`.
"""

from evolve.causes.rule import final, passing
from evolve.causes.vocabulary import Cause

_RESULT = r"(?:tool|function)[ _-]?(?:call[ _])?(?:result|response|output|message)"
_CALL = r"(?:tool|function)[ _-]?(?:use|call)"
_KEY = (
    r"(?:api[ _-]?key|x-api-key|access[ _-]?key|subscription key|credentials?"
    r"|(?:auth|bearer|api|access|security) token)"
)

_PROTOCOL = (
    final(
        Cause.EMPTY_ERROR_RESULT,
        r"(?:empty|blank).{0,60}is_error|is_error.{0,60}(?:empty|blank)",
        r"tool_?result.{0,80}(?:empty|blank).{0,60}status.{0,20}error",
        r"(?:empty|blank).{0,40}when.{0,30}(?:status|is ?error).{0,30}(?:error|true)",
    ),
    final(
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
        r"tool_result.{0,40}previous message does not contain|tool_use_id.{0,60}no corresponding"
        r"|no tool calls but found tool output",
    ),
    final(
        Cause.TOOL_RESULT_MISSING,
        r"no tool output found|(?:tool_use|ids?).{0,20}(?:found )?without.{0,5}tool_result",
        _CALL + r".{0,60}must (?:be followed by|have a corresponding)",
        r"did not have response messages|insufficient tool messages",
        r"expected toolresult blocks|did not find \d+ .?tool_result",
        r"number of function response parts|not the same number of function calls and responses",
        r"missing " + _RESULT + r"|" + _RESULT + r"s? (?:is |are )?missing|missingtoolresult",
        r"do(?:es)? not have a corresponding toolmessage|unprocessed tool calls",
        r"tool ?(?:call|invocation|use)s? must have (?:a|an|its) (?:\w+ )?(?:result|message|response)",
        r"tool[ _](?:call|use)s?\b.{0,60}(?:without|has no|have no|with no) (?:a |any )?(?:\w+ )?"
        r"(?:tool[ _])?(?:result|response|output)",
        r"unanswered tool|does not have a (?:corresponding |matching )?(?:tool )?(?:result|response)"
        r"|tool call and result not match",
        r"(?:output|result)s? (?:for|of).{0,20}" + _CALL + r".{0,60}(?:missing|not found)",
        r"expected tool outputs for call_ids|function call turn.{0,30}followed by.{0,20}function response",
    ),
)

_MALFORMED = (
    # These quote the user's own schema or name a model or a limit, and would be taken for something else.
    final(
        Cause.INVALID_REQUEST,
        r"invalid schema|schema is invalid"
        r"|(?:unsupported|unknown|unrecognized) (?:request )?(?:param|argument)",
        r"max_(?:completion_|output_)?tokens(?:: \d+ > \d+,| is too large: \d+\. this model supports)",
        r"only supported in \S*(?:responses|completions)|not a chat model|unable to submit request because",
        r"no endpoints found that (?:support|can handle)|parameter \S+ does not exist|image.{0,30}exceeds?",
    ),
)

_SIZE = (
    # One request above the whole limit for a minute is a rate limit that no wait can meet.
    final(Cause.RATE_LIMITED, r"request too large.{0,200}(?:per min|tpm)"),
    final(
        Cause.CONTEXT_OVERFLOW,
        r"context[ _]?(?:length|window|size|limit)[ _]?(?:has been |was |is )?"
        r"(?:exceed|overflow|error|reached|full)",
        r"max(?:imum)? (?:context|prompt|input|sequence) (?:length|window|size|tokens?)",
        r"(?:exceed|longer than|larger than|greater than|over|ran out of room in|overflow)\w*.{0,50}context",
        r"(?:prompt|input|conversation|request|payload|messages?|context|body|entity)(?: is| was)? too[ _]"
        r"(?:long|large|big)",
        r"(?:request|prompt|payload|input)_too_(?:large|long)|exceed_context|context overflow",
        r"(?:input|prompt) (?:token count|tokens?|length).{0,60}(?:exceed|too (?:long|large))",
        r"too many (?:input|prompt|total text) (?:tokens|bytes)|too large for model with",
        r"reduce the length of (?:the |your )?(?:messages|prompt|input)|maximum model length|max_model_len",
        r"`?inputs`? tokens \+|model_max_prompt_tokens|exceeded model token limit|range of input length",
        r"tokenize: too many tokens|number of (?:input |prompt )?tokens.{0,40}exceed"
        r"|(?:content|input|output|instructions)\W{0,3}: string too long",
        r"request (?:payload |body )?(?:size )?exceeds the (?:maximum|limit)"
        r"|token limit (?:exceeded|reached)\b(?!.{0,40}(?:minute|day|month))",
    ),
    final(
        Cause.TRUNCATED_OUTPUT,
        r"unterminated string|eof while parsing|unexpected end of (?:json|data)",
        r"(?:finish|stop)[ _]?reason\W{1,6}(?:is |was |of )?\W?(?:length|max_tokens)|lengthfinishreason",
        r"(?:output|response|reply|completion|tool call|arguments?) (?:was |were |is |got |been )?"
        r"(?:truncated|cut[ -]off)",
        r"length limit was reached|incomplete.{0,60}max_(?:output_)?tokens|incompleteoutput|maxtokensreached",
        r"token limit.{0,30}(?:while generating|before any response)"
        r"|increas\w+ (?:the )?\W?max_?(?:output_?)?tokens",
        r"response exceeded the \d+ output token"
        r"|(?:hit|reached) (?:the |its )?(?:max(?:imum)?[ _])?output[ _]token",
        r"max_tokens(?: or model output)?(?: limit)? (?:was )?reached"
        r"|(?:hit|reached|due to) (?:the |a )?max_tokens",
    ),
)

LONG_CAP = final(
    Cause.QUOTA_EXHAUSTED,
    r"per[ _-]?(?:day|month|week)|\b(?:tpd|rpd)\b"
    r"|(?:daily|monthly|weekly|\d+-hour)\b.{0,30}(?:limit|quota|cap|allow|budget)",
    r"per 86400s|limit: 0\b",
)

_ACCOUNT = (
    LONG_CAP,
    passing(
        Cause.RATE_LIMITED,
        r"per[ _-]?(?:min|sec)|\b(?:tpm|rpm|itpm|otpm)\b|concurren(?:t|cy).{0,30}(?:limit|exceed)",
        r"resource has been exhausted|(?:token|call) rate limit|too many concurrent|service tier capacity",
        r"servicequotaexceeded|request rate|rate quota|rate increased too quickly",
    ),
    final(
        Cause.QUOTA_EXHAUSTED,
        r"insufficient[ _](?:\w+[ _])?(?:quota|credits?|balance|funds)"
        r"|exceeded your (?:current|monthly) quota",
        r"(?:credit|account) balance"
        r"|(?:out of|no|more|all available|enough|purchase|add|any) (?:\w+ )?credits",
        r"billing[ _](?:hard[ _]limit|error|not[ _]active|details|account|is|to be|issue)"
        r"|payment[ _](?:required|method)",
        r"(?:usage|spend(?:ing)?|credit|budget|plan|key|session)[ _](?:limit|cap)|budget.{0,20}exceeded"
        r"|exceeded.{0,20}budget",
        r"quota[ _](?:has been |is |was )?(?:exhausted|exceeded|reached|used up)"
        r"|(?:hit|reached) your (?:\w+ )?limit",
        r"credits? (?:are |is |have been )?(?:exhausted|depleted)|out of (?:extra usage|quota)|arrearage"
        r"|please recharge|not[ _]enough[ _](?:balance|credit)",
        r"exhausted your (?:\w+ )?(?:capacity|quota)|余额不足",
    ),
    final(Cause.CREDENTIALS_INVALID, r"invalid or (?:has )?expired (?:api )?key|invalid or expired api"),
    final(
        Cause.CREDENTIALS_EXPIRED,
        r"(?:token|session|credentials?|key|signature|login|jwt|sso)\b.{0,70}\bexpired"
        r"|expired[ _]?(?:\w+ )?(?:token|credential|session|key)",
        r"(?:token|key|session)_?expired|tokenretrievalerror|unauthorizedssotoken|error loading sso token",
        r"invalid_grant|re-?authenticat|refresh[ _]token.{0,50}(?:used|revoked|invalid|reused)"
        r"|(?:failed|unable) to refresh.{0,30}(?:token|credential)",
        r"aws sso login|(?:token|credential) refresh (?:failed|error)|(?:sign|log)(?:ging|ing)? ?in again"
        r"|refresherror|requestexpired",
    ),
    final(
        Cause.MODEL_UNAVAILABLE,
        r"model_not_(?:found|supported|available)|modelnotfound|deployment_?notfound|model_decommissioned",
        r"\b(?:models?|deployment|engine)\b.{0,160}"
        r"(?:not found|not exist|n't exist|decommissioned|retired|end of its life"
        r"|no longer (?:available|supported))",
        r"\bmodel\b\W{0,3}(?:\S+ )?(?:has been |is |was )"
        r"(?:deprecated|not (?:supported|available|enabled|allowed))"
        r"(?!.{0,60}(?:right now|try again|moment))",
        r"(?:unknown|invalid|unsupported|no such|not a valid) model\b"
        r"|model (?:identifier|name|id) is invalid",
        r"not_found_error.{0,40}model|no endpoints (?:found|available matching)|no allowed providers"
        r"|try pulling it"
        r"|no models? (?:is |are )?loaded",
        r"access to (?:the |this )?(?:model|\S+ model)|not allowed to access model|model access is denied"
        r"|model use case details",
        r"on-demand throughput isn.t supported|organization must be verified|issue with the selected model",
        r"resourcenotfoundexception|regionerror|model.{0,40}only available"
        r"|(?:failed|unable) to (?:load|find) (?:the )?model"
        r"|model requires more system memory",
    ),
    final(
        Cause.CREDENTIALS_INVALID,
        r"(?:invalid|incorrect|missing|wrong|bad|no|revoked|malformed)[ _](?:\w+[ _]){0,2}" + _KEY,
        _KEY
        + (
            r".{0,70}(?:invalid|not valid|incorrect|missing|not (?:set|found|provided|configured)"
            r"|must be set|required|revoked|disabled|leaked)"
        ),
        r"didn.t provide an api key"
        r"|(?:unable to|could not) (?:locate|load|resolve|find).{0,20}(?:credentials|authentication)",
        r"keyerror: .\w*(?:api_key|_token)|(?:set|provide|specify) (?:the |an? |your )?\W?\w*api[ _]key"
        r"|did not find \w*api_key",
        r"(?:account|organization|project).{0,30}(?:deactivated|disabled|suspended)|not logged in"
        r"|please run /login",
        r"signature we calculated|is not authorized to perform"
        r"|(?:country|region|location).{0,30}not supported",
    ),
)

_MACHINE = (
    final(
        Cause.DEPENDENCY_MISSING,
        r"^(?!.*(?:daemon|runc)).*executable file not found|docker: (?:command )?not found",
    ),
    passing(
        Cause.SANDBOX_FAILED,
        r"(?:docker|daemon|sandbox|container).{0,300}"
        r"(?:toomanyrequests|rate limit|tls handshake timeout|i/o timeout)|pull rate limit",
    ),
    final(
        Cause.SANDBOX_FAILED,
        r"docker[ .](?:daemon|sock|errors|desktop)|dockerexception|docker_engine|error response from daemon"
        r"|oci runtime",
        r"error while fetching server api version|no such (?:container|image)|pull access denied"
        r"|imagepullbackoff|errimagepull",
        r"new namespace|user namespaces|buildimageerror|error building image|imagenotfound"
        r"|no matching manifest|port is already allocated",
        r"\bbwrap:|\b(?:runc|containerd|podman|nsjail|sandbox-exec)\b|no space left on device|\benospc\b"
        r"|oomkilled",
        r"(?:sandbox|container|runtime|pod)\b.{0,80}"
        r"(?:not running|failed to start|not found|died|exited|crashed|terminated|evicted|not ready"
        r"|did not start|unhealthy)",
        r"(?:failed|unable|could not|cannot) (?:to )?"
        r"(?:start|run|create|build|pull|launch|resume|connect to|initiali[sz]e) (?:the |a )?(?:\w+ )?"
        r"(?:sandbox|container|image|runtime|docker)",
        r"sandbox(?:error|exception|timeout)|agentruntime\w+error|environment ?start"
        r"|docker (?:compose|build|run|pull)\b.{0,80}(?:fail|non-zero)",
    ),
    final(
        Cause.DEPENDENCY_MISSING,
        r"modulenotfounderror|no module named|cannot find (?:module|package)|module_not_found"
        r"|packagenotfound|distributionnotfound",
        r"command not found|executable (?:file )?(?:not found|doesn.t exist)"
        r"|not recognized as (?:an internal|the name)",
        r"(?:is|are|be) not installed|n.t installed|pip install|error while loading shared libraries"
        r"|cannot open shared object",
        r"spawn \S+ enoent|\bsh: (?:\d+: )?\S+: not found|not found (?:in|on) (?:\$|the |your )?path"
        r"|glibc\w*_[\d.]+. not found",
        r"\b(?:cli|binary|program)(?: tool)? (?:was |is )?not found",
        r"env: \S+ no such file|please install|npm install -g|(?:apt|apt-get|brew) install"
        r"|no such file or directory: .[a-z][\w-]{1,15}.$",
        r"(?:could not|cannot|unable to) (?:find|locate|import).{0,40}"
        r"(?:command|executable|binary|package|cli\b)|missing (?:optional )?dependenc",
    ),
    final(
        Cause.CONNECTION_FAILED,
        r"certificate[ _]verif|self[ _-]signed[ _]cert"
        r"|unable[ _]to[ _](?:get[ _]local[ _]issuer|verify[ _](?:the[ _])?(?:first|leaf))",
        r"x509:|cert(?:ificate)?[ _]has[ _]expired|invalid peer certificate|pkix path|err_tls_cert"
        r"|wrong_version_number",
        r"unsupportedprotocol|missing an .http|proxy authentication required",
    ),
)

_ENDINGS = (
    final(
        Cause.REFUSAL,
        r"content[ _]?(?:filter|policy|management policy|moderation)|responsibleai|usage polic"
        r"|prohibited_content",
        r"(?:finish|stop|block)[ _]?reason\W{1,6}(?:is |was )?(?:refusal|safety|recitation|blocklist)"
        r"|\brefusal\b",
        r"(?:blocked|flagged|rejected|filtered).{0,50}(?:safety|moderation|guardrail|recitation)"
        r"|guardrail[ _]intervened",
        r"model refused|i (?:can.?t|cannot|won.t|am unable to|.m unable to) (?:help|assist|comply)"
        r"|inappropriate content|content exists risk",
        r"(?:response|prompt|candidate|content|output) (?:was |is |has been )?blocked|blockedprompt"
        r"|violat\w+.{0,30}(?:polic|guideline|terms)",
        r"requires moderation|data_?inspection_?failed|safety (?:system|reasons|filter)",
    ),
    final(
        Cause.STEP_LIMIT,
        r"max(?:imum)?[ _-]?(?:number of |allowed )?(?:\w+ )?(?:steps?|turns?|iterations?|rounds?)",
        r"(?:step|turn|iteration|message|call)s?[ _]limit|graphrecursionerror|recursion limit of \d+ reached",
        r"limitsexceeded|exceed the request_limit|cost limit",
    ),
    final(
        Cause.TIMEOUT,
        r"\b(?:agent|task|run|rollout|harness|command|tool|execution|episode|job|process|script)\b.{0,120}"
        r"(?<!request )(?<!connection )(?<!read )(?<!operation )(?<!handshake )(?<!connect )timed[ -]out",
        r"agenttimeout|timeoutexpired|(?:time|wall[ -]?(?:clock|time))[ _]limit|execution time(?:out)?\b"
        r"|timeexceeded",
    ),
)

_OUTAGES = (
    passing(
        Cause.PROVIDER_UNAVAILABLE,
        r"overloaded|(?:over|at|insufficient|no|out of) capacity|high (?:demand|load|traffic)"
        r"|server is busy|capacity exceeded",
        r"(?:temporarily|currently) unavailable|(?:service|upstream|provider)[ _]?unavailable|bad gateway"
        r"|gateway time-?out|no healthy upstream",
        r"server had an error|model is (?:currently |still )?loading|loading model|modelnotready"
        r"|model(?:timeout|error|streamerror)exception",
        r"upstream connect error|error occurred while processing your request"
        r"|unexpected error during processing",
    ),
    passing(
        Cause.RATE_LIMITED,
        r"rate[ _-]?limit|too[ _]?many[ _]?(?:requests|tokens)|throttl|resource[ _]?exhausted|slow down",
    ),
    final(
        Cause.INVALID_REQUEST,
        r"(?:unsupported|unknown|unrecognized|invalid|missing required|unexpected) (?:request )?"
        r"(?:parameter|argument|value|field|schema|type)",
        r"extra inputs are not permitted|roles must alternate|must be non-empty"
        r"|does not support (?:tools|function|image|system)",
        r"unsupportedparams|invalid json payload|malformed (?:input )?request",
    ),
    passing(
        Cause.CONNECTION_FAILED,
        r"stream (?:ended|closed|terminated|interrupted|was reset)|incomplete stream|end of stream"
        r"|connection attempts failed|: eof\b",
        r"connection[ _]?(?:error|refused|reset|aborted|closed|failed|lost|timed? ?out|broken|terminated"
        r"|was)|connect(?:or)?(?:error|timeout)",
        r"\be(?:conn(?:refused|reset|aborted)|timedout|notfound|ai_again|netunreach|hostunreach|pipe)\b"
        r"|und_err_",
        r"getaddrinfo|name resolution|name or service not known|nodename nor servname|no such host"
        r"|could not resolve host|dns (?:error|lookup)",
        r"socket hang up|fetch failed|failed to fetch|network (?:error|is unreachable)|no route to host"
        r"|broken pipe|typeerror: terminated",
        r"(?:server|remote end|peer|stream|socket|other side) ?(?:disconnected|closed)"
        r"|remote(?:protocolerror|disconnected)|premature(?:ly| close)",
        r"incomplete ?(?:chunked )?read|chunkedencoding|unexpected[ _]eof|eof occurred"
        r"|\b(?:read|write|proxy|ssl)error|tls handshake|error sending request",
        r"(?:read|write|pool|api|request|headers|body|i/o|idle|socket)[ _]?time(?:d )?out"
        r"|operation timed out|context deadline exceeded",
        r"(?:could not|cannot|unable to|failed to) (?:connect|establish)|dial tcp"
        r"|error decoding response body",
    ),
)

SPECIFIC = (*_PROTOCOL, *_MALFORMED, *_SIZE, *_ACCOUNT, *_MACHINE, *_ENDINGS, *_OUTAGES)
