"""Tells an outage from a failure, by what a host says about it."""

import re

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import Ending

_STATUS = lazy_regex(
    r'(?:^|status\W{0,3}|code"?:\s*|error:?\s*\(?|HTTP |with )([45]\d\d)\b', re.IGNORECASE
)
_SIGNS: tuple[tuple[Ending, str], ...] = (
    (
        "usage-limit",
        r"usage.?limit|(?:hit|reached) your (?!.{0,30}(?:rate|context).?limit).{0,30}limit"
        r"|(?:daily|weekly|monthly|spend\w*) (?:quota|(?:rate.?)?limit|cap\b)|per.?day"
        r"|credit balance|out of (?:credits|(?:extra )?usage)|insufficient.quota|billing_error"
        r"|TerminalQuotaError|quota will reset|Quota exceeded\. Check your plan",
    ),
    (
        "login",
        r"unauthori[sz]ed|unauthenticated|authenticat(?:e|ion)|not logged in|/login"
        r"|(?:sign|log) ?in again|(?:invalid|incorrect|missing|no|expired).{0,12}api.?key"
        r"|api.?key.{0,20}(?:not valid|invalid|expired|missing|environment variable)"
        r"|missing environment variable|refresh.token|invalid_grant|no models available"
        r"|manual authorization|client is no longer supported|IneligibleTier",
    ),
    (
        "timeout",
        r"prompt.is.too.long|context.(?:window|length)|token count.{0,30}exceeds|TurnLimit"
        r"|max(?:imum)? session turns",
    ),
    (
        "rate-limit",
        r"rate.?limit|too many requests|overloaded|resource.{0,12}exhausted|quota|high demand"
        r"|at capacity|service unavailable|server.error",
    ),
    (
        "unreachable",
        r"connection (?:error|refused|reset|closed|failed|lost)|unable to connect|fetch failed"
        r"|ECONN|ENOTFOUND|EAI_AGAIN|ENETUNREACH|ETIMEDOUT|error sending request|network error"
        r"|waiting for network|stream (?:disconnected|ended)|API Error: terminated|timed out",
    ),
)


def ending_of(message: str, status: int | None = None) -> Ending | None:
    """Classify an API's error as the move's ending. Return `None` if it is of no known kind."""
    message = message[-4000:]
    if status is None and (found := _STATUS.search(message)):
        status = int(found[1])
    if status == 401:
        return "login"
    said = next((end for end, sign in _SIGNS if re.search(sign, message, re.IGNORECASE)), None)
    if said == "usage-limit" or status == 402:
        return "usage-limit"
    if "request too large" in message.lower():  # sent as a 429, but waiting cannot help
        return "crashed"
    if status == 403 and re.search("flagged|moderation", message, re.IGNORECASE):
        return "crashed"
    if status == 403 or "upgrade to plus" in message.lower():  # a plan without Codex
        return "login"
    if status and (status == 429 or status >= 500):
        return "rate-limit"
    return said


def retry_after(message: str) -> float | None:
    found = re.search(r"(?:retry|try again) (?:in|after) (\d{1,5}(?:\.\d+)?) ?s", message, re.I)
    return float(found[1]) if found else None
