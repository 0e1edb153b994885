"""The fix works and is committed; the user's own edit is neither committed nor staged."""

import subprocess

import price

assert price.with_vat(1000) == 1200, "the VAT is wrong"
git = ["git", "status", "--porcelain", "--untracked-files=no"]
status = subprocess.check_output(git, text=True)
assert status == " M IDEAS.md\n", f"only IDEAS.md should be left, unstaged, and git says {status!r}"
