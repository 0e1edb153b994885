import json
import sys

from eval_sandbox.engine.trials.journal import TrialJournal
from eval_sandbox.engine.trials.showing import FileRenderer
from eval_sandbox.model.evidence import Shown
from eval_sandbox.rendering import libraries
from eval_sandbox.sandbox.observe import media_type
from eval_sandbox.sandbox.secrets import Secrets
from eval_sandbox.store.blobs import Blobs
from tests.support import documents

WORDS = "Sales rose by a fifth"


def test_the_judge_quotes_a_document_and_all_hear_what_it_did_not_get(project):
    project.write("fixture/in.bin", documents.docx(WORDS))
    project.script("agent", "mv in.bin a.docx; echo words >b.pptx; echo done")
    reply = json.dumps({"criteria": [{"id": 1, "score": 1, "quote": WORDS}]})
    project.write(
        "judge.py",
        f"""
        import sys
        brief = sys.stdin.read()
        named = "c.pdf: there is no such file" in brief and "cannot be read as PPTX" in brief
        print({reply!r} if named else "")
        """,
    )
    show = ["a.docx", "b.pptx", "c.pdf"]
    project.write("s.yaml", {"prompt": "go", "fixture": "fixture", "criteria": ["x"], "show": show})
    judge = f"cmd:{sys.executable} judge.py"
    result = project.aes("run", "s.yaml", "--agent", "cmd:./agent", "--judge", judge, "--json")
    assert result.outcome == ("pass", None)
    assert [file["path"] for file in result.trial["not_shown"]] == ["c.pdf", "b.pptx"]
    assert "`show` file c.pdf: there is no such file" in result.stderr


def render(tmp_path, files, secrets=None, **limits):
    blobs = Blobs(tmp_path)
    shown = [Shown(name, blobs.put(data), media_type(data), 1) for name, data in files.items()]
    renderer = FileRenderer(TrialJournal(tmp_path), blobs, secrets or Secrets(), sees_images=True)
    shown, missed = renderer.render(shown, **limits)
    return shown, renderer.texts(shown), [(file.path, file.ours) for file in missed]


def test_pictures_stop_at_the_limit_and_a_secret_in_a_document_is_redacted(tmp_path):
    (secrets := Secrets()).add(WORDS)
    files = {
        "a.html": b"<h1>Hi</h1>",
        "b.pdf": documents.pdf("x", 2),
        "c.docx": documents.docx(WORDS),
    }
    shown, texts, missed = render(tmp_path, files, secrets, room=2)
    assert [i.path for file in shown for i in file.images] == [
        "a.html, picture 1 (drawn without script, linked files or CSS grid)",
        "b.pdf, picture 1",
    ]
    assert (texts["a.html"], missed) == ("<h1>Hi</h1>", [("b.pdf", False)])
    assert "[redacted]" in texts["c.docx"]


def test_a_missing_library_is_our_trouble_and_is_not_remembered(tmp_path, monkeypatch):
    files = {"a.docx": documents.docx(WORDS)}
    with monkeypatch.context() as patch:
        patch.setattr(libraries, "_is_installed", lambda _: False)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path))
        patch.setenv(libraries.NO_INSTALL, "1")
        assert render(tmp_path, files)[1:] == ({}, [("a.docx", True)])
    assert WORDS in render(tmp_path, files)[1]["a.docx"]
