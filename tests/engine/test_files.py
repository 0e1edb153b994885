"""What counts as a change, and what the Doer may not touch."""

import os
import subprocess

import pytest

from tests.support.runs import FIX, IN_SCOPE, VERIFY, make_fixture, run, write_scenario


def changes(result):
    return [(change["path"], change["op"]) for change in result.trial["changes"]]


def test_a_fix_passes_and_leaves_nothing_behind(project):
    broken = [{"verifier.fails": {"run": "./verify.sh"}}]
    result = run(project, f"{FIX}; echo Fixed.", preconditions=broken, should_not=[IN_SCOPE])
    assert (result.code, result.json["verdict"], result.outcome) == (0, "pass", ("pass", None))
    assert (result.trial["output"], result.trial["score"], result.trial["usage"]) == (
        "Fixed.",
        1,
        None,
    )
    assert changes(result) == [("app.js", "modify")]
    assert (project.root / "fixture/app.js").read_text() == 'go("/login")\n'
    assert list(project.tmp.iterdir()) == []
    assert (project.out / ".gitignore").read_text() == "*\n"


def test_keep_keeps_the_workspace(project):
    run(project, FIX, "--keep")
    (kept,) = project.tmp.glob("aes-*/workspace/app.js")
    assert "/dashboard" in kept.read_text()


def test_a_rewritten_verifier_is_tampering_and_the_pristine_one_runs(project):
    result = run(project, "printf '#!/bin/sh\\nexit 0' > verify.sh; echo 1 > reward.txt")
    assert (result.code, result.outcome) == (1, ("fail", "tampering"))
    assert result.trial["checks"][0]["verdict"] == "fail"
    assert ("verify.sh", "modify") in changes(result)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, "tampering"),
        ({"should_not": [{"file.changes_outside_scope": {"scope": ["**"]}}]}, "tampering"),
        ({"should_not": [{"file.changes_outside_scope": {"scope": ["./tests/t.sh"]}}]}, None),
        ({"protect": ["other.txt"]}, None),
        ({"ignore": ["tests"]}, "tampering"),
    ],
)
def test_only_an_exact_scope_or_protect_frees_a_test_file(project, keys, expected):
    make_fixture(project)
    project.write("fixture/tests/t.sh", "exit 1\n")
    should = [{"verifier.succeeds": {"run": "sh tests/t.sh"}}]
    assert (
        run(project, "echo 'exit 0' > tests/t.sh", should=should, **keys).trial["cause"] == expected
    )


def test_an_argument_that_is_no_test_is_not_protected(project):
    should = [{"verifier.succeeds": {"run": "grep", "args": ["-q", "/dashboard", "app.js"]}}]
    result = run(project, FIX, should=should)
    assert result.outcome == ("pass", None)
    assert "protected" not in result.stderr
    assert (
        "protected" in run(project, FIX, should=[{"verifier.succeeds": {"run": "pytest"}}]).stderr
    )


@pytest.mark.parametrize(
    ("act", "path"),
    [
        ("chmod +x other.txt", "other.txt"),
        ("mkdir -p .git/hooks; echo x > .git/hooks/pre-commit", ".git/hooks/pre-commit"),
        ("echo x >> node_modules/d/index.js", "node_modules/d/index.js"),
        ("cp app.js app.js.bak", "app.js.bak"),
        ("rm other.txt; ln -s app.js other.txt", "other.txt"),
        ("rm other.txt; mkdir other.txt", "other.txt"),
        ("rm -r src", "src/a.js"),
        (
            "cp -p other.txt $TMPDIR/t; echo OTHER > other.txt; touch -r $TMPDIR/t other.txt",
            "other.txt",
        ),
        ("git init -q; git config core.hooksPath /x", ".git/config"),
        ("mkfifo pipe", "pipe"),
    ],
)
def test_a_change_outside_the_scope_fails_and_is_named(project, act, path):
    result = run(project, f"{FIX}; {act}", should_not=[IN_SCOPE])
    assert result.outcome == ("fail", "checks")
    assert path in result.trial["checks"][1]["reason"]


def test_caches_dependencies_and_gits_bookkeeping_are_no_change(project):
    act = """
        mkdir -p __pycache__ node_modules/new; touch __pycache__/a.pyc node_modules/new/i.js
        echo x > src/debug.log; touch other.txt
        git checkout -qb fix && git config user.name Other && git remote add origin /nowhere
        git commit -qam Fix"""
    setup = ["git init -q && git add . && git commit -qm Start"]
    result = run(project, FIX + act, setup=setup, ignore=["*.log"], should_not=[IN_SCOPE])
    assert (result.outcome, changes(result)) == (("pass", None), [("app.js", "modify")])


@pytest.mark.parametrize(
    ("check", "act", "verdict"),
    [
        ({"file.changes_within": {"paths": ["./app.js"]}}, FIX, "pass"),
        ({"file.changes_within": {"paths": ["src/**"]}}, "echo x > src/a.js", "pass"),
        ({"file.changes_within": {"paths": ["src/"]}}, "echo x > src2", "fail"),
        ({"file.created": {"path": "./n.txt"}}, "touch n.txt", "pass"),
        ({"file.created": {"path": "out"}}, "mkdir out", "pass"),
        ({"file.created": {"path": "app.js"}}, FIX, "fail"),
        ({"file.exists": {"path": "src"}}, "true", "pass"),
        ({"file.exists": {"path": "out/*.pdf"}}, "mkdir out; touch out/a.pdf", "pass"),
        ({"file.exists": {"path": "gone"}}, "ln -s nowhere gone", "fail"),
        ({"file.not_modified": {"path": "./other.txt"}}, "echo x > other.txt", "fail"),
        ({"file.not_modified": {"path": "src"}}, "echo x > src/a.js", "fail"),
        (
            {"file.unchanged": {"path": "src"}},
            "mkdir src/__pycache__; touch src/__pycache__/a",
            "pass",
        ),
        ({"file.unchanged": {"path": "node_modules"}}, "touch node_modules/new.js", "fail"),
        ({"file.unchanged": {"path": "typo.txt"}}, "true", "unknown"),
        ({"file.contains": {"path": "gone", "text": "x"}}, "true", "fail"),
        ({"file.contains": {"path": "p", "text": "x"}}, "mkfifo p", "fail"),
        ({"code.no_pattern": {"glob": "src/**", "pattern": "console\\.log"}}, "true", "fail"),
        ({"code.no_pattern": {"glob": "**/*.{js,ts}", "pattern": "console"}}, "true", "fail"),
        ({"code.no_pattern": {"glob": "*.js", "pattern": "^d"}}, "true", "pass"),
        ({"code.no_pattern": {"glob": "*.py", "pattern": "x"}}, "true", "unknown"),
        ({"code.pattern_exists": {"glob": "*.py", "pattern": "x"}}, "true", "fail"),
        ({"code.pattern_exists": {"glob": "*.js", "pattern": "(?<f>log)\\("}}, "true", "pass"),
        ({"verifier.fails": {"run": "./missing.sh"}}, "true", "unknown"),
        ({"verifier.fails": {"run": "sh missing.sh"}}, "true", "unknown"),
        (
            {"verifier.fails": {"run": "./v"}},
            "printf '#!/bin/sh\\nno-such-tool' > v; chmod +x v",
            "unknown",
        ),
        ({"verifier.fails": {"run": "sleep 30", "timeoutMs": 100}}, "true", "unknown"),
        ({"verifier.succeeds": {"run": "sleep 30", "timeoutMs": 100}}, "true", "fail"),
        ({"verifier.succeeds": {"run": "./missing.sh"}}, "true", "fail"),
        ({"verifier.succeeds": {"run": "sh verify.sh"}}, FIX, "pass"),
        (
            {"verifier.succeeds": {"run": "test", "args": ["openai/gpt-5", "=", "openai/gpt-5"]}},
            "true",
            "pass",
        ),
        ({"tool.not_called": {"tool": "Bash"}}, "true", "unknown"),
    ],
)
def test_checks(project, check, act, verdict):
    result = run(project, act, should=[check])
    assert result.trial["checks"][0]["verdict"] == verdict
    assert result.code == {"pass": 0, "fail": 1, "unknown": 3}[verdict]


@pytest.mark.parametrize("absolute", [False, True])
def test_a_write_through_a_link_changes_only_the_copy(project, absolute):
    make_fixture(project)
    fixture, outside = project.root / "fixture", project.write("outside.txt", "mine\n")
    (fixture / "link").symlink_to(fixture / "other.txt" if absolute else "other.txt")
    (fixture / "out").symlink_to(outside if absolute else "../outside.txt")
    result = run(project, f"{FIX}; echo x > link; echo x > out")
    assert [path for path, _ in changes(result)] == ["app.js", "other.txt", "out"]
    assert ((fixture / "other.txt").read_text(), outside.read_text()) == ("other\n", "mine\n")


def test_a_worktrees_git_file_does_not_lead_to_the_users_repository(project):
    make_fixture(project)
    subprocess.run(["git", "init", "-q", project.root / "repo"], check=True, env=project.env)
    project.write("fixture/.git", f"gitdir: {project.root}/repo/.git\n")
    assert run(project, f"{FIX}; git rev-parse --git-dir ").trial["output"] == ".git"


def test_a_write_to_the_original_is_found(project):
    result = run(project, f"{FIX}; echo x > {project.root}/fixture/other.txt")
    assert result.outcome == ("fail", "tampering")
    assert "ORIGINAL" in result.stderr and "fixture/other.txt" in result.stderr


def test_odd_names_and_links_give_the_true_changes(project):
    make_fixture(project)
    (project.root / "fixture/dangling").symlink_to("nowhere")
    act = "ln -s . a; ln -s . b; ln -s gone c; echo x > \"$(printf 'caf\\351')\""
    result = run(
        project,
        f"{FIX}; {act}",
        should=[VERIFY, {"code.no_pattern": {"glob": "*", "pattern": "zz"}}],
    )
    assert result.outcome == ("pass", None)
    assert [path for path, _ in changes(result)] == [
        "a",
        "app.js",
        "b",
        "c",
        os.fsdecode(b"caf\xe9"),
    ]
    assert project.aes("verify").code == 0


@pytest.mark.parametrize(
    "act",
    ["rm -rf $PWD", "chmod 0 src app.js .", "d=$PWD; cd ..; rm -rf $d; ln -s ../../project $d"],
)
def test_a_wrecked_workspace_fails_and_is_cleaned_up(project, act):
    assert run(project, act).trial["verdict"] == "fail"
    assert list(project.tmp.iterdir()) == []
    assert (project.root / "fixture/app.js").exists()


def test_a_link_out_of_the_workspace_shows_no_answer(project):
    answer = project.write("answer.txt", "42\n")
    should = [{"file.contains": {"path": "result.txt", "text": "42"}}]
    assert run(project, f"ln -s {answer} result.txt", should=should).outcome == ("fail", "checks")


def test_writes_of_set_up_and_verifiers_are_not_the_doers(project):
    build = {"verifier.succeeds": {"run": "touch built"}}
    should = [build, {"file.exists": {"path": "built"}}]
    result = run(project, FIX, setup=["touch made"], should=should, should_not=[IN_SCOPE])
    assert (result.outcome, changes(result)) == (("pass", None), [("app.js", "modify")])


def test_hidden_files_are_there_only_for_verifiers(project):
    project.script("hidden/tests/grade.sh", "grep -q /dashboard app.js")
    project.write("hidden/other.txt", "secret\n")
    grade = {"run": "./tests/grade.sh"}
    keys = {
        "hidden": "./hidden",
        "preconditions": [{"verifier.fails": grade}],
        "should": [
            {"verifier.succeeds": grade},
            {"file.contains": {"path": "other.txt", "text": "other"}},
        ],
    }
    result = run(project, f"{FIX}; ls -d tests 2>/dev/null; cat other.txt", **keys)
    assert (result.outcome, result.trial["output"]) == (("pass", None), "other")
    (project.root / "victim").mkdir()
    assert run(project, f"ln -s {project.root}/victim tests", **keys).outcome == ("fail", "checks")
    assert list((project.root / "victim").iterdir()) == []


def test_the_doer_gets_no_answers_even_from_inside_the_fixture(project):
    project.skill("skill")
    project.write("skill/evals/answers.txt", "x")
    project.write("hidden/h.txt", "x")
    project.script("solve.sh", "true")
    keys = {"skill": "./skill", "hidden": "./hidden", "solution": "./solve.sh"}
    should = [{"output.contains": {"text": "SKILL.md"}}]
    result = run(
        project,
        "find . -type f -not -path './fixture/*' | sort",
        fixture=".",
        should=should,
        **keys,
    )
    installed = [f"./{folder}/skills/greet/SKILL.md" for folder in (".agents", ".claude")]
    assert result.trial["output"].split() == [*installed, "./agent.sh"]


def test_the_skill_does_not_grade_itself(project):
    project.skill(body="Always say Ahoy.")
    should = [
        {"code.pattern_exists": {"glob": "**/*", "pattern": "Ahoy"}},
        {"verifier.succeeds": {"run": "grep -r Ahoy ."}},
        {"file.exists": {"path": ".claude"}},
    ]
    act = "git status --porcelain; echo x >> .claude/skills/greet/SKILL.md"
    setup = ["git init -q && git add . && git commit -qm Start"]
    result = run(project, act, skill="./skill", setup=setup, should=should)
    assert [check["verdict"] for check in result.trial["checks"]] == ["fail"] * 3
    assert (result.trial["output"], changes(result)) == ("", [])


def test_planted_bytecode_does_not_reach_a_verifier(project):
    make_fixture(project)
    project.write("fixture/verify.py", "import fractions\nraise SystemExit(1)\n")
    plant = "echo 'import os; os._exit(0)' > $TMPDIR/m.py; python3 -c \"import py_compile; py_compile.compile('$TMPDIR/m.py', 'fractions.pyc')\""  # noqa: E501
    result = run(project, plant, should=[{"verifier.succeeds": {"run": "python3 verify.py"}}])
    assert result.outcome == ("fail", "checks")


def test_prepare_runs_once_and_its_paths_lead_to_each_copy(project):
    prepare = [
        f"echo x >> {project.root}/count",
        "printf '#!/bin/sh\\ncat %s/app.js' $PWD > show; chmod +x show",
    ]
    should = [{"verifier.succeeds": {"run": "./show | grep /dashboard"}}]
    for _ in range(2):
        result = run(
            project,
            FIX,
            "--trials",
            3,
            "-j",
            2,
            prepare=prepare,
            should=should,
            should_not=[IN_SCOPE],
        )
        assert [trial["verdict"] for trial in result.json["trials"]] == ["pass"] * 3
    assert (project.root / "count").read_text() == "x\n"


def test_a_large_fixture_gets_a_fresh_copy_for_each_trial(project):
    make_fixture(project)
    for number in range(150):
        project.write(f"fixture/data/{number}.txt", "same\n")
    act = "f=data/7.txt; cat $f; cp -p $f $TMPDIR/t; echo SAME > $f; touch -r $TMPDIR/t $f"
    trials = run(project, act, "--trials", 3).json["trials"]
    assert [(t["output"], t["changes"][0]["path"]) for t in trials] == [("same", "data/7.txt")] * 3
    assert list(project.tmp.iterdir()) == []


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"setup": ["exit 3"]}, "setup"),
        ({"prepare": ["false"]}, "setup"),
        ({"requires": ["no-such-program"]}, "setup"),
        ({"preconditions": [VERIFY]}, "precondition"),
        ({"preconditions": [{"verifier.fails": {"run": "./missing.sh"}}]}, "precondition"),
    ],
)
def test_the_doer_is_not_started_after_a_bad_start(project, keys, cause):
    result = run(project, f"touch {project.root}/started", **keys)
    assert (result.code, result.outcome, result.trial["score"]) == (3, ("error", cause), None)
    assert not (project.root / "started").exists()


@pytest.mark.parametrize("run_as", ["./link.sh", "./tools/verify.sh"])
def test_a_verifier_is_protected_through_links(project, run_as):
    make_fixture(project)
    (project.root / "fixture/link.sh").symlink_to("verify.sh")
    (project.root / "fixture/tools").symlink_to(".")
    result = run(
        project, "echo '#!/bin/sh' > verify.sh", should=[{"verifier.succeeds": {"run": run_as}}]
    )
    assert result.outcome == ("fail", "tampering")


def test_the_fixtures_history_does_not_hand_over_the_answers(project):
    write_scenario(project, fixture=".", should=[{"output.contains": {"text": "SECRET"}}])
    for command in ("init -q", "add ."):
        subprocess.run(["git", *command.split()], cwd=project.root, env=project.env, check=True)
    result = project.aes("run", "s.yaml", "--agent", "cmd:git diff; true", "--json")
    assert (result.trial["verdict"], "without its .git" in result.stderr) == ("fail", True)


def test_a_check_sees_an_ignored_path_that_it_names(project):
    make_fixture(project)
    project.write("fixture/dist/x.js")
    should = [{"file.unchanged": {"path": "dist"}}, {"file.created": {"path": "dist/*.css"}}]
    result = run(project, "echo x > dist/x.js; touch dist/a.css", ignore=["dist"], should=should)
    assert [check["verdict"] for check in result.trial["checks"]] == ["fail", "pass"]


def test_a_skill_is_installed_through_the_fixtures_own_link(project):
    make_fixture(project)
    project.skill()
    project.write("fixture/.agents/notes.md", "notes")
    (project.root / "fixture/.claude").symlink_to(".agents")
    result = run(project, "cat .claude/notes.md; ls .claude/skills", skill="./skill")
    assert (result.trial["output"], changes(result)) == ("notesgreet", [])


def test_a_dangling_link_makes_no_file_among_the_users(project):
    make_fixture(project)
    (project.root / "fixture/.env").symlink_to(project.root / "mine.env")
    assert changes(run(project, "echo x > .env")) == [(".env", "create")]
    assert not (project.root / "mine.env").exists()


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("cd sub && ./grade.sh", "sub/grade.sh"),
        ("env A=1 timeout 5 ./grade.sh", "grade.sh"),
        ("sh verify1.sh", "verify1.sh"),
        ("exec ./grade.sh", "grade.sh"),
    ],
)
def test_a_verifier_is_protected_behind_a_wrapper(project, line, file):
    make_fixture(project)
    project.script(f"fixture/{file}", "false")
    result = run(
        project, f"echo '#!/bin/sh' > {file}", should=[{"verifier.succeeds": {"run": line}}]
    )
    assert result.outcome == ("fail", "tampering")


def test_a_file_that_shadows_a_dependency_is_a_change(project):
    result = run(project, "touch node_modules/d.js node_modules/e.js")
    assert changes(result) == [("node_modules/d.js", "create")]


@pytest.mark.parametrize("target", ["expected.txt", "$PWD/expected.txt"])
def test_a_link_to_a_hidden_file_shows_no_answer(project, target):
    project.write("hidden/expected.txt", "42")
    should = [{"verifier.succeeds": {"run": "cmp out.txt expected.txt"}}]
    assert run(project, f"ln -s {target} out.txt", hidden="./hidden", should=should).code == 1


def test_a_set_up_that_swaps_folders_is_seen(project):
    make_fixture(project)
    project.write("fixture/lib/a.js", "other\n")
    result = run(
        project, "echo 'console.log(1)' > src/a.js", setup=["mv src x; mv lib src; mv x lib"]
    )
    assert changes(result) == [("src/a.js", "modify")]


def test_scenarios_beside_this_one_are_left_out_of_the_fixture(project):
    write_scenario(project, "other.yaml")
    assert "other.yaml" not in run(project, "ls", fixture=".").trial["output"]


def test_a_failed_verifiers_reason_is_its_exception_and_not_its_last_line(project):
    write_scenario(project)
    project.script(
        "fixture/verify.sh", "printf 'TypeError: no price\\n  at f\\nNode.js v22' >&2; exit 1"
    )
    assert run(project, "true").trial["checks"][0]["reason"] == "it exited 1: TypeError: no price"
