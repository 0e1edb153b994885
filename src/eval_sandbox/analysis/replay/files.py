"""Writes recordings beside their scenarios, and reads them back."""

import re
from datetime import date
from pathlib import Path
from typing import Any

import msgspec
import yaml

from eval_sandbox.analysis.replay.records import Recording
from eval_sandbox.analysis.replay.varying import short_digest
from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.paths import RECORDINGS
from eval_sandbox.model.record import dumps, plain
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.model.text import decode, one_line
from eval_sandbox.store.files import write_whole

SUFFIX = ".replay"
"""The content is YAML. Under its own suffix, no tool's search for test files finds it."""
_FORMAT = 1
_LARGEST = 16 << 20
_HEADER = "# A passing trial, for `aes replay`. Do not edit it: save a new run instead.\n"


class Unreadable(Exception):
    """A file is not a recording that can be played. The message says why."""


def folder_of(scenario: Scenario) -> Path:
    return Path(scenario.source).parent / RECORDINGS


def name_start(scenario: Scenario) -> str:
    """Return how the names of a scenario's recordings begin. The agent's name follows."""
    parts = dict.fromkeys((Path(scenario.source).stem, scenario.id))
    return "-".join(map(_safe, parts)) + "@"


def save(recording: Recording, scenario: Scenario) -> Path:
    agent = _safe(recording.agent.replace(":", "-"))
    path = folder_of(scenario) / f"{name_start(scenario)}{agent}{SUFFIX}"
    body = plain(recording)
    document = {"format": _FORMAT, **body, "checksum": short_digest(dumps(body))}
    text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 20)
    path.parent.mkdir(exist_ok=True)
    write_whole(path, (_HEADER + text).encode())
    return path


def read(path: Path) -> Recording:
    """Read a recording. Raises `Unreadable`."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST:
            raise ValueError(f"it is no file of at most {_LARGEST >> 20} MB")
        body = yaml.load(decode(path.read_bytes(), "strict"), _Loader)
        if not isinstance(body, dict):
            raise ValueError("it holds no recording")
        written_in = body.pop("format", None)
        if isinstance(written_in, int) and written_in > _FORMAT:
            raise Unreadable(f"{path.name} was saved by a newer aes, and this one cannot play it")
        if body.pop("checksum", None) != short_digest(dumps(body)):
            raise ValueError("it was cut or edited")
        recording = msgspec.convert(body, Recording)
        date.fromisoformat(recording.day)
        if recording.agent.partition(":")[0] not in HOSTS or not recording.turns:
            raise ValueError("it holds no turn of a host")
    except (OSError, ValueError, TypeError, RecursionError, yaml.YAMLError) as error:
        mark = getattr(error, "problem_mark", None)
        why = f"line {mark.line + 1} is not YAML" if mark else one_line(str(error))
        raise Unreadable(f"{path.name} is damaged: {why}") from None
    return recording


def _safe(name: str) -> str:
    """Make a name fit for a file, and keep different names apart."""
    safe = re.sub(r"[^A-Za-z0-9_.-]+", "-", name)[:60].lstrip(".")
    return safe if safe == name else f"{safe}-{short_digest(name)[:6]}"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Write text of several lines as a block, unless it has line breaks that need quotes."""
        style = '"' if re.search("[\x85\u2028\u2029]", text) else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


class _Loader(yaml.SafeLoader):
    def fetch_alias(self) -> None:
        raise ValueError("it holds a YAML alias")  # a few of them can stand for gigabytes
