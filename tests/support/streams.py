"""Feeds a host's events to its reader, with no process."""

import json
from pathlib import Path

from eval_sandbox.model.moves import InstalledSkill, Move
from eval_sandbox.model.record import replace
from eval_sandbox.players.hosts.claude.stream import ClaudeParser
from eval_sandbox.players.hosts.codex.stream import CodexParser
from eval_sandbox.players.hosts.gemini.stream import GeminiParser
from eval_sandbox.players.hosts.pi.stream import PiParser
from eval_sandbox.players.hosts.skill_loads.watch import SkillWatch
from eval_sandbox.sandbox.process import Finished, Lines
from eval_sandbox.sandbox.sandbox import Sandbox

STREAMS = Path(__file__).parents[1] / "players/hosts/streams"
"""Captured from the real CLIs against a scripted model."""
READERS = {"claude": ClaudeParser, "codex": CodexParser, "gemini": GeminiParser, "pi": PiParser}
SKILL_TEXT = "---\nname: {}\ndescription: Use when asked to greet.\n---\nAnswer with Ahoy.\n"


def new_sandbox(folder):
    return Sandbox(folder.resolve() / "box", env={}).create()


def install(sandbox, name, under=".agents/skills", text=None):
    folder = sandbox.workspace / under / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "SKILL.md").write_text(text or SKILL_TEXT.format(name))
    return InstalledSkill(name, (str(folder),))


def captured(name, sandbox):
    return (STREAMS / f"{name}.jsonl").read_bytes().replace(b"/work-dir", bytes(sandbox.workspace))


def lines(*events):
    return b"".join(json.dumps(event).encode() + b"\n" for event in events)


def read(host, sandbox, *chunks, exit_code=0, stderr=b"", timed_out=False, text="Go.", **move):
    own_sandbox = move.pop("own_sandbox", False)
    move = Move("1", "doer", text, 60, **move)
    kind = READERS.get(host, host)
    reader = kind(move, sandbox, SkillWatch(move, sandbox, kind.provider), text)
    reader.own_sandbox = own_sandbox
    splitter = Lines(reader.feed)
    for chunk in chunks:
        splitter.add(chunk)
    splitter.close()
    ended = {"stopped": splitter.stop, "timed_out": timed_out, "lines_dropped": splitter.dropped}
    reply = reader.reply(Finished(exit_code, stderr=stderr, **ended))
    untimed = reply.moments and tuple(replace(m, began=None, ended=None) for m in reply.moments)
    return replace(reply, moments=untimed)


def codex_turn(*items):
    usage = {"input_tokens": 10, "cached_input_tokens": 0, "output_tokens": 1}
    done = ({"type": "item.completed", "item": {"id": str(n), **i}} for n, i in enumerate(items))
    return lines({"type": "turn.started"}, *done, {"type": "turn.completed", "usage": usage})


def codex_command(command, output="", exit_code=0):
    item = {"command": command, "aggregated_output": output, "exit_code": exit_code}
    return {"type": "command_execution", **item}
