"""The back end for macOS, which runs each command under a Seatbelt profile.

It has not been tested on a Mac, so `auto` does not choose it, and it tests itself before a run.
"""

import os
import tempfile
from functools import cache
from pathlib import Path

from eval_sandbox.model.record import replace
from eval_sandbox.model.text import one_line
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.backends.base import Access, Command
from eval_sandbox.sandbox.backends.copy import Copy
from eval_sandbox.sandbox.backends.mounts import ancestors, plan_for

PROGRAM = "/usr/bin/sandbox-exec"
"""By its full path, so that nothing on PATH can stand in for it."""

# Of the rules for one operation, the last that matches holds.
_START = """(version 1)
(allow default)
(deny lsopen appleevent-send job-creation)
(deny file-write*)
(allow file-write* (literal "/dev/null" "/dev/zero" "/dev/tty" "/dev/ptmx" "/dev/dtracehelper"))
(allow file-write* (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))"""
_NAME_LOOKUPS = '(allow network-outbound (literal "/private/var/run/mDNSResponder"))'
_RULES = {
    "hide": "(deny file-read-data network-outbound (subpath {0}))",
    "show": "(allow file-read-data (subpath {0}))",
    "write": "(allow file-read-data file-write* network-outbound (subpath {0}))",
    "list": "(allow file-read-data (literal {0}))",
}
_SELF_TEST = """
echo x > inside || echo "refused a write inside the workspace"
echo x > "$0/outside" && echo "let a forbidden write through"
cat "$0/answers/key" > /dev/null && echo "let a forbidden read through"
echo tested
"""


class Seatbelt(Copy):
    name = "seatbelt"
    summary = "a Doer that aes starts can write only in its own folders (macOS; untested)"
    confines = True
    automatic = False

    @staticmethod
    def unavailable() -> str | None:
        return self_test()

    def run(self, command: Command, access: Access) -> process.Finished:
        argv = (PROGRAM, *profile_options(command, access), "--", *command.argv)
        finished = super().run(replace(command, argv=argv), access)
        if finished.exit_code and finished.error_text.startswith("sandbox-exec: "):
            cause = one_line(finished.error_text, 300)
            trouble = f"`{command.argv[0]}` could not be started: {cause}"
            return replace(finished, exit_code=None, trouble=trouble)
        return finished


def profile_options(command: Command, access: Access) -> list[str]:
    """Return the options of `sandbox-exec`. Paths are parameters, so that they need no quoting."""
    plan = plan_for(command, access).values()
    # Rules match real paths. Sorted, an inner folder's rule follows the outer one's.
    rules: list[tuple[str, str]] = sorted(
        (os.path.realpath(mount.path), mount.kind) for mount in plan if mount.kind in _RULES
    )
    # `getcwd` lists each folder above the working one.
    rules += [(folder, "list") for folder in ancestors(os.path.realpath(command.cwd))]
    lines = [_RULES[kind].format(f'(param "P{n}")') for n, (_, kind) in enumerate(rules)]
    parameters = [word for n, (path, _) in enumerate(rules) for word in ("-D", f"P{n}={path}")]
    return ["-p", "\n".join([_START, *lines, _NAME_LOOKUPS]), *parameters]


@cache
def self_test() -> str | None:
    """Try an allowed write, a forbidden write and a forbidden read. Return what went wrong."""
    if not os.path.exists(PROGRAM):
        return f"Seatbelt is part of macOS, and this machine has no {PROGRAM}."
    with tempfile.TemporaryDirectory(prefix="aes-seatbelt-") as made:
        outer = Path(os.path.realpath(made))
        root, answers = outer / "sandbox", outer / "answers"
        for folder in (root / "workspace", answers):
            folder.mkdir(parents=True)
        (answers / "key").write_text("a decoy")
        cwd = str(root / "workspace")
        command = Command(("/bin/sh", "-c", _SELF_TEST, str(outer)), cwd, {"PATH": os.defpath})
        access = Access(str(root), cwd, (cwd,), (str(outer),), withheld=(str(answers),))
        finished = Seatbelt(root).run(command, access)
    if finished.text == "tested\n":
        return None
    if faults := finished.text.splitlines()[:-1]:
        return f"in its self-test, Seatbelt {' and '.join(faults)}."
    cause = one_line(finished.trouble or finished.error_text, 300)
    return f"its self-test did not run ({cause}). Seatbelt cannot start inside another sandbox."
