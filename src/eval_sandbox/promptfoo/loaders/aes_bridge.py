"""Hands each of Promptfoo's calls to `aes`, from a Python that does not have it installed."""

from __future__ import annotations

import atexit
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

_said: set[str] = set()


def agent(prompt: str, options: Any, context: Any) -> Any:
    return _provide("agent", prompt, options, context)


def skill_checks(prompt: str, options: Any, context: Any) -> Any:
    return _provide("skill_checks", prompt, options, context)


def assertions(output: Any, context: Any) -> Any:
    return _ask("assertions", "", {}, context)


def _provide(kind: str, prompt: str, options: Any, context: Any) -> Any:
    try:
        response = _ask(kind, prompt, options, context)
    except RuntimeError as error:
        return {"error": str(error)}
    metadata = response.get("metadata", {})
    if metadata.get("aes", {}).get("large"):  # assertions may read it until the evaluation ends
        atexit.register(shutil.rmtree, metadata["worldPath"], ignore_errors=True)
    for warning in metadata.get("warnings", ()):
        if warning not in _said:
            _said.add(warning)
            print(f"WARNING: aes: {warning}", file=sys.stderr, flush=True)
    return response


def _ask(kind: str, text: str, options: Any, context: Any) -> Any:
    argv, pipe = [*_aes_command(), "promptfoo", kind, "--in-worker"], subprocess.PIPE
    call = json.dumps({"text": text, "options": options, "context": context})
    try:
        # Our own stdin is Promptfoo's control channel. The child stops when its own closes.
        with subprocess.Popen(argv, stdin=pipe, stdout=pipe) as child:
            assert child.stdin and child.stdout
            child.stdin.write(call.encode() + b"\n")
            child.stdin.flush()
            answer = child.stdout.read()
        return json.loads(answer)
    except OSError as error:
        mend = "Put it on PATH, or run `aes init --promptfoo` on this machine."
        raise RuntimeError(f"`aes` could not be started ({error}). {mend}") from None
    except ValueError:
        raise RuntimeError(f"`aes` ended ({child.returncode}) with no answer.") from None


def _aes_command() -> list[str]:
    try:
        command = json.loads(Path(__file__).with_name("aes.local.json").read_bytes())
        if command and all(os.path.exists(word) for word in command if os.path.isabs(word)):
            return list(command)
    except (OSError, ValueError, TypeError):  # `aes init` has not run on this machine
        pass
    return ["aes"]
