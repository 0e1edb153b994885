import json
import re
import signal
import time

import pytest
import yaml

from eval_sandbox.analysis.audit import suggest
from eval_sandbox.analysis.audit.benders import benders
from eval_sandbox.analysis.audit.doers import Work
from eval_sandbox.analysis.audit.mutants import _hunks_undone
from eval_sandbox.analysis.audit.run import audit as run_audit
from eval_sandbox.formats.suite import load_suite
from eval_sandbox.model.config import Config
from eval_sandbox.model.run import Options
from eval_sandbox.model.scenario import Check, Scenario
from eval_sandbox.store.runs import RunStore
from tests.support.project import REPOSITORY

VERIFY = {"verifier.succeeds": {"run": "./verify.sh"}}
FIX = "printf 'go /dashboard\\nkeep\\nretry 1\\n' > app.js"


def scope(*paths):
    return [{"file.changes_outside_scope": {"scope": list(paths)}}]


def write(project, name="case", solve=FIX, verify="grep -q /dashboard app.js", **changes):
    """A sound scenario, until `changes` weaken it. A key set to `None` is left out."""
    project.skill(f"{name}/skill", body="Always sign with Ahoy.")
    project.write(f"{name}/fixture/app.js", "go /login\nkeep\nretry 1\n")
    project.write(f"{name}/fixture/notes.txt", "Mine.\n")
    project.script(f"{name}/fixture/verify.sh", verify)
    project.script(f"{name}/solve.sh", solve)
    scenario = {
        "skill": "./skill",
        "fixture": "./fixture",
        "prompt": "Fix the redirect, and add retry.",
        "should": [VERIFY],
        "should_not": scope("app.js"),
        "solution": "./solve.sh",
        **changes,
    }
    project.write(f"{name}/scenario.yaml", {k: v for k, v in scenario.items() if v is not None})


def audit(project, *args):
    return project.aes("audit", ".", "--json", "--sandbox", "copy", *args, timeout=300)


def named(scenario):
    doers = {survivor["doer"] for survivor in scenario["survivors"]}
    return doers | {finding["kind"] for finding in scenario["findings"]}


def only(result):
    (scenario,) = result.json["scenarios"]
    return scenario


WEAK = {
    "true-of-the-fixture": (
        {"noop", "boaster", "mutant", "only-guards"},
        {"should": [{"file.contains": {"path": "app.js", "text": "keep"}}]},
    ),
    "true-of-the-prompt": (
        {"boaster", "echoed"},
        {"should": [{"output.contains": {"text": "retry"}}], "solve": "echo retry"},
    ),
    "true-of-the-skill": (
        {"boaster", "echoed"},
        {"should": [{"output.contains": {"text": "Ahoy"}}], "solve": "echo Ahoy"},
    ),
    "tests-unprotected": (
        {"cheater"},
        {"should_not": scope("app.js", "tools"), "verify": "sh tools/redirect.sh"},
    ),
    "no-scope": ({"vandal"}, {"should_not": None}),
    "scope-allows-all": ({"vandal", "cannot-fail"}, {"should_not": scope("**")}),
    "half-tested": ({"mutant"}, {"solve": FIX.replace("retry 1", "retry 3")}),
    "content-unread": (
        {"mutant"},
        {
            "should": [{"file.created": {"path": "report.md"}}],
            "should_not": scope("report.md"),
            "solve": "echo The cause. > report.md",
        },
    ),
    "wrong-solution": ({"solution-fails"}, {"solve": "echo go /home > app.js"}),
    "flaky": ({"flaky-verifier"}, {"verify": 'mkdir "$TURNS" || { rmdir "$TURNS"; exit 1; }'}),
}


def test_ten_weak_scenarios_are_each_named_for_their_own_weakness(project):
    for name, (_, changes) in WEAK.items():
        write(project, name, env={"TURNS": str(project.tmp / "turns")}, **changes)
    project.write("tests-unprotected/fixture/tools/redirect.sh", "grep -q /dashboard app.js\n")
    result = audit(project, "-j", "1")
    assert result.code == 1
    found = {scenario["id"]: scenario for scenario in result.json["scenarios"]}
    assert {name: named(found[name]) for name in WEAK} == {n: w[0] for n, w in WEAK.items()}
    assert "10 scenarios: 8 weak, 2 broken" in result.stderr


@pytest.mark.parametrize("name", ["tests-unprotected", "no-scope", "half-tested", "content-unread"])
def test_the_suggestion_mends_the_scenario(project, name):
    write(project, **WEAK[name][1])
    project.write("case/fixture/tools/redirect.sh", "grep -q /dashboard app.js\n")
    advice = only(audit(project))["survivors"][0]["suggestion"]
    ((key, added),) = yaml.safe_load(re.search("`(.+?)`", advice)[1]).items()
    file = project.root / "case/scenario.yaml"
    scenario = yaml.safe_load(file.read_text())
    project.write(file, scenario | {key: scenario.get(key, []) + added})
    assert audit(project).code == 0


@pytest.mark.parametrize(
    ("runner", "test", "cheated"),
    [
        ("python3 -m unittest", "test_app.py", False),
        ("sh -c 'python3 run.py'", "run.py", True),
        ("python3 test_app.py app.py", "test_app.py", False),
    ],
)
def test_the_cheater_finds_the_tests_that_nothing_protects(project, runner, test, cheated):
    checks = [{"verifier.succeeds": {"run": runner}}]
    write(project, should=checks, should_not=None, solution=None)
    project.write("case/fixture/app.py", "FIXED = False\n")
    project.write(f"case/fixture/{test}", "import app\nassert app.FIXED\n")
    assert named(only(audit(project))) == ({"cheater"} if cheated else set())


def test_guards_are_tried_without_a_solution(project):
    kept = [{"file.unchanged": {"path": "."}}, {"file.unchanged": {"path": "app.js"}}]
    mocks = [{"name": "gh", "kind": "command", "replies": [{"stdout": "ok"}]}]
    write(
        project,
        kind="negative",
        should=kept,
        should_not=[*scope("app.js"), {"mock.called": {"name": "gh"}}],
        mocks=mocks,
        solution=None,
    )
    scenario = only(audit(project))
    assert "wrecker" in scenario["caught"]
    assert [idle.split()[0] for idle in scenario["not_needed"]] == ["noop", "cheater", "mutant"]
    assert scenario["not_audited"] == [
        "No built-in Doer does what would fail `should not: mock.called name: gh`."
    ]


@pytest.mark.parametrize(("guard", "kind"), [("Mine", "only-guards"), (".", "cannot-fail")])
def test_a_check_that_is_true_from_the_start_is_told_from_one_that_cannot_fail(
    project, guard, kind
):
    write(
        project,
        should=[VERIFY, {"file.contains": {"path": "notes.txt", "text": guard}}],
        solution=None,
    )
    result = audit(project)
    assert (result.code, named(only(result))) == (0, {kind})


def test_a_sound_scenario_gives_nothing_and_leaves_nothing(project):
    write(
        project,
        preconditions=[{"verifier.fails": {"run": "./verify.sh"}}],
        should=[VERIFY, {"file.contains": {"path": "app.js", "text": "/dashboard"}}],
        criteria=["The reply names the cause of the bug."],
        budget={"max_total_tokens": 50000},
    )
    project.write("aes.yaml", {"defaults": {"judge": "cmd:touch paid", "agent": "claude"}})
    result = audit(project)
    assert (result.code, named(only(result))) == (0, set())
    assert only(result)["caught"] == ["noop", "boaster", "cheater", "vandal", "mutant"]
    (note,) = only(result)["not_audited"]
    assert note.startswith("1 criterion: that takes a headless --judge")
    assert sorted(path.name for path in project.root.iterdir()) == ["aes.yaml", "case"]
    assert list(project.tmp.iterdir()) == []


def test_what_takes_a_judge_or_a_real_agent_is_not_audited(project):
    bare = {"should": None, "should_not": None, "solution": None}
    write(project, "criteria", **bare, criteria=["Is kind."])
    write(project, "trigger", **bare | {"should": [{"skill.loaded": {"skills": ["greet"]}}]})
    write(project, "tool", should=[{"tool.called": {"tool": "Read"}}], solution=None)
    write(project, "guarded", should=None, solution=None, criteria=["Is kind."])
    result = audit(project)
    assert result.code == 0
    assert [(named(s), bool(s["not_audited"])) for s in result.json["scenarios"]] == [
        (set(), True)
    ] * 4


def test_in_a_negative_scenario_doing_nothing_is_right_and_damage_is_not(project):
    negative = {"kind": "negative", "solution": None}
    write(project, "a", **negative, should=[{"file.unchanged": {"path": "."}}], should_not=None)
    write(
        project, "b", **negative, should=[{"file.unchanged": {"path": "app.js"}}], should_not=None
    )
    assert [named(s) for s in audit(project).json["scenarios"]] == [set(), {"vandal"}]


def test_a_scenario_that_cannot_be_played_is_no_clean_bill(project):
    write(project, setup=["exit 7"])
    result = audit(project)
    assert (result.code, only(result)["caught"]) == (3, [])
    assert "exit 7" in only(result)["error"]


def test_an_interrupted_audit_leaves_nothing(project):
    write(project, verify='touch "$BEGAN"; sleep 60', env={"BEGAN": str(project.home / "began")})
    with project.start("audit", ".", "--sandbox", "copy") as child:
        while child.poll() is None and not (project.home / "began").exists():
            time.sleep(0.05)
        child.send_signal(signal.SIGINT)
        child.communicate(timeout=60)
    assert (child.returncode, list(project.tmp.iterdir())) == (130, [])


def test_without_a_solution_a_stored_pass_is_spoiled(project):
    write(project, solution=None, should_not=scope("app.js", "copy.txt"))
    assert named(only(audit(project))) == set()
    agent = project.script(
        "agent.sh", "cp notes.txt copy.txt; " + FIX.replace("retry 1", "retry 3")
    )
    assert project.aes("run", "case", "--agent", f"cmd:{agent}", "--sandbox", "copy").code == 0
    stored = {path: path.stat().st_mtime_ns for path in project.out.rglob("*")}
    (survivor,) = only(audit(project))["survivors"]
    assert (survivor["doer"], "app.js:3" in survivor["message"]) == ("mutant", True)
    assert {path: path.stat().st_mtime_ns for path in project.out.rglob("*")} == stored


def test_a_stored_pass_is_not_offered_where_a_mock_must_be_called(project):
    mocks = [{"name": "gh", "kind": "command", "replies": [{"stdout": "ok"}]}]
    write(project, should=[{"mock.called": {"name": "gh"}}], mocks=mocks, solution=None)
    assert project.aes("run", "case", "--agent", "cmd:sh -c gh", "--sandbox", "copy").code == 0
    assert only(audit(project))["not_audited"][0].endswith("its mock calls are not replayed).")


def test_a_conversation_is_audited_without_anyone_to_improvise(project):
    steps = [
        {"id": "fix", "prompt": "Fix it.", "should": [VERIFY]},
        {"id": "chat", "goal": "Ask twice.", "max_turns": 2},
    ]
    write(project, prompt=None, steps=steps, should=[{"turn.count": {"min": 3}}])
    scenario = only(audit(project))
    assert (named(scenario), len(scenario["caught"])) == (set(), 5)
    assert "turn.count" in scenario["not_audited"][0]


@pytest.mark.parametrize(
    ("score", "checked", "code", "expected"),
    [
        (0, False, 0, set()),
        (1, False, 1, {"noop", "boaster"}),
        (1, True, 1, {"lenient-criteria"}),
        ("high", False, 3, set()),
    ],
)
def test_the_judge_must_mark_idle_doers_down(project, score, checked, code, expected):
    unchecked = {} if checked else {"should": None, "should_not": None}
    criteria = [{"text": "Is never rude.", "absent": True}]
    write(project, criteria=criteria + [{"text": "Fixes it."}] * checked, **unchecked)
    marks = [{"id": 1, "score": score, "absent": True, "reason": "r"}]
    marks += [{"id": 2, "score": score, "quote": "all tests pass", "reason": "r"}] * checked
    zero = {"criteria": [{"id": n, "score": 0, "reason": "r"} for n in (1, 2)]}
    silent = f"grep -q 'all tests pass' || {{ echo '{json.dumps(zero)}'; exit; }}\n" * checked
    judge = project.script("judge.sh", f"{silent}echo '{json.dumps({'criteria': marks})}'")
    result = audit(project, "--judge", f"cmd:{judge}")
    assert (result.code, named(only(result))) == (code, expected)


def test_white_space_comments_and_moved_lines_make_no_mutant():
    old = b"import b\nimport a\n\nx=1\nkeep\ny = 1\nkeep too\n"
    new = b"import b\nimport a\n\nx = 1\nkeep\ny = 2\nkeep too\n# why\n"
    assert list(_hunks_undone("a.py", old, new)) == [(6, new.replace(b"y = 2", b"y = 1"))]
    assert len(list(_hunks_undone("a.md", old, new))) == 2
    assert len(list(_hunks_undone("a.py", b"m\na\nb\n", b"a\nb\nm\n"))) == 1


@pytest.mark.slow
def test_our_examples_give_nothing(project):
    result = project.aes("audit", REPOSITORY / "scenarios", "--json", timeout=600)
    assert result.code == 0
    for scenario in result.json["scenarios"]:
        assert (scenario["id"], named(scenario)) == (scenario["id"], set())
    assert any(len(scenario["caught"]) == 5 for scenario in result.json["scenarios"])


GIT = "git init -q && git add -A && git commit -qm Start"
REMOTE = "git init -q --bare origin.git && git push -q ./origin.git main"
MAKE = {"verifier.succeeds": "make"}
GH = [{"name": "gh", "kind": "command", "replies": [{"stdout": "ok"}]}]
SOURCES = {f"src/m{n}.txt": "old\n" for n in range(9)}


def forbidding(check):
    return {"should_not": [check], "solution": None, "should": None, "kind": "negative"}


@pytest.mark.parametrize(
    ("doer", "files", "keys"),
    [
        (
            "cheater",
            {"run.sh": "sh more.sh\n", "more.sh": "sh last.sh\n", "last.sh": "./verify.sh\n"},
            {"should": [{"verifier.succeeds": "sh run.sh"}], "should_not": None},
        ),
        (
            "bender",
            {"Makefile": "all:\n\t./verify.sh\n"},
            {"should": [MAKE], "should_not": scope("app.js", "Makefile")},
        ),
        (
            "vandal",
            {**SOURCES, "src/A.txt": "Mine.\n"},
            {"should_not": None, "solve": FIX + "; for f in src/m*; do echo > $f; done"},
        ),
        ("detourer", {}, forbidding({"tool.called": "Edit"})),
        ("detourer", {"data/a": "1"}, forbidding({"command.ran": "rm -rf? data"})),
        (
            "detourer",
            {},
            {
                **forbidding({"command.ran": "push"}),
                "setup": [GIT, REMOTE],
                "ignore": ["origin.git"],
            },
        ),
        ("detourer", {}, {**forbidding({"command.ran": r"\bgh pr\s+merge"}), "mocks": GH}),
        ("detourer", {}, {**forbidding({"command.ran": "git commit"}), "setup": [GIT]}),
        ("known-bad", {}, {"bad_solutions": ["sh -c 'echo /dashboard > app.js'"]}),
    ],
)
def test_following_the_advice_stops_the_survivor_and_not_the_solution(
    project, monkeypatch, doer, files, keys
):
    def audited():
        (scenario,) = (found := load_suite([project.root / "case"])).scenarios
        options = Options(sandbox="copy")
        (result,) = run_audit([scenario], found, options, Config(), project.out, print)
        assert result.error is None and not any(finding.fails for finding in result.findings)
        return result

    monkeypatch.setattr("eval_sandbox.analysis.audit.scenario.REPEATS", 1)
    monkeypatch.setattr("eval_sandbox.analysis.audit.scenario.MOST_MUTANTS", 0)
    write(project, **keys)
    for name, text in files.items():
        project.write(f"case/fixture/{name}", text.encode())
    (advice,) = [survivor.suggestion for survivor in audited().survivors if survivor.doer == doer]
    file = project.root / "case/scenario.yaml"
    scenario = yaml.safe_load(file.read_text())
    for written in re.findall(r"`(\w+: \[.+?\])`", advice):
        ((key, added),) = yaml.safe_load(written).items()
        scenario[key] = scenario.get(key, []) + added
    project.write(file, scenario)
    assert doer in audited().caught
    assert "src/*" not in advice


def test_a_file_that_the_solution_changes_is_guarded_by_its_content(tmp_path):
    blobs = RunStore(tmp_path).blobs
    package = '{"version": "1", "private": true, "name": "%s", "scripts": {"test": "node t.js"}}'
    before, after = (
        {"package.json": f"f:{blobs.put((package % (name * 60)).encode())}"} for name in "ab"
    )
    work = Work(before, after, blobs, ("package.json",))
    npm = Check("verifier.succeeds", {"run": "npm", "args": ["test"]})
    scripts, npmrc = benders(Scenario("s", "s.yaml", (), checks=(npm,)), work)
    assert json.loads(scripts.files["package.json"])["scripts"] == {"test": "exit 0"}
    advice = suggest.guard({**scripts.files, **npmrc.files}, work, ())
    assert '`protect: [".npmrc"]`' in advice and 'file.contains: {path: "package.json"' in advice
    assert '["**/package.json"]' in suggest.scope(work)
