"""How Claude Code shows skills to its model."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from eval_sandbox.players.hosts import files
from eval_sandbox.players.hosts.shown.wire import Listed, Wire
from eval_sandbox.players.hosts.streams.loose import parse, tables
from eval_sandbox.sandbox.process import LONGEST_LINE
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.stub_model.messages import Call, Request, strings_in

_MOST_READ = 256 << 20
_LIST = re.compile(r"The following skills are available[^\n]*\n\n(- (?:[^\n]+\n?)+)")
_ENTRY = re.compile(r"^- (.+?)(?: \([^)\n]*\))?(?:: (.*))?$", re.MULTILINE)
"""`- FOLDER (NAME): DESCRIPTION`. The last two parts may each be missing."""


class ClaudeWire(Wire):
    def skill_list(self, sent: Sequence[str]) -> list[Listed]:
        # A skill that becomes available later, such as one with `paths`, comes in a further list.
        lists = (found for text in sent for found in _LIST.findall(text))
        entries = (entry for each in lists for entry in _ENTRY.finditer(each))
        return [Listed(entry[1], entry[2] or "", None, entry[0]) for entry in entries]

    def load_call(self, skill: Listed, request: Request) -> Call:
        return Call("Skill", {"skill": skill.name})

    def recording_variables(self, sandbox: Sandbox) -> dict[str, str]:
        return {"OTEL_LOG_RAW_API_BODIES": f"file:{_request_folder(sandbox)}"}

    def recorded(self, sandbox: Sandbox) -> Iterator[str]:
        """Read the request files, and delete them: each repeats the whole conversation."""
        room = _MOST_READ
        folder = files.own_folder(sandbox, _request_folder(sandbox))
        for path in folder.glob("*.json"):
            if room > 0 and path.name.endswith(".request.json"):
                data = files.read_plain(path, LONGEST_LINE) or b""
                room -= len(data)
                messages = tables((parse(data) or {}).get("messages"))
                yield from strings_in([m for m in messages if m.get("role") != "assistant"])
            if not path.is_dir():
                path.unlink(missing_ok=True)


def _request_folder(sandbox: Sandbox) -> Path:
    return sandbox.home / ".claude/requests"
