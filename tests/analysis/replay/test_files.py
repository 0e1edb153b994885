"""Recordings on disk, and how the rest of `aes` passes them over."""

import pytest

from eval_sandbox.analysis.replay import files
from eval_sandbox.analysis.replay.records import RecordedAnswer, RecordedTurn, Recording
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.players.hosts.shown.transcript import Act
from tests.support.installers import commit_all

TEXTS = ["two\nlines\n", " a \r\n\tb ", "no", "1e3", "\x00\x1b\x85\u2028\ufeff\ud800 é", ""]
ACTS = (*(Act(say=text) for text in TEXTS), Act(call="Bash", args={"n": [1, 1e-7, None, {}]}))
RECORDING = Recording(
    skill="greet",
    scenario="hello",
    agent="claude:haiku",
    version="1.0",
    model=None,
    day="2026-12-29",
    given={},
    turns=(RecordedTurn(step="1", message="Hi.", answers=(RecordedAnswer(acts=ACTS),)),),
)


@pytest.fixture
def saved(tmp_path):
    return files.save(RECORDING, Scenario("hello", str(tmp_path / "hello.yaml"), ()))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_it_reads_back_however_it_was_checked_out(saved, encoding, newline):
    assert "- say: |\n        two\n        lines\n" in saved.read_text()
    saved.write_text(saved.read_text(), encoding, newline=newline)
    assert files.read(saved) == RECORDING


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: data[: len(data) // 2], "is damaged"),
        (lambda data: data.replace(b"Hi.", b"Ho."), "cut or edited"),
        (lambda data: b"", "holds no recording"),
        (lambda data: b"\xff" + data, "is damaged"),
        (lambda data: data + b"<<<<<<< HEAD\n", "is not YAML"),
        (lambda data: data + b"a: &a [1]\nb: *a\n", "alias"),
        (lambda data: data.replace(b"format: 1", b"format: 9"), "newer aes"),
    ],
)
def test_a_spoilt_one_says_so(saved, spoil, words):
    saved.write_bytes(spoil(saved.read_bytes()))
    with pytest.raises(files.Unreadable, match=words):
        files.read(saved)


def test_recordings_reach_no_doer_and_are_no_change_and_no_test(project):
    project.skill("greet")
    checks = [{"output.contains": {"text": "SKILL.md"}}]
    scenario = {"prompt": "List.", "fixture": ".", "skill": "greet", "should": checks}
    sources = [project.write("outer.yaml", scenario)]
    sources.append(
        project.write("greet/inner.yaml", {"prompt": "List.", "skill": ".", "should": checks})
    )
    agent = f"cmd:{project.script('list.sh', 'find . $HOME')}"
    base = commit_all(project.root)
    for source in sources:
        files.save(RECORDING, Scenario(source.stem, str(source), ()))
    unchanged = project.aes("run", ".", "--agent", agent, "--changed-since", base)
    assert (unchanged.code, "has changed since" in unchanged.stderr) == (2, True)
    ran = project.aes("run", ".", "--agent", agent, "--json")
    assert (ran.code, len(ran.json["trials"])) == (0, 2), ran.stderr
    checked = project.aes("check", ".")
    assert "aes-recordings" not in ran.stdout + ran.stderr + checked.stdout + checked.stderr
    refused = project.aes("replay", "latest")
    assert (refused.code, "no passing trial of claude" in refused.stderr) == (2, True)
