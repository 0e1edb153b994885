"""Scripts for the stub model, in acts that suit every host, and each host's calls for them."""

import json
import re
import shlex
from dataclasses import dataclass, field

from eval_sandbox.stub_model.messages import Call, Fail, Say


@dataclass
class Load:
    """Load a skill as this host's models do."""

    skill: str


@dataclass
class Read:
    path: str


@dataclass
class Write:
    path: str
    content: str


@dataclass
class Shell:
    command: str


@dataclass
class Mcp:
    server: str
    tool: str
    args: dict = field(default_factory=dict)


def when(text, then, otherwise):
    """Branch on whether the request holds a text. Each side is a turn or a whole script."""
    return lambda request: then if text in request.text else otherwise


def choose(script, request):
    """Return the answer to this request. Past its end, a script repeats its last turn."""
    while callable(script) or isinstance(script, list):
        script = script(request) if callable(script) else script[min(request.turn, len(script) - 1)]
    acts = script if isinstance(script, tuple) else (script,)
    if isinstance(acts[0], Fail):
        return acts[0]
    # Pi speaks Anthropic's API too.
    translate = _pi_call if "bash" in request.tools else _CALLS[request.host]
    return [Say(act) if isinstance(act, str) else translate(request, act) for act in acts]


def host_of(request):
    if request.path.endswith("/responses"):
        return "codex" if "codex" in request.headers.get("originator", "") else "pi"
    return "claude" if request.path.endswith("/messages") else "gemini"


def skill_file(request, skill):
    """Where the request says that the skill is; for one not on offer, a path to nothing."""
    name = re.escape(skill)
    in_pi = rf"<name>{name}</name>.*?<location>(.*?)</location>"
    in_codex = rf"^- {name}\b[^\n]*\(file: ([^\n]*SKILL\.md)\)"
    found = re.search(f"{in_pi}|{in_codex}", request.text, re.DOTALL | re.MULTILINE)
    path = (found[1] or found[2]) if found else f".agents/skills/{skill}/SKILL.md"
    alias, _, rest = path.partition("/")
    root = re.search(rf"^- `{re.escape(alias)}` = `(.*)`", request.text, re.MULTILINE)
    return f"{root[1]}/{rest}" if root else path


def _pi_call(request, act):
    match act:
        case Load(skill):
            return Call("read", {"path": skill_file(request, skill)})
        case Read(path):
            return Call("read", {"path": path})
        case Write(path, content):
            return Call("write", {"path": path, "content": content})
        case Shell(command):
            return Call("bash", {"command": command})
    return act


def _claude_call(request, act):
    match act:
        case Load(skill):
            return Call("Skill", {"skill": skill})
        case Read(path):
            return Call("Read", {"file_path": path})
        case Write(path, content):
            return Call("Write", {"file_path": path, "content": content})
        case Shell(command):
            return Call("Bash", {"command": command})
        case Mcp(server, tool, args):
            return Call(f"mcp__{server}__{tool}", args)
    return act


def _codex_call(request, act):
    if isinstance(act, Load):
        act = Read(skill_file(request, act.skill))
    match act:
        case Read(path):
            call = Call("exec_command", {"cmd": f"cat {shlex.quote(path)}"})
        case Write(path, content):
            lines = "".join(f"+{line}\n" for line in content.splitlines())
            patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"
            call = Call("apply_patch", patch)
        case Shell(command):
            call = Call("exec_command", {"cmd": command, "yield_time_ms": 30000})
        case Mcp(server, tool, args):
            call = Call(tool, args, f"mcp__{server}")
        case _:
            return act
    if "exec" not in request.tools:
        return call
    name = "__".join(filter(None, (call.namespace, call.tool))).replace("-", "_")
    script = f"const r = await tools.{name}({json.dumps(call.args)});"
    script += "text(typeof r?.output == 'string' ? r.output : r)"
    return Call("exec", '// @exec: {"yield_time_ms": 60000}\n' + script)


def _gemini_call(request, act):
    match act:
        case Load(skill):
            return Call("activate_skill", {"name": skill})
        case Read(path):
            return Call("read_file", {"file_path": path})
        case Write(path, content):
            return Call("write_file", {"file_path": path, "content": content})
        case Shell(command):
            return Call("run_shell_command", {"command": command})
        case Mcp(server, tool, args):
            return Call(f"mcp_{server}_{tool}", args)
    return act


_CALLS = {"claude": _claude_call, "codex": _codex_call, "gemini": _gemini_call, "pi": _pi_call}
