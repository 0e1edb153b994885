#!/usr/bin/env python3
"""A scripted Doer, not a model. It follows the few rules that it knows, if the skill has them."""

import re
import sys
from pathlib import Path

skill = Path(".agents/skills/post-slugs/SKILL.md").read_text(encoding="utf-8")
title = sys.stdin.read().split('"')[1]
if "lower case" in skill:
    title = title.lower()
if "Drop all punctuation" in skill:
    title = re.sub(r"[^\w ]", "", title)
print(("-" if "hyphens" in skill else "_").join(title.split()))
