"""Turns whatever a chat server sent into a `Reply`. Only a whole answer is `completed`."""

import email.utils
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec

from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import Ending, Reply, Usage
from eval_sandbox.model.text import decode, one_line
from eval_sandbox.players.chat.apis import Answer, Api, Prompt
from eval_sandbox.players.chat.http import Response
from eval_sandbox.players.hosts.streams.loose import string, table, tables
from eval_sandbox.sandbox.secrets import Secrets

_FINISHED = (None, "", "stop", "end_turn", "stop_sequence", "eos", "eos_token")
_CUT_OFF = ("length", "max_tokens", "model_length", "model_context_window_exceeded")
_REFUSED = ("refusal", "content_filter")

# Both APIs report these under statuses that also mean other things, so the words decide.
_OUT_OF_CREDIT = lazy_regex(
    r"insufficient_quota|exceeded your current quota|credit.balance|spend.limit|usage.limit"
    r"|billing_(error|hard_limit)",
    re.IGNORECASE,
)
_OUT_OF_CONTEXT = lazy_regex(
    r"context.(length|size|window|limit)|prompt is too long|maximum model length", re.IGNORECASE
)
_MODERATED = lazy_regex(r"flagged|moderation|guardrail|content.policy|request blocked", re.I)
_LARGE_IMAGE = lazy_regex(r"image.{0,60}(exceed|too large)|too many images", re.IGNORECASE)
_NO_IMAGES = lazy_regex(r"image|vision|multi-?modal", re.IGNORECASE)
_INLINE_REASONING = lazy_regex(r"\A\s*<think>.*?(</think>\s*|\Z)", re.DOTALL)
_SMALLEST_CONTEXT = 2000
_SECONDS = r"[0-9]{1,9}(\.[0-9]+)?"


def read_response(api: Api, prompt: Prompt, response: Response, secrets: Secrets) -> Reply:
    """Build the reply. Its `detail` lacks a subject: the caller puts the server's name first."""
    text = decode(response.body)
    body = _json_object(text)
    # Redacted first: half of a key, left by the cut, would no longer be found.
    said = one_line(secrets.redact(_error_words(body) or text), 400) or "(an empty body)"
    if response.status // 100 != 2 or body.get("error"):
        return _rejection(api, prompt, response, body, said)
    usage = _usage(api, body)
    try:
        answer = api.answer(body)
    except msgspec.ValidationError:
        detail = f"sent something that is no chat reply: {said} – Check {api.base_variable}."
        return Reply(ending="crashed", detail=detail, usage=usage)
    reply_text = _INLINE_REASONING.sub("", answer.text)
    ending, why = _ending(answer, reply_text, prompt, usage)
    model = body.get("model")
    return Reply(
        reply_text or answer.refusal or "",
        ending,
        why,
        usage=usage,
        model=model if isinstance(model, str) else None,
        text_cut=answer.stop in _CUT_OFF,
    )


def _json_object(text: str) -> dict[str, Any]:
    """Parse a body, or return `{}`. Gemini wraps its errors in a list of one."""
    try:
        body = msgspec.json.decode(text, type=dict[str, Any] | list[dict[str, Any]])
    except (msgspec.DecodeError, RecursionError):
        return {}
    return table(body[0] if isinstance(body, list) and body else body)


def _usage(api: Api, body: Mapping[str, Any]) -> Usage | None:
    try:
        usage = api.usage(body.get("usage"))
    except msgspec.ValidationError:
        return None
    # A server that reports no input tokens does not count tokens at all.
    return usage if usage.input else None


def _ending(
    answer: Answer, text: str, prompt: Prompt, usage: Usage | None
) -> tuple[Ending, str | None]:
    if answer.stop in _CUT_OFF:
        return "timeout", f"cut the reply off at a token limit ({answer.stop})"
    if answer.refusal or answer.stop in _REFUSED:
        return "crashed", f"refused to answer ({'refusal' if answer.refusal else answer.stop})"
    if answer.wants_tool:
        return "crashed", "asked for a tool, and a chat player has none"
    if answer.stop not in _FINISHED:
        return "crashed", f"did not finish the reply ({one_line(answer.stop or '')})"
    if not text.strip():
        return "crashed", "sent an empty reply"
    # Ollama silently drops what does not fit. Each word takes at least one token.
    if usage and _SMALLEST_CONTEXT <= usage.input < (words := _words(prompt)):
        return "timeout", (
            f"read only {usage.input:,} tokens of a prompt of {words:,} words. "
            "Give the model a larger context."
        )
    return "completed", None


def _words(prompt: Prompt) -> int:
    earlier = (f"{exchange.message} {exchange.answer}" for exchange in prompt.history)
    return sum(len(part.split()) for part in (prompt.system, *earlier, prompt.text))


def _error_words(body: Mapping[str, Any]) -> str:
    error = body.get("error") or body
    if not isinstance(error, dict):
        return str(error)
    if not isinstance(error.get("message"), str):
        return ""
    details = error.get("details")
    codes = [error.get("code"), error.get("type")]
    codes.append(details.get("error_code") if isinstance(details, dict) else None)
    named = ", ".join(dict.fromkeys(code for code in codes if isinstance(code, str)))
    return f"[{named}] {error['message']}" if named else str(error["message"])


def _status(response: Response, body: Mapping[str, Any]) -> int:
    """Return the real status. A gateway may send 200 early, and put a later error in the body."""
    error = body.get("error")
    code = error.get("code") if isinstance(error, dict) else None
    return code if response.status == 200 and isinstance(code, int) else response.status


def _rejection(
    api: Api, prompt: Prompt, response: Response, body: Mapping[str, Any], said: str
) -> Reply:
    """Work out from an error response how the move ended, and what the user can do."""
    status = _status(response, body)
    quotas, delay = _google_quota(body)
    retry_after = _retry_after(response.headers) or delay
    passes_soon = status == 429 and (retry_after or "PerMinute" in quotas)
    moderated = _MODERATED.search(said) or "reasons" in table(body, "error", "metadata")
    ending: Ending = "crashed"
    mend = ""
    if status == 402 or "PerDay" in quotas or (_OUT_OF_CREDIT.search(said) and not passes_soon):
        ending = "usage-limit"
    elif status == 429 and "request too large" in said.lower():
        # The account's limit is not the Doer's failure. Other roles are asked again after a crash.
        ending = "crashed" if prompt.role == "doer" else "timeout"
        mend = "The prompt is too large for this account's tokens per minute. Waiting cannot help."
    elif status == 403 and moderated:
        mend = "The server's moderation refused this prompt."
    elif status in (401, 403):
        ending, mend = "login", f"Check {' or '.join(api.key_variables)}."
    elif status == 404 or status // 100 == 3:
        mend = f"Check the model's name and {api.base_variable}."
    elif status != 429 and prompt.images and _LARGE_IMAGE.search(said):
        mend = "Make the images in `show` smaller. Anthropic takes up to 8,000 pixels a side."
    elif status != 429 and (status == 413 or _OUT_OF_CONTEXT.search(said)):
        ending, mend = "timeout", "The prompt is too large for this model."
    elif status != 429 and prompt.images and _NO_IMAGES.search(said):
        mend = "It was sent images: choose a model that can see them, or take them out of `show`."
    elif status in (408, 409, 429) or status >= 500:
        ending = "rate-limit"
    detail = f"answered HTTP {status}: {said}" + (f" – {mend}" if mend else "")
    return Reply(ending=ending, detail=detail, retry_after=retry_after)


def _google_quota(body: Mapping[str, Any]) -> tuple[str, float | None]:
    """Return the names of the quotas that a Google API says are used up, and its retry delay."""
    details = tables(table(body, "error").get("details"))
    violations = (each for detail in details for each in tables(detail.get("violations")))
    delays = (re.fullmatch(f"({_SECONDS})s", string(each.get("retryDelay"))) for each in details)
    names = " ".join(string(violation.get("quotaId")) for violation in violations)
    return names, next((float(delay[1]) for delay in delays if delay), None)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Read `Retry-After`, which holds seconds or a date, as seconds from now."""
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(_SECONDS, value):
        return float(value)
    try:
        when = email.utils.parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return max(0, (when.replace(tzinfo=when.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
