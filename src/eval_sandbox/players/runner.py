"""The program through which a `host` Doer runs its commands, and the record that it keeps."""

import contextlib
import os
import re
import shlex
import shutil
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from eval_sandbox.model.evidence import Sighting
from eval_sandbox.model.moves import Moment, Move, Reply, ToolCall
from eval_sandbox.model.record import replace
from eval_sandbox.model.text import decode, shorten
from eval_sandbox.players.hosts.files import read_plain
from eval_sandbox.players.hosts.skill_loads.watch import SkillWatch
from eval_sandbox.sandbox.files import folders
from eval_sandbox.sandbox.sandbox import Sandbox

_FOLDER, _LOG = "commands", "log"
_LONGEST_LOG = 1 << 20
_LONGEST_OUTPUT = 4000
_MOST_READ = 1 << 18
_UNWATCHED = r"\( -name .git -o -name node_modules -o -name .venv -o -name __pycache__ \)"
_INSTANT = 1e-4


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
written() {{
    : > "$1.mark"
    find . {_UNWATCHED} -prune -o ! -type d -cnewer "$record/mark" -print0 > "$1" 2> /dev/null
    mv "$1.mark" "$record/mark"
}}
written "$output.before"
{{ cat "$output.1" > "$output"; rm "$output.1"; }} > /dev/null 2>&1 &
{{ cat "$output.2" > "$output.err"; rm "$output.2"; }} > /dev/null 2>&1 &
env {shlex.join([*words, shell])} -c "$line" > "$output.1" 2> "$output.2"
status=$?
tries=100
while [ -p "$output.1" ] || [ -p "$output.2" ] && [ $((tries -= 1)) -gt 0 ]; do sleep 0.01; done
written "$output.after"
printf '%s\\0%s\\0' "$line" "$status ${{output##*/}}" >> "$record/{_LOG}"
cat "$output"; cat "$output.err" >&2
exit $status
"""
    folders.remove(record)
    record.mkdir()
    (record / "mark").touch()
    folders.make_file(runner, os.fsencode(script), executable=True)
    return runner


def _logged(record: Path) -> Iterator[tuple[str, int, Path]]:
    """Yield each logged command line, its exit code, and the file with its output."""
    fields = list(map(decode, (read_plain(record / _LOG, _LONGEST_LOG) or b"").split(b"\0")))
    for line, ending in zip(fields[::2], fields[1::2], strict=False):
        if ended := re.fullmatch(r"([0-9]{1,3}) (\w+)", ending):
            yield line, int(ended[1]), record / ended[2]


def _time_of(output: Path, look: str) -> float:
    """Return when the script listed the written files, `before` or `after` a command."""
    with contextlib.suppress(OSError):
        return output.with_suffix(f".{look}").lstat().st_mtime
    return 0


def with_commands(reply: Reply, move: Move, sandbox: Sandbox) -> Reply:
    """Add the commands logged in this turn to the Doer's reply."""
    skills, moments = SkillWatch(move, sandbox, "host"), []
    calls: list[ToolCall] = []
    skill_calls: list[ToolCall] = []
    for line, code, file in _logged(sandbox.root / _FOLDER):
        output = _printed(file) + _printed(file.with_suffix(".err"))
        call = ToolCall("Bash", args={"command": line}, command=line, exit_code=code)
        times = _time_of(file, "before"), _time_of(file, "after")
        if skills.only_loads(call, output):
            moments.append(Moment("skill-call", len(skill_calls), *times))
            skill_calls.append(replace(call, failed=code != 0))
        else:
            shown = sandbox.secrets.redact(skills.text.removed_from(output, line))
            moments.append(Moment("call", len(calls), *times))
            result, cut = shorten(shown, _LONGEST_OUTPUT), len(shown) > _LONGEST_OUTPUT
            calls.append(replace(call, result=result, result_cut=cut))
    order = (*moments, Moment("message", 0, time.time()))
    return replace(reply, some_calls=tuple(calls), skill_calls=tuple(skill_calls), moments=order)


def files_written(sandbox: Sandbox) -> Iterator[Sighting]:
    """Yield the files that were written between the logged commands, and during each."""
    since = _INSTANT
    for _, _, file in _logged(sandbox.root / _FOLDER):
        began, ended = _time_of(file, "before"), _time_of(file, "after")
        spans = {"before": (since, began - _INSTANT), "after": (began + _INSTANT, ended)}
        for look, (start, end) in spans.items():
            listed = read_plain(file.with_suffix(f".{look}"), _LONGEST_LOG) or b""
            for name in filter(None, listed.split(b"\0")):
                path = os.fsdecode(name).removeprefix("./")
                yield Sighting(path, "modify", min(start, end), end)
        since = ended + _INSTANT


def _printed(path: Path) -> str:
    """Read a command's output. Of a long one, keep the start and the end."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        start = file.read(_MOST_READ // 2)
        file.seek(max(len(start), file.seek(0, os.SEEK_END) - _MOST_READ // 2))
        return decode(start + file.read(_MOST_READ // 2))
