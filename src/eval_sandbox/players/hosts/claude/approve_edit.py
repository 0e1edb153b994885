"""A PermissionRequest hook that approves an edit inside the folders named as its arguments.

Claude Code asks before it writes in `/tmp`, `.claude/` or `.vscode/`. A user would say yes, and
headless nobody can. The launcher passes this file's text to `python -c`, so it imports nothing of
ours.
"""

import json
import os
import sys

if __name__ == "__main__":
    arguments = json.load(sys.stdin)["tool_input"]
    path = os.path.realpath(arguments.get("file_path") or arguments["notebook_path"])
    if any(path.startswith(os.path.realpath(folder) + os.sep) for folder in sys.argv[1:]):
        answer = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
        json.dump({"hookSpecificOutput": answer}, sys.stdout)
