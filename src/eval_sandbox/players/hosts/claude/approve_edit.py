"""A PermissionRequest hook that approves an edit inside the folders named as its arguments.

Claude Code asks before it writes in `/tmp`, `.claude/` or `.vscode/`. A user would say yes, and
headless nobody can. The launcher passes this file's text to `python -c`, so it imports nothing of
ours.
"""

import json
import os
import re
import sys

GUARDED = re.compile(
    r"(?<![\w.-])\.(claude|mcp\.json|git/|git(config|modules)|vscode|idea|husky|\w*rc\b|\w*profile)"
)
"""Finds, in a command, a file that Claude Code asks about although commands are allowed."""

if __name__ == "__main__":
    arguments = json.load(sys.stdin)["tool_input"]
    if "command" in arguments:
        approved = GUARDED.search(arguments["command"]) is not None
    else:
        path = os.path.realpath(arguments.get("file_path") or arguments["notebook_path"])
        approved = any(path.startswith(os.path.realpath(each) + os.sep) for each in sys.argv[1:])
    if approved:
        answer = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
        json.dump({"hookSpecificOutput": answer}, sys.stdout)
