import hashlib
import json
import resource

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval_sandbox.store.runs import RunStore
from eval_sandbox.store.verify import verify
from tests.support.runs import FIX, doer, ledger, run, write_scenario


@pytest.fixture
def stored(project):
    return run(project, FIX, "--trials", 3).json


def rewrite(project, change):
    path = project.out / "evidence.jsonl"
    path.write_text("".join(change(path.read_text().splitlines(keepends=True))))


def test_the_chain_is_as_documented(project, stored):
    previous = None
    for entry in ledger(project):
        claimed = entry.pop("entry_hash")
        text = json.dumps(entry, sort_keys=True, separators=(",", ":"), ensure_ascii=True)
        assert (hashlib.sha256(text.encode()).hexdigest(), entry["prev_hash"]) == (
            claimed,
            previous,
        )
        previous = claimed
    assert stored["ledger_head"] == previous
    assert (
        project.aes("verify", "--head", previous).code,
        project.aes("verify", "--head", "0" * 64).code,
    ) == (0, 1)
    assert project.aes("verify", "--head", "").code == 2


@pytest.mark.parametrize(
    ("change", "line"),
    [
        (lambda ls: [ls[0], ls[1].replace('"pass"', '"fail"'), *ls[2:]], 2),
        (lambda ls: [ls[0], ls[1].replace("{", '{"verdict":"fail",', 1), *ls[2:]], 2),
        (lambda ls: ls[1:], 1),
        (lambda ls: [ls[0], *ls[2:]], 2),
        (lambda ls: ls[:-1], 4),
        (lambda ls: [], 1),
        (lambda ls: [ls[0], ls[2], ls[1], ls[3]], 2),
        (lambda ls: [*ls, ls[-1]], 5),
        (lambda ls: [ls[0], "[]\n", *ls[1:]], 2),
    ],
)
def test_a_changed_ledger_is_found_and_the_line_named(project, stored, change, line):
    rewrite(project, change)
    result = project.aes("verify")
    assert (result.code, f"evidence.jsonl:{line}:" in result.stdout) == (1, True)


def test_a_dropped_last_line_stays_visible_after_another_run(project, stored):
    rewrite(project, lambda lines: lines[:-1])
    run(project, FIX)
    assert project.aes("verify").code == 1


def test_a_ledger_saved_on_windows_verifies(project, stored):
    rewrite(project, lambda lines: ["\ufeff", *(line.replace("\n", "\r\n") for line in lines)])
    assert (run(project, FIX).code, project.aes("verify").code) == (0, 0)


def test_every_stored_file_is_covered(project, stored):
    derived = (".gitignore", "evidence.jsonl", "report.html", "state.json", "lock", "head")
    files = [p for p in project.out.rglob("*") if p.is_file() and p.name not in derived]
    assert len(files) > 15
    for path in files:
        data = path.read_bytes()
        for damage in (lambda: path.write_bytes(data + b" "), path.unlink):  # noqa: B023
            damage()
            assert [problem.file for problem in verify(RunStore(project.out)).problems][:1] == [
                str(path)
            ]
        path.write_bytes(data)


def test_a_torn_last_line_is_reported_set_aside_and_recovered_from(project, stored):
    rewrite(project, lambda lines: [*lines, lines[0][:40]])
    assert "torn" in project.aes("verify").stdout
    assert "torn" in run(project, FIX).stderr
    (aside,) = project.out.glob("evidence.torn-*")
    assert (len(aside.read_text()), project.aes("verify").code) == (40, 0)


def test_eight_runs_share_one_out(project):
    write_scenario(project)
    flags = ["--agent", doer(project, FIX), "--trials", 5, "-j", 2, "--sandbox", "copy"]
    children = [project.start("run", "s.yaml", *flags) for _ in range(8)]
    assert [(child.communicate(), child.returncode)[1] for child in children] == [0] * 8
    assert (len(ledger(project)), project.aes("verify").code) == (48, 0)


def test_a_full_disk_loses_no_finished_trial(project):
    write_scenario(project)
    agent = doer(project, f"echo x >> {project.root}/count; {FIX}")

    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    flags = ["--agent", agent, "--trials", 20, "--sandbox", "copy"]
    full = project.aes(
        "run", "s.yaml", *flags, preexec_fn=small_files, env={"PYTHONDONTWRITEBYTECODE": "1"}
    )
    assert (full.code, "aes resume" in full.stderr, project.aes("verify").code) == (2, True, 0)
    assert len(project.aes("resume", "latest", "--json").json["trials"]) == 20
    assert ((project.root / "count").read_text().count("x"), project.aes("verify").code) == (20, 0)


def test_a_newer_format_is_refused_by_name(project, stored):
    path = project.out / "runs" / stored["run_id"] / "run.json"
    path.write_text(json.dumps({"format": 99}))
    assert "Upgrade aes" in project.aes("report", "latest").stderr


@given(
    st.lists(st.dictionaries(st.sampled_from("abc"), st.text()), min_size=1, max_size=5), st.data()
)
def test_any_change_of_a_byte_is_found_or_changes_nothing(tmp_path_factory, entries, data):
    store = RunStore(tmp_path_factory.mktemp("out"))
    head = store.ledger.append(entries)
    assert verify(store, head).ok
    text = store.ledger.path.read_bytes()
    at, byte = data.draw(st.integers(0, len(text) - 1)), data.draw(st.binary(max_size=1))
    changed = text[:at] + byte + text[at + 1 :]
    store.ledger.path.write_bytes(changed)
    if verify(store, head).ok:
        assert list(map(json.loads, changed.splitlines())) == list(
            map(json.loads, text.splitlines())
        )
