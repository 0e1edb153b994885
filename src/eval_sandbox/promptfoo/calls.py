"""What Promptfoo hands to a provider, and what all of our answers have in common."""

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
_WINDING_UP = 10
"""Seconds that a stopped trial gets to end its processes and answer."""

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
    """It came through Promptfoo's Python worker, which has a cache and a clock."""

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
        """The config's."""
        return Path(os.path.abspath(self.config.get("basePath") or "."))

    @property
    def deadline(self) -> float | None:
        """Seconds in which to answer. Past its own limit, Promptfoo may leave the agent running."""
        if not self.in_worker:
            return None
        written = str(self.config.get("timeout") or os.environ.get("REQUEST_TIMEOUT_MS", ""))
        limit = (int(written) if written.isdecimal() else _WORKER_TIMEOUT_MS) / 1000
        return max(limit - _WINDING_UP, limit / 2)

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
    """The mapping under those keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return dict(value) if isinstance(value, Mapping) else {}


def checks_digest(variables: Json) -> str | None:
    """Tells whether recorded results are those of a test's checks. `None` when it has none."""
    lists = [variables.get(key) or None for key in ("preconditions", "should", "should_not")]
    return digest_of(lists) if any(lists) else None


def answered(respond: Callable[[Call], Json], call: Call) -> Json:
    """Whatever keeps a test from being judged is the provider's `error`."""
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
    """Each once. Not on stdout, which is the worker's control channel."""
    for warning in table(response, "metadata").get("warnings", ()):
        if warning not in _said:
            _said.add(warning)
            print(f"WARNING: aes: {warning}", file=sys.stderr, flush=True)
