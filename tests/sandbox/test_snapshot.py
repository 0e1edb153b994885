import contextlib
import hashlib
import os
import shutil
import subprocess
import sys
import time
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.tree import difference
from eval_sandbox.sandbox.changes import doers_changes
from eval_sandbox.sandbox.files import dated, folders
from eval_sandbox.sandbox.files.snapshot import LARGEST_FILE, Snapshot, hash_file
from eval_sandbox.sandbox.originals import FolderReader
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


@pytest.mark.parametrize("start", ["copy", "scan"])
@pytest.mark.parametrize("many", [0, 500])
@given(rounds=st.lists(st.lists(_ACTS, max_size=4), min_size=1, max_size=4))
def test_dated_snapshots_equal_a_full_hash(tmp_path_factory, start, many, rounds):
    root = tmp_path_factory.mktemp("w")
    for name in ("a", "d/a", "d/e/a", "b/a", "b/e/a"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(name[0])
    wait_for_a_tick(root / "d/e/a", root / "b/e/a")
    snapshot = dated_from(start, root)
    for acts in rounds:
        for each in acts:
            with contextlib.suppress(OSError):
                act(root, *each)
        with mock.patch.object(dated, "MANY", many):
            snapshot = snapshot.again()
        assert snapshot.tree == naive(root)


def wait_for_a_tick(*files):
    """So that they are older than what follows."""
    newest, clock = max(file.stat().st_ctime_ns for file in files), files[0].parent
    while clock.stat().st_ctime_ns <= newest:
        os.utime(clock)


def dated_from(start, root):
    if start == "copy":
        return dated.Dated.of_copy(str(root), naive(root))
    with mock.patch.object(dated, "_COARSEST_TICK", 0):
        return dated.Dated.of_scan(Snapshot.empty(str(root)).again())


@pytest.fixture
def large(tmp_path):
    root = tmp_path / "large"
    for folder in "ab":
        (root / folder).mkdir(parents=True)
        for number in range(300):
            (root / folder / f"{number}\n é").write_text(folder)
    wait_for_a_tick(*root.glob("*/*"))
    return root


@pytest.mark.skipif(sys.platform != "linux", reason="a scan also reads the newest files")
def test_of_a_large_copy_only_the_forged_file_is_read(large):
    snapshot, read = dated_from("copy", large), []
    act(large, "forge", "a/7\n é", "z")
    tree = snapshot.again(read=lambda path: read.append(path) or hash_file(path)).tree
    assert (tree, read) == (naive(large), [f"{large}/a/7\n é"])


@pytest.mark.parametrize("start", ["copy", "scan"])
@pytest.mark.parametrize(
    "line", ["mv a c; mv b a; mv c b", "mv b ../w; cd ..; mv large old; mv w large", "chmod 0 a"]
)
def test_a_large_folder_that_was_moved_or_locked_is_seen_as_it_is(large, start, line):
    snapshot = dated_from(start, large)
    subprocess.run(line, shell=True, cwd=large, check=True)
    assert snapshot.again(own=True).tree == naive(large)


def test_dates_are_not_trusted_after_the_clock_was_set_back(large, monkeypatch):
    ahead = dated.Dated(Snapshot(str(large), {}, naive(large)), time.time_ns() + 3600 * 10**9)
    monkeypatch.setattr(dated, "_clock_offset", lambda: 0)
    act(large, "forge", "a/7\n é", "z")
    assert ahead.again().tree == naive(large)


def test_what_is_left_out_of_a_large_original_may_change(large):
    reader = FolderReader(lambda data: hashlib.sha256(data).hexdigest())
    reader.folder(str(large), ())
    watch = reader.watch(str(large))
    before = watch.last
    (large / ".aes").mkdir()
    (large / ".aes/run").write_text("ours")
    act(large, "forge", "b/7\n é", "z")
    assert watch.changed_since(before) == [f"{large}/b/7\n é"]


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
        FolderReader(lambda _: pytest.fail("it was read")).folder(str(tmp_path), ())
