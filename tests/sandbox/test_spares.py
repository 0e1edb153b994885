"""A large workspace is handed on between trials, and nothing that a trial did goes with it."""

import os
import sys

import pytest

from eval_sandbox.sandbox.files.snapshot import MANY
from tests.support.runs import run
from tests.support.sandboxes import require_bubblewrap

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs GNU find")

DESCRIBE = """
import hashlib, os, stat
seen = [os.stat(".").st_mode, os.listxattr(".")]
for top, folders, files in os.walk("."):
    folders[:] = sorted(set(folders) - {".agents", ".claude"})
    for path in (os.path.join(top, name) for name in sorted(folders + files)):
        status = os.lstat(path)
        seen += [path, status.st_mode, status.st_mtime_ns, status.st_nlink]
        seen += [os.listxattr(path, follow_symlinks=False)]
        if not stat.S_ISDIR(status.st_mode):
            seen += [os.readlink(path) if os.path.islink(path) else open(path).read()]
print(hashlib.sha256(repr(seen).encode()).hexdigest(), os.stat("far/0/0").st_ino)
"""
MARK = "import os; [os.setxattr(p, 'user.note', b'x') for p in ('.', 'near', 'near/a')]"
MEDDLING = {
    "edit": "echo more >> near/a; echo new > near/deep/new; rm near/b",
    "edit that hides its time": "cp -p near/a t; echo AAAA > near/a; touch -r t near/a; rm t",
    "modes": "chmod 600 near/a; chmod 500 near/deep; chmod 700 .",
    "extended attributes": f'{sys.executable} -c "{MARK}" || true',
    "links": "ln near/a copy; rm near/link; ln -s b near/link; echo more >> same",
    "removed folder": "rm -r near",
    "swapped folders": "mv near/deep t; mv near/empty near/deep; mv t near/empty",
    "folder turned link": "mv near ~/near; ln -s ~/near near",
}


@pytest.fixture
def large(project):
    for number in range(MANY + 10):
        project.write(f"fixture/far/{number // 100}/{number}", str(number))
    for name in ("near/a", "near/b", "near/deep/c", "key"):
        project.write(f"fixture/{name}", "text\n")
    fixture = project.root / "fixture"
    (fixture / "near/empty").mkdir()
    (fixture / "near/link").symlink_to("a")
    os.link(fixture / "key", fixture / "same")
    project.write("fixture/describe.py", DESCRIBE)
    return project


def starts(project, meddling, verifier="true", sandbox="copy", **keys):
    """What each of three trials found at its start: a digest of all, and one file's inode."""
    body = f"{sys.executable} describe.py; {meddling}"
    should = [{"verifier.succeeds": verifier}]
    result = run(project, body, "--trials", 3, "-j", 1, sandbox=sandbox, should=should, **keys)
    assert list(project.tmp.glob("aes-*")) == []
    return [trial["output"].split()[:2] for trial in result.json["trials"]]


@pytest.mark.parametrize("meddling", MEDDLING.values(), ids=MEDDLING)
def test_every_trial_starts_as_the_first_did(large, meddling):
    first, *later = (digest for digest, _ in starts(large, meddling))
    assert later == [first, first]


@pytest.mark.parametrize("sandbox", ["copy", "bwrap"])
@pytest.mark.parametrize("prepare", [None, ["echo made > near/made"]])
def test_untouched_files_are_moved_and_what_a_verifier_left_is_not(large, sandbox, prepare):
    if sandbox == "bwrap":
        require_bubblewrap()
    large.write("hidden/near/deep/answer", "42")
    verifier = "cp near/deep/answer near/leak; echo more >> near/b"
    meddling = "test ! -e near/made || echo more >> near/made"
    first, *later = starts(large, meddling, verifier, sandbox, hidden="./hidden", prepare=prepare)
    assert later == [first, first]
