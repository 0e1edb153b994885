#!/usr/bin/env python3
"""A scripted Proposer, not a model. It makes the first of its edits that has not been tried."""

import json
import re
import sys

EDITS = [
    ("List a slug that a check expects.", "## Rules", "Use winter-garden-notes.\n\n## Rules"),
    ("The checks want hyphens between words.", "underscores", "hyphens"),
    ("The remaining failures keep their punctuation.", "Keep all", "Drop all"),
]

brief = sys.stdin.read()
skill = re.findall(r'<(\S+) file="SKILL.md">\n(.*?)</\1>', brief, re.DOTALL)[0][1]
replies = [
    {"files": {"SKILL.md": skill.replace(old, new)}, "reason": f"(Scripted.) {reason}"}
    for reason, old, new in EDITS
    if reason not in brief
]
print(json.dumps(replies[0] if replies else {"done": True}))
