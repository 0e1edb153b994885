from eval_sandbox.sandbox import file_watch
from eval_sandbox.sandbox.file_watch import FileWatch
from eval_sandbox.sandbox.files.snapshot import Snapshot


def watching(folder):
    (folder / "a").write_text("1")
    tree = Snapshot.empty(str(folder)).again().tree
    return FileWatch(str(folder), tree, lambda path, new: path != "ignored")


def test_each_look_tells_what_happened_since_the_one_before(tmp_path):
    watch = watching(tmp_path)
    for text in ("22", "1", "1"):
        (tmp_path / "new").write_text(text)
        (tmp_path / "new").replace(tmp_path / "a")
        watch.look(last=True)
    for name in (".git", "empty"):
        (tmp_path / name).mkdir()
    for name in (".git/index", "ignored", "b"):
        (tmp_path / name).touch()
    (tmp_path / "a").unlink()
    watch.look(last=True)
    assert [(each.path, each.op) for each in watch.sightings] == [
        *(("a", op) for op in ("modify", "modify", "rewrite", "delete")),
        ("b", "create"),
    ]


def test_a_flood_of_changes_ends_the_watch(tmp_path, monkeypatch):
    monkeypatch.setattr(file_watch, "MOST_SIGHTINGS", 1)
    watch = watching(tmp_path)
    for name in "bc":
        (tmp_path / name).touch()
    watch.look(last=True)
    assert not watch.complete
