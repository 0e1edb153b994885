"""Reads Promptfoo's call to a provider, and shapes the response."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.record import Record, digest_of
from eval_sandbox.model.text import printable

Json = dict[str, Any]

_WORKER_TIMEOUT_MS = 300_000
_SHUTDOWN_SECONDS = 10
"""The time that a stopped trial gets to end its processes and answer."""

_said: set[str] = set()


class Call(Record, frozen=True):
    prompt: str
    config: Json
    label: str | None
    variables: Json
    assertions: list[Any]
    description: str | None
    may_be_cached: bool
    in_worker: bool
    """The call came through Promptfoo's Python worker, which caches answers and limits time."""

    @classmethod
    def of(cls, prompt: object, options: object, context: object, in_worker: bool) -> "Call":
        options, context = table(options), table(context)
        test = table(context, "test")
        return cls(
            prompt if isinstance(prompt, str) else json.dumps(prompt),
            table(options, "config"),
            options.get("label") or None,
            table(context, "vars"),
            list(test.get("assert") or ()),
            test.get("description"),
            in_worker and not context.get("bustCache"),
            in_worker,
        )

    @property
    def folder(self) -> Path:
        """The folder that holds the Promptfoo config."""
        return Path(os.path.abspath(self.config.get("basePath") or "."))

    @property
    def deadline(self) -> float | None:
        """Seconds in which to answer. Past its own limit, Promptfoo may leave the agent running."""
        if not self.in_worker:
            return None
        written = str(self.config.get("timeout") or os.environ.get("REQUEST_TIMEOUT_MS", ""))
        limit = (int(written) if written.isdecimal() else _WORKER_TIMEOUT_MS) / 1000
        return max(limit - _SHUTDOWN_SECONDS, limit / 2)

    @property
    def metrics(self) -> list[str | None]:
        """For each assertion, the metric that its `config` names."""
        return [table(each, "config").get("metric") for each in _flattened(self.assertions)]


def _flattened(assertions: list[Any]) -> Iterator[Json]:
    for assertion in map(table, assertions):
        if assertion.get("type") == "assert-set":
            yield from _flattened(assertion.get("assert") or [])
        else:
            yield assertion


def table(value: object, *keys: str) -> Json:
    """Follow nested `keys` and return the mapping there, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return dict(value) if isinstance(value, Mapping) else {}


def checks_digest(variables: Json) -> str | None:
    """Hash a test's checks, to match them with recorded results. `None` if it has no checks."""
    lists = [variables.get(key) or None for key in ("preconditions", "should", "should_not")]
    return digest_of(lists) if any(lists) else None


def answered(respond: Callable[[Call], Json], call: Call) -> Json:
    """Call `respond`, and turn bad input or disk trouble into the response's `error`."""
    try:
        response = respond(call)
    except (InputError, OSError) as error:
        response = {"error": printable(str(error))}
    if "error" in response:  # the engine has tried again already, where that can help
        response.setdefault("metadata", {})["rateLimitRetryable"] = False
    # The worker cannot write the lone surrogates that stand for a file name's stray bytes.
    clean: Json = json.loads(json.dumps(response, ensure_ascii=False).encode(errors="replace"))
    return clean


def say_warnings(response: Json) -> None:
    """Print each warning once, on stderr: stdout is the worker's control channel."""
    for warning in table(response, "metadata").get("warnings", ()):
        if warning not in _said:
            _said.add(warning)
            print(f"WARNING: aes: {warning}", file=sys.stderr, flush=True)
