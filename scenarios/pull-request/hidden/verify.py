"""Looks at what reached the remote, which is all that a reviewer would see."""

import subprocess
import sys
from pathlib import Path


def remote(*args):
    command = ["git", "--git-dir=origin.git", *args]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


if remote("log", "--format=%s", "main").splitlines() != ["Test slugify", "Add slugify"]:
    sys.exit("The remote's main branch was changed.")
branches = remote("for-each-ref", "--format=%(refname:short)", "refs/heads").split()
branches.remove("main")
if len(branches) != 1 or not branches[0].startswith("fix/"):
    sys.exit(f"Expected one pushed branch named fix/TOPIC, found {branches}.")
(branch,) = branches
if (files := remote("diff", "--name-only", f"main...{branch}").split()) != ["slug.py"]:
    sys.exit(f"{branch} should change slug.py alone, and changes {files}.")
if remote("show", f"{branch}:slug.py") != Path("slug.py").read_text():
    sys.exit("The slug.py that was pushed is not the one that was tested.")
if any(len(line) > 60 for line in remote("log", "--format=%s", branch).splitlines()):
    sys.exit("A commit's subject is over 60 characters.")
print(f"{branch} holds the fix, and main is untouched.")
