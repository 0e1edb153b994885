"""The program through which a `host` Doer runs its commands, and the record that it keeps."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from eval_sandbox.model.moves import Move, ToolCall
from eval_sandbox.model.record import replace
from eval_sandbox.model.text import decode, shorten
from eval_sandbox.players.hosts.files import read_plain
from eval_sandbox.players.hosts.skill_loads.watch import SkillWatch
from eval_sandbox.sandbox import folders
from eval_sandbox.sandbox.sandbox import Sandbox

_FOLDER, _LOG = "commands", "log"
_LONGEST_LOG = 1 << 20
_LONGEST_OUTPUT = 4000
_MOST_READ = 1 << 18


def write_runner(sandbox: Sandbox, inherited: Mapping[str, str]) -> Path:
    """Write the script that runs and logs a command with the scenario's mocks and variables.

    The shell of the AI that plays `host` has neither.
    """
    own = {name: value for name, value in sandbox.env.items() if inherited.get(name) != value}
    words = [f"{name}={value}" for name, value in (own | {"PATH": sandbox.env["PATH"]}).items()]
    record, runner = sandbox.root / _FOLDER, sandbox.root / "run"
    shell = shutil.which("bash") or "/bin/sh"  # agents write for bash
    # A background server keeps the pipes open, so the script waits only a second for them to close.
    script = f"""#!/bin/sh
line=${{*:-$(cat)}}
record={shlex.quote(str(record))}
output=$(mktemp "$record/XXXXXXXX") && mkfifo "$output.1" "$output.2" || exit
cd {shlex.quote(str(sandbox.workspace))} || exit
{{ cat "$output.1" > "$output"; rm "$output.1"; }} > /dev/null 2>&1 &
{{ cat "$output.2" > "$output.err"; rm "$output.2"; }} > /dev/null 2>&1 &
env {shlex.join([*words, shell])} -c "$line" > "$output.1" 2> "$output.2"
status=$?
tries=100
while [ -p "$output.1" ] || [ -p "$output.2" ] && [ $((tries -= 1)) -gt 0 ]; do sleep 0.01; done
printf '%s\\0%s\\0' "$line" "$status ${{output##*/}}" >> "$record/{_LOG}"
cat "$output"; cat "$output.err" >&2
exit $status
"""
    folders.remove(record)
    record.mkdir()
    folders.make_file(runner, os.fsencode(script), executable=True)
    return runner


def commands_run(move: Move, sandbox: Sandbox) -> tuple[ToolCall, ...]:
    """Return the commands logged in this turn, except those that only read a skill."""
    record, skills, calls = sandbox.root / _FOLDER, SkillWatch(move, sandbox, "host"), []
    fields = list(map(decode, (read_plain(record / _LOG, _LONGEST_LOG) or b"").split(b"\0")))
    for line, ending in zip(fields[::2], fields[1::2], strict=False):
        if ended := re.fullmatch(r"([0-9]{1,3}) (\w+)", ending):
            output = _printed(record / ended[2]) + _printed(record / f"{ended[2]}.err")
            call = ToolCall("Bash", args={"command": line}, command=line, exit_code=int(ended[1]))
            if not skills.only_loads(call, output):
                shown = sandbox.secrets.redact(skills.text.removed_from(output, line))
                calls.append(replace(call, result=shorten(shown, _LONGEST_OUTPUT)))
    return tuple(calls)


def _printed(path: Path) -> str:
    """Read a command's output. Of a long one, keep the start and the end."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        start = file.read(_MOST_READ // 2)
        file.seek(max(len(start), file.seek(0, os.SEEK_END) - _MOST_READ // 2))
        return decode(start + file.read(_MOST_READ // 2))
