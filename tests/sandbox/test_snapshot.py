import hashlib
import os
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.tree import difference
from eval_sandbox.sandbox import folders
from eval_sandbox.sandbox.changes import doers_changes
from eval_sandbox.sandbox.originals import Reader
from eval_sandbox.sandbox.snapshot import LARGEST_FILE, Snapshot
from eval_sandbox.store.blobs import Blobs

_ACTS = st.tuples(
    st.sampled_from(["write", "forge", "chmod", "remove", "link", "folder", "move"]),
    st.sampled_from(["a", "b", "d", "d/a", "d/e", "d/e/a", "d.x"]),
    st.sampled_from(["a", "b", "d"]),
)


def naive(root, prefix=""):
    tree = {}
    for path in root.iterdir():
        name = prefix + path.name
        if path.is_symlink():
            tree[name] = f"l:{os.readlink(path)}"
        elif path.is_dir():
            tree |= {name: "d", **naive(path, f"{name}/")}
        else:
            kind = "x" if path.stat().st_mode & 0o100 else "f"
            tree[name] = f"{kind}:{hashlib.sha256(path.read_bytes()).hexdigest()}"
    return tree


def act(root, verb, name, other):
    path = root / name
    if verb == "write":
        path.write_text(other)
    elif verb == "forge":
        before = path.stat()
        path.write_text(other)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    elif verb == "chmod" and path.is_file():
        path.chmod(path.stat().st_mode ^ 0o100)
    elif verb == "remove":
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    elif verb == "link":
        path.symlink_to(other)
    elif verb == "folder":
        path.mkdir(parents=True)
    elif verb == "move":
        path.rename(root / other)


@given(st.lists(st.lists(_ACTS, max_size=8), min_size=2, max_size=6))
def test_snapshots_equal_a_full_hash_and_can_be_restored(tmp_path_factory, rounds):
    root, blobs = tmp_path_factory.mktemp("w"), Blobs(tmp_path_factory.mktemp("b"))
    snapshot, trees = Snapshot.empty(str(root)), []
    for acts in rounds:
        for each in acts:
            try:
                act(root, *each)
            except OSError:
                continue
        snapshot = snapshot.again(read=lambda path: blobs.put((root / path).read_bytes()))
        assert snapshot.tree == naive(root)
        trees.append(snapshot.tree)
    assert folders.write(root, difference(trees[-1], trees[0]), blobs.read) == []
    assert naive(root) == trees[0]


_LINES = st.lists(st.sampled_from("abc"), min_size=1, max_size=30).map(
    lambda ls: "\n".join(ls) + "\n"
)


@given(_LINES, _LINES)
def test_git_applies_our_diffs(tmp_path_factory, before, after):
    texts = {"old": b"top\n" * 9 + before.encode(), "new": b"top\n" * 9 + after.encode() + b"end\n"}
    (change,) = doers_changes({"f": "f:old"}, {"f": "f:new"}, texts.get, (), ())
    file = tmp_path_factory.mktemp("d") / "f"
    file.write_bytes(texts["old"])
    patch = f"--- a/f\n+++ b/f\n{change.diff}\n"
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=file.parent, check=True)
    assert file.read_bytes() == texts["new"]


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(LARGEST_FILE + 1)
    with pytest.raises(InputError, match="huge is over the limit"):
        Reader(lambda _: pytest.fail("it was read")).folder(str(tmp_path), ())
