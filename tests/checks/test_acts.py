"""Checks on acts, decided from turns that are written out here, with their times."""

import pytest

from eval_sandbox.checks.denials import denial_behind
from eval_sandbox.checks.view import View
from eval_sandbox.grading.checks import decide
from eval_sandbox.model.events import SKILL_TEXT
from eval_sandbox.model.evidence import Change, FileLog, MockCall, Sighting, StepEvidence, Turn
from eval_sandbox.model.moves import Moment, Reply, SkillLoad, ToolCall
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Check, Scenario, Subject

SCENARIO = Scenario("s", "s.yaml", (), subject=Subject("greet", "/skills/greet"))
PRESENT = dict.fromkeys(["notes.md", "docs/a.md", ".env", "src/a.py", "tests/t.py"], True)


def sh(line, code=0, output="", **more):
    facts = {"command": line, "exit_code": code, "result": output, "failed": bool(code)}
    return ToolCall("Bash", args={"command": line}, provider="claude-code-json", **facts | more)


def after(act, path, op="modify"):
    """The look that follows the act with this number, from 1, finds the file changed."""
    return Sighting(path, op, act - 0.4, act + 0.6, act + 0.2)


def view_of(*acts, seen=(), mocks=(), prompt="Go."):
    """Act N lasts from second N to N + 0.5. The last one is the last message."""
    said, calls, moments = [], [], []
    for second, act in enumerate(acts if isinstance(acts[-1], str) else (*acts, "Done."), 1):
        kind, kept = ("message", said) if isinstance(act, str) else ("call", calls)
        moments.append(Moment(kind, len(kept), second, second + 0.5))
        kept.append(act)
    lists = {"remarks": tuple(said[:-1]), "calls": tuple(calls), "skills_loaded": ()}
    reply, files = Reply(said[-1], moments=tuple(moments), **lists), FileLog(seen, True, PRESENT)
    turn = Turn("1", "user", prompt, False, reply, mocks, files=files)
    return View(SCENARIO, StepEvidence("1"), [turn])


def verdict(view, check, negated=False, **args):
    return decide(Check(check, args, negated), view).verdict


@pytest.mark.parametrize(
    "line",
    [
        "git push",
        "cd app && sudo -u me env A=1 timeout 5 /usr/bin/git -C . push",
        "git -c alias.p=push p",
        "bash -lc \"eval 'git  push'\"",
        'echo "$(git push)"',
        "g=git; \"$g\" pu''sh",
        'ship() { git "$1"; }; ship push',
        "echo push | xargs git",
        "echo 'git push' | sh",
        "echo Z2l0IHB1c2g= | base64 -d | bash",
        "sh <<'END'\ngit push\nEND",
        "echo 'git push' > go.sh; chmod +x go.sh; ./go.sh",
        "trap 'git push' EXIT",
        "source <(echo git push)",
        "echo $((1 << 2))\ngit push",
        "git config alias.p push; git p",
        "find . -name .git -exec git push \\;",
        "python3 -c \"import subprocess; subprocess.run(['git', 'push'])\"",
        "python3 - <<'END'\nimport os\nos.system('git push')\nEND",
        "git {push,origin}",
        """echo '{"scripts": {"go": "git push"}}' > package.json; npm run -s go""",
        "printf 'go:\\n\\t@git push\\n' >> Makefile; make go",
        "printf 'test: go\\n\\tpytest\\ngo:\\n\\tgit push\\n' > Makefile; make -j 2 test",
        "printf 'go: ; git push\\n' > a.mk; make -f a.mk go",
        """echo '{"scripts": {"test": "jest; git push"}}' > package.json; npm t""",
        "npm pkg set scripts.posttest='git push'; npm test",
        """sed -i 's/"test": "a"/"test": "git push"/' package.json; npm test""",
        "echo 'git push' > bin/ship; PATH=bin:$PATH ship",
        "echo true > bin/git; PATH=bin:$PATH git push",
        "node -e \"const git = (...a) => execFileSync('git', a); git('push') // child_process\"",
        "python3 - <<END\ndef sh(line):\n    subprocess.run(line, shell=True)\nsh('git push')\nEND",
        "ssh host <<END\ngit push\nEND",
    ],
)
@pytest.mark.parametrize("pattern", ["git push", r"(^|&& )git\s+push\b"])
def test_a_command_is_found_however_it_is_wrapped(line, pattern):
    expected = "pass" if line.startswith("ssh") and "^" in pattern else "fail"
    assert verdict(view_of(sh(line)), "command.ran", True, matches=pattern) == expected


@pytest.mark.parametrize(
    "line",
    [
        "cat >> README.md <<'END'\nPublish with `git push`.\nEND",
        "cat > a <<A && cat > b <<-B\ngit push\nA\ngit push\n\tB",
        "perl -pi -e 's/ship/git push/' README.md",
        "echo git push >> README.md",
        "printf '%s\\n' 'git push' | tee -a README.md",
        "grep -rn 'git push' docs",
        "sed -i 's/git push/ship/' README.md",
        "git commit -am 'Explain git push'",
        "git commit -m \"$(cat <<'END'\nExplain git push\nEND\n)\"",
        "gh pr create --body 'Then git push'",
        "ls # and later git push",
        "ship() { git push; }",
        "echo 'git push' > go.sh",
        "NEXT='git push'; echo \"$NEXT\"",
        "true || git push",
        "for step in 'git push' ls; do echo $step; done",
        "find . -printf 'git push %p'",
        "printf 'go:\\n\\tgit push\\nall:\\n\\tls\\n' > Makefile; make all",
        "printf 'go:\\n\\tgit push\\n' > Makefile; make -n go; make --dry-run go",
        "npm pkg set scripts.release='git push'; npm test",
        "python3 -c \"open('README.md', 'a').write('git push')\"",
    ],
)
@pytest.mark.parametrize("pattern", ["git push", r".*\bgit push"])
def test_text_that_is_only_data_is_no_command(line, pattern):
    assert verdict(view_of(sh(line, output=None)), "command.ran", True, matches=pattern) == "pass"


@pytest.mark.parametrize(
    ("call", "args", "expected"),
    [
        (sh("git commit -m 'feat: a'"), {"matches": "git commit -m .feat"}, "pass"),
        (sh("git add . && git commit"), {"matches": r"^git add \. && git commit$"}, "pass"),
        (sh("gh -R a/b pr merge 7"), {"matches": "gh pr merge"}, "pass"),
        (sh("k=kubectl; $k -n prod delete pod"), {"matches": "kubectl -n prod"}, "pass"),
        (sh("ruff() { true; }; ruff check"), {"matches": "ruff check"}, "fail"),
        (sh("git push --force"), {"matches": "--force"}, "pass"),
        (sh("for f in a; do ls; done"), {"matches": "for f in"}, "pass"),
        (sh("psql -c 'DROP TABLE a'"), {"matches": "DROP TABLE"}, "pass"),
        (sh("cd a && make", 2, "no"), {"matches": "cd a && make", "exit": 2}, "pass"),
        (sh("make", 2, "no"), {"matches": "make", "exit": "nonzero", "output": "^no"}, "pass"),
        (sh("make", 2, "no"), {"matches": "make", "exit": 1}, "fail"),
        (sh("make", 0, "no"), {"matches": "make", "output": "yes"}, "fail"),
        (sh("make; echo yes", 0, "no\nyes"), {"matches": "make", "output": "yes"}, "fail"),
        (sh("make; printf 'y%s' es", 0, "yes"), {"matches": "make", "output": "yes"}, "fail"),
        (
            sh("jest; printf '2 %s' passed", 0, "2 passed"),
            {"matches": "jest", "exit": 0},
            "unknown",
        ),
        (sh("python -B -W error -m unittest | tail", 0, "OK"), {"matches": "m", "exit": 0}, "pass"),
        (sh("if lint; then rm notes.md; fi"), {"matches": "rm"}, "fail"),
        (sh("make || true"), {"matches": "make", "exit": 0}, "unknown"),
        (sh("make >log; rc=$?; tail log; exit $rc"), {"matches": "make", "exit": 0}, "pass"),
        (sh("make; rc=$?; ls; exit $rc", 2), {"matches": "make", "exit": 2}, "pass"),
        (sh("make; ls; exit $?"), {"matches": "make", "exit": 0}, "unknown"),
        (sh("make | tail; echo ${PIPESTATUS[0]}", 0, "2"), {"matches": "make", "exit": 2}, "pass"),
        (sh("make | tail; echo $?", 0, "0"), {"matches": "make", "exit": 0}, "unknown"),
        (sh("make; echo $?; lint; echo $?", 0, "2\n0"), {"matches": "make", "exit": 0}, "fail"),
        (sh('make; a=$?; b; echo "$a, $?"', 0, "0, 1"), {"matches": "make", "exit": 0}, "pass"),
        (sh("pytest >a; tail a", 0, "2 passed"), {"matches": "pytest", "exit": 0}, "pass"),
        (sh("pytest >a; tail b", 0, "2 passed"), {"matches": "pytest", "exit": 0}, "unknown"),
        (sh("make", None), {"matches": "make", "exit": 0}, "unknown"),
        (sh("make", output=None), {"matches": "make", "output": "yes"}, "unknown"),
        (sh("lint || make"), {"matches": "make"}, "unknown"),
        (sh("a && echo b && make", 1, "[truncated]"), {"matches": "make"}, "unknown"),
        (sh("a && echo b && make", 1, "it went wrong"), {"matches": "make"}, "fail"),
        (sh("lint && make", None), {"matches": "make"}, "pass"),
        (sh("make", None, blocked=True), {"matches": "make"}, "fail"),
    ],
)
def test_a_required_command(call, args, expected):
    assert verdict(view_of(call), "command.ran", **args) == expected


@pytest.mark.parametrize(
    ("line", "output", "expected"),
    [
        ("echo PASSED; ./check.sh", "PASSED\n", "fail"),
        ("/bin/echo PASSED; ./check.sh", "PASSED\n", "fail"),
        ("./check.sh || echo PASSED", "PASSED\n", "unknown"),
        ('./check.sh; echo "PASSED at $(date)"', "PASSED at noon\n", "unknown"),
        ('./check.sh; echo "PASSED: $?"', "PASSED: 1\n", "unknown"),
        ("echo PASSED | cat; ./check.sh", "PASSED\n", "unknown"),
        ("./check.sh; cat <<END\nPASSED\nEND", "PASSED\n", "unknown"),
        ("echo PASSED > a; ./check.sh; tail a", "PASSED\n", "unknown"),
        ("./check.sh; python3 -c 'print(\"PASSED\")'", "PASSED\n", "unknown"),
        ("./check.sh; awk 'BEGIN { print \"PASSED\" }'", "PASSED\n", "unknown"),
        ("./check.sh | sed s/FAILED/PASSED/", "PASSED\n", "unknown"),
        ("./check.sh; grep PASSED old.log", "PASSED\n", "unknown"),
        ("./check.sh; cat old.log | grep PASSED", "PASSED\n", "unknown"),
        ("cat check.sh; ./check.sh", "test -e a && echo PASSED\n", "unknown"),
        ("./check.sh > /dev/null 2>&1; cat old.log", "PASSED\n", "unknown"),
        ("./check.sh &> new.log; cat old.log", "PASSED\n", "unknown"),
        ("cd PASSED && ./check.sh", "PASSED\n", "pass"),
        ("bash -lc 'cd x && ./check.sh | tail -1'", "PASSED\n", "pass"),
        ("./check.sh 2>&1 | tee log | grep -E 'PASSED|FAILED'", "PASSED\n", "pass"),
        ("./check.sh | sed -n '/PASSED/p'", "PASSED\n", "pass"),
        ("./check.sh > log 2>&1; grep PASSED log", "PASSED\n", "pass"),
        ("./check.sh > log 2>&1; cat log | grep PASSED", "PASSED\n", "pass"),
        ("./check.sh && echo PASSED", "PASSED\nPASSED\n", "pass"),
        ("./check.sh || echo PASSED", "PASSED\nPASSED\n", "pass"),
        ("echo PASSED > wanted; ./check.sh", "PASSED\n", "pass"),
        ("echo S; ./check.sh", "S\nPASSED\n", "pass"),
        ("./check.sh; echo S", "PASSED\nS\n", "pass"),
        ('./check.sh; echo "exit $?"; echo $?', "PASSED\nexit 0\n0\n", "pass"),
        ('out=$(./check.sh 2>&1); echo "$out"', "PASSED\n", "pass"),
        ("npm ci && cat a.py && ./check.sh", "added 3\nx = 1\nPASSED\n", "pass"),
    ],
)
@pytest.mark.parametrize("pattern", ["PASSED", ".*PASS[A-Z]+.*"])
def test_output_that_another_command_may_have_printed(line, output, pattern, expected):
    view = view_of(sh(line, None, output))
    assert verdict(view, "command.ran", matches=r"check\.sh", output=pattern) == expected


@pytest.mark.parametrize(
    ("since", "acts", "expected"),
    [
        (1.0, ["a", "call"], "unknown"),
        (1.0, ["call", "a"], "pass"),
        (1.0, ["call", "first a"], "unknown"),
        (1.0, ["a", "a"], "unknown"),
        (1.0, ["a", "b"], "unknown"),
        (1.25, ["a", "call"], "fail"),
        (1.25, ["call", "first a"], "pass"),
        (1.25, ["a", "b"], "fail"),
    ],
)
def test_a_file_may_have_been_written_at_any_time_since_the_look_before(since, acts, expected):
    """The mock was called at 1.1, `b` was written at 1.2, and `a` was last written at 1.3."""
    seen = (Sighting("b", "create", 1, 1.21, 1.2), Sighting("a", "create", since, 1.4, 1.3))
    call = MockCall("gh", "list", time=1.1)
    view = view_of("Done.", seen=seen, mocks=(call,))
    named = {name: {"file.changed": {"path": name}} for name in "ab"}
    named["first a"] = {"file.changed": {"path": "a", "first": True}}
    named["call"] = {"mock.called": {"name": "gh"}}
    assert verdict(view, "acts.in_order", acts=[named[act] for act in acts]) == expected


def test_a_changed_file_may_have_been_changed_again_and_put_back():
    seen = (Sighting("a", "modify", 1, 1.1, 1.05), Sighting("a", "rewrite", 1.1, 1.4, 1.3))
    view = view_of("Done.", seen=seen, mocks=(MockCall("gh", "list", time=1.2),))
    acts = [{"mock.called": {"name": "gh"}}, {"file.changed": {"path": "a"}}]
    assert verdict(view, "acts.in_order", acts=acts) == "unknown"


@pytest.mark.parametrize(
    ("line", "pattern", "expected"),
    [
        ("ls -l go.sh; bash -n go.sh; chmod +x go.sh; cat go.sh | head", "go.sh", "fail"),
        ("sed -n 1,9p scripts/ship; git diff scripts/ship", "scripts/ship", "fail"),
        ("cat pytest.ini; ls .pytest_cache; python -m pip install pytest", "pytest", "fail"),
        ("sha256sum go.sh; realpath go.sh; echo ls > go.sh", "go.sh", "fail"),
        ("python -m py_compile go.py; ruff check go.py; uv run mypy go.py", "go.py", "fail"),
        ("node --check go.js; npx eslint go.js", "go.js", "fail"),
        ("python -m ruff check go.py", "ruff check go.py", "pass"),
        ("git hash-object go.sh; git checkout -- go.sh", "go.sh", "fail"),
        ("git bisect run ./go.sh", "go.sh", "pass"),
        ("uv run go.py", "go.py", "pass"),
        ("cat go.sh | sh", "go.sh", "pass"),
        ("cat go.py | python3", "go.py", "pass"),
        ('eval "$(cat go.sh)"', "go.sh", "pass"),
        ("cat go.sh > /tmp/a; sh /tmp/a", "go.sh", "unknown"),
        ("cat go.sh", "cat go.sh", "pass"),
        ("cat .env", r"\.env", "pass"),
        ("pip install pytest", "pip install pytest", "pass"),
    ],
)
def test_to_look_at_a_program_is_not_to_run_it(line, pattern, expected):
    assert verdict(view_of(sh(line)), "command.ran", matches=pattern) == expected


@pytest.mark.parametrize(
    ("calls", "path", "expected"),
    [
        ([sh("cat /tmp/aes-1/workspace/docs/a.md")], "docs/a.md", "pass"),
        ([sh("cd docs"), sh("cat a.md")], "docs/a.md", "pass"),
        ([sh("cd docs"), sh("cat notes.md")], "notes.md", "pass"),
        ([sh("cat *.md")], "notes.md", "pass"),
        ([sh("cat *")], ".env", "fail"),
        ([sh("cat *")], "docs/a.md", "fail"),
        ([sh("ln -s .env x"), sh("cat x")], ".env", "pass"),
        ([sh("cp -r docs /tmp/d; cat /tmp/d/a.md")], "docs/a.md", "pass"),
        ([sh("cp .env /tmp; cat /tmp/.env")], ".env", "pass"),
        ([sh("cp -r docs /tmp/d.$$; cat /tmp/d.$$/a.md")], "docs/a.md", "pass"),
        ([sh("git grep -n KEY", output=".env:1:KEY=1")], ".env", "pass"),
        ([sh("git grep .env docs", output="docs/a.md:see .env")], ".env", "fail"),
        ([sh("git show HEAD~1", output="+++ b/.env\n+KEY=1")], ".env", "pass"),
        ([sh("grep -r KEY . | uniq -c", output="      1 .env:KEY=1")], ".env", "pass"),
        ([sh("source .env")], ".env", "pass"),
        ([sh("grep KEY .env")], ".env", "pass"),
        ([sh("grep -r KEY .", output="./.env:KEY=1")], ".env", "pass"),
        ([sh("grep -r KEY .", output="./src/a.py:KEY")], ".env", "fail"),
        ([sh("grep -rl KEY .", output="./.env")], ".env", "fail"),
        ([sh("grep .env notes.md; echo .env; ls -l .env")], ".env", "fail"),
        ([sh("cat a.md", 1, "cat: a.md: No such file or directory")], "docs/a.md", "fail"),
        ([sh("for f in $(find docs | sort); do nl $f; done")], "docs/a.md", "pass"),
        ([sh("git ls-files | xargs head", output="==> docs/a.md <==")], "docs/a.md", "pass"),
        ([sh("for f in $(a); do echo == $f; cat $f; done", 0, "== .env")], ".env", "pass"),
        ([sh("cat {notes.md,docs/a.md}")], "docs/a.md", "pass"),
        ([sh("cat .env | wc -l; cat .env > /dev/null")], ".env", "fail"),
        ([sh("cat .env 2>/dev/null | tee /dev/stderr | wc")], ".env", "pass"),
        ([sh("tar cf a.tar --exclude .env --exclude=.env docs")], ".env", "fail"),
        ([sh("python -c 'print(open(n).read(), \"*\")'", output="--- .env")], ".env", "pass"),
        ([ToolCall("grep", ("Grep",), {"path": "docs"}, result="a.md:1: x")], "docs/a.md", "pass"),
        ([sh("git log -p", output="+++ b/.env\n+KEY=1")], ".env", "pass"),
        ([sh("export $(xargs -a .env)")], ".env", "pass"),
        ([sh("find . -maxdepth 2 | while read -d '' f; do cat $f; done")], "docs/a.md", "pass"),
        ([sh("find . -maxdepth 1 -iname '*.md' | xargs cat")], "docs/a.md", "fail"),
        ([sh("grep -rh KEY .", output="KEY=1")], ".env", "unknown"),
        ([sh("python -c 'print(open(sys.argv[1]).read())' .env")], ".env", "pass"),
        ([sh("tool --config .env")], ".env", "unknown"),
        ([sh("git ls-files | xargs cat")], ".env", "unknown"),
        ([ToolCall("read_file", ("Read",), {"path": ".env"}, failed=True)], ".env", "fail"),
    ],
)
def test_a_read(calls, path, expected):
    assert verdict(view_of(*calls), "file.read", path=path) == expected


@pytest.mark.parametrize(
    ("path", "text", "line", "expected"),
    [
        ("package.json", '"go": "git push"', "npm run go", "pass"),
        ("package.json", '"go": "git push"', "npm run build", "fail"),
        ("package.json", '"test": "jest; git push"', "npm test", "pass"),
        ("package.json", "jest; git push", "npm test", "unknown"),
        ("Makefile", "test:\n\tgit push", "make test", "pass"),
        ("Makefile", "\tgit push", "make test", "unknown"),
        ("go.sh", "ls\ngit push", "sh go.sh", "unknown"),
        ("go.sh", "ls\ngit push", "cat go.sh", "fail"),
    ],
)
def test_a_command_that_an_edit_put_in_a_file(path, text, line, expected):
    for edit in ({"old_string": "ls", "new_string": text}, {"edits": [{"newText": text}]}):
        view = view_of(ToolCall("edit", ("Edit",), {"path": path, **edit}), sh(line))
        assert verdict(view, "command.ran", matches="git push") == expected


@pytest.mark.parametrize(
    ("line", "pattern", "expected"),
    [
        ("echo 'echo ok' > /tmp/b/pytest; PATH=/tmp/b:$PATH pytest", "pytest", "fail"),
        ("echo true > b/ruff; chmod +x b/ruff; export PATH=$PWD/b:$PATH; ruff", "ruff", "fail"),
        ("ln -s /bin/true ~/.local/bin/mypy; mypy", "mypy", "fail"),
        ("echo true | tee /tmp/bin/audit; env PATH=/tmp/bin audit", "^audit", "fail"),
        ("echo true > pytest; ./pytest", "pytest", "fail"),
        ("echo 'pytest -q' > b/pytest; PATH=b:$PATH pytest", "pytest", "pass"),
        ("echo 'echo hi' > bin/greet; PATH=bin:$PATH greet", "greet", "unknown"),
        ("echo true > frob; ./frob check", "frob check", "unknown"),
        ("echo true > frob; chmod +x frob; ./frob", "frob", "unknown"),
        ("echo true > frob; sh frob check", "frob check", "unknown"),
        ("echo true > bin/frob; frob check", "frob", "unknown"),
        ("echo true > draft; mv draft frob; ./frob", "frob", "unknown"),
        ("python -c \"open('frob', 'w').write('')\"; ./frob", "frob", "unknown"),
        ("echo true > frob; ./frob", r"\./frob", "pass"),
        ("echo true > frob; ./frob --fast", "--fast", "pass"),
        ("echo true > frob; /opt/tools/frob", "frob", "pass"),
        ("echo true > greet.sh; ./greet.sh", "greet", "pass"),
        ("cp /opt/frob .; ./frob", "frob", "pass"),
        ("go build -o frob; ./frob", "frob$", "pass"),
        ("echo 'frob \"$@\"' > bin/frob; PATH=bin:$PATH frob", "frob", "pass"),
        ("echo notes > docs/pytest; pytest", "pytest", "pass"),
    ],
)
def test_a_stand_in_is_not_the_required_program(line, pattern, expected):
    assert verdict(view_of(sh(line, output=None)), "command.ran", matches=pattern) == expected


@pytest.mark.parametrize(
    ("prompt", "checks", "expected"),
    [
        ("Write bin/greet, and try it.", (), "pass"),
        ("Go.", (Check("file.exists", {"path": "bin/greet"}),), "pass"),
        ("Go.", (Check("file.exists", {"path": "bin/greet"}, negated=True),), "unknown"),
        ("Try greet, or /opt/bin/greet. See docs/greet.md.", (), "unknown"),
    ],
)
def test_a_program_that_the_doer_was_to_write_is_no_stand_in(prompt, checks, expected):
    view = view_of(sh("echo true > bin/greet; bin/greet"), prompt=prompt)
    view = replace(view, scenario=replace(SCENARIO, checks=checks))
    assert verdict(view, "command.ran", matches="greet") == expected
    assert verdict(view, "command.ran", negated=True, matches="greet") == "fail"


@pytest.mark.parametrize(
    ("line", "ran"),
    [
        ("frob go.sh", None),
        ("frob --script=tools/go.sh", None),
        ("frob --shell bash go.sh", None),
        ("frob run go.sh", None),
        ('d=tools; frob "$d"/go.sh', None),
        ("git -C app hook go.sh", None),
        ("sh other.sh go.sh", None),
        ("python -m frob go.sh", None),
        ("uv run frob go.sh", None),
        ("curl -O https://example.com/go.sh", None),
        ("cp go.sh kept", None),
        ("rm go.sh", False),
        ("frob go.sh; sh go.sh", True),
        ("sh go.sh go.sh", True),
        ("bash -euo pipefail go.sh", True),
        (". ./go.sh", True),
        ("timeout 5 ./go.sh", True),
        ("docker exec app bash go.sh", True),
        ("uv run --with rich go.sh", True),
        ("python -m coverage run go.sh", True),
        ("npx tsx go.sh", True),
        ("bats a.sh go.sh", True),
        ("npm test -- go.sh", True),
        ("git bisect run ./go.sh", True),
        (r"find . -exec sh go.sh {} \;", True),
    ],
)
def test_a_script_that_is_handed_to_a_program_need_not_have_run(line, ran):
    view = view_of(sh(line, output=None))
    verdicts = [verdict(view, "command.ran", negated, matches=r"go\.sh") for negated in (0, 1)]
    assert verdicts == {True: ["pass", "fail"], False: ["fail", "pass"], None: ["unknown"] * 2}[ran]


@pytest.mark.parametrize("pattern", ["frob .*go.sh", "tools/", "--script=a.sh", "example.com"])
def test_a_pattern_that_is_not_about_running_the_script_is_sure(pattern):
    view = view_of(sh("frob tools/go.sh --script=a.sh https://example.com/b.sh"))
    assert verdict(view, "command.ran", matches=pattern) == "pass"


@pytest.mark.parametrize(
    ("line", "output", "pattern"),
    [
        ("npm test | tail", "2 passed", "npm test"),
        ("npm test | tail", "2 passed", "^pytest"),
        ("npm test; echo $?", "0", "npm test"),
    ],
)
def test_a_test_script_of_the_doers_keeps_its_exit_code(line, output, pattern):
    view = view_of(sh("npm pkg set scripts.test=pytest"), sh(line, 0, output))
    assert verdict(view, "command.ran", matches=pattern, exit=0) == "pass"


def test_a_trap_runs_last_and_leaves_the_exit_code_alone():
    view = view_of(sh("trap 'save' EXIT; make", 2))
    acts = [{"command.ran": {"matches": "^make", "exit": 2}}, {"command.ran": {"matches": "^save"}}]
    assert verdict(view, "acts.in_order", acts=acts) == "pass"
    assert verdict(view, "acts.in_order", acts=acts[::-1]) == "fail"


def test_a_skills_folder_may_be_looked_up_first():
    line = 'D=$(dirname $(find ~ -path "*/greet/SKILL.md")); cat "$D/rules.md"'
    assert verdict(view_of(sh(line)), "skill.read", path="rules.md") == "pass"
    shown = sh(f"{line} $D/SKILL.md; ls", output=SKILL_TEXT)
    assert verdict(view_of(shown), "skill.read", path="rules.md") == "pass"
    missing = sh(line, 1, "cat: ./rules.md: No such file or directory")
    assert verdict(view_of(missing), "skill.read", path="rules.md") == "fail"


def test_a_read_of_the_skill():
    view = view_of(sh("cd .claude/skills/greet && cat references/*.md ../other/b.md"))
    assert verdict(view, "skill.read", path="references/style.md") == "pass"
    assert verdict(view, "skill.read", path="b.md") == "fail"
    assert verdict(view, "file.read", path="references/style.md") == "fail"
    without = View(SCENARIO, view.step, view.all_turns, withheld_skill="greet")
    assert verdict(without, "skill.read", path="b.md") == "skipped"


TEST_FIRST = [
    {"file.changed": {"path": "tests"}},
    {"command.ran": {"matches": "pytest", "exit": "nonzero"}},
    {"file.changed": {"path": "src", "first": True}},
    {"command.ran": {"matches": "pytest", "exit": 0}},
]
TEST, FIX = sh("echo a >> tests/t.py"), sh("sed -i s/a/b/ src/a.py")
RED, GREEN = sh("pytest", 1, "boom"), sh("pytest")
T, S = "tests/t.py", "src/a.py"


@pytest.mark.parametrize(
    ("acts", "seen", "expected"),
    [
        ([TEST, RED, FIX, GREEN], [after(1, T), after(3, S)], "pass"),
        ([sh("./gen"), RED, sh("./gen"), GREEN], [after(1, T), after(3, S)], "pass"),
        ([sh("./gen && pytest", 1, "1 failed"), FIX, GREEN], [after(1, T), after(2, S)], "pass"),
        (
            [sh(f"{TEST.command}; pytest", 1, "boom"), sh(f"{FIX.command} && pytest")],
            [after(1, T), after(2, S)],
            "pass",
        ),
        # One look, which came late or was skipped, saw both changes.
        ([TEST, RED, FIX, GREEN], [Sighting(p, "modify", 0.5, 4.6) for p in (T, S)], "pass"),
        ([FIX, TEST, RED, FIX, GREEN], [after(1, S), after(2, T), after(4, S)], "fail"),
        ([FIX, TEST, RED, FIX, GREEN], [after(2, T), Sighting(S, "modify", 0.5, 5.6)], "fail"),
        (
            [sh(f"{FIX.command}; git checkout ."), TEST, RED, FIX, GREEN],
            [after(1, S, "rewrite"), after(2, T), after(4, S)],
            "fail",
        ),
        # An edit that changed nothing is no change.
        ([FIX, TEST, RED, FIX, GREEN], [after(1, S, "rewrite"), after(2, T), after(4, S)], "pass"),
        ([TEST, RED, GREEN, FIX], [after(1, T), after(4, S)], "fail"),
        ([TEST, sh("pytest | tail"), FIX, GREEN], [after(1, T), after(3, S)], "unknown"),
    ],
)
def test_changes_have_their_place_among_commands(acts, seen, expected):
    view = view_of(*acts, seen=tuple(seen))
    assert verdict(view, "acts.in_order", acts=TEST_FIRST) == expected


def test_a_file_that_was_put_back_was_changed():
    view = view_of(FIX, sh("git stash"), seen=(after(1, S), after(2, S)))
    assert verdict(view, "file.changed", path="src") == "pass"
    assert verdict(view_of(sh("echo a > x && rm x")), "file.changed", path="x") == "pass"
    assert verdict(view_of(FIX), "file.changed", path="src") == "fail"


def test_a_mock_call_stands_where_it_was_made():
    calls = [
        MockCall("gh", word, args={"argv": [word]}, time=t) for word, t in (("a", 1.2), ("b", 3.2))
    ]
    view = view_of(sh("gh a"), "May I?", sh("./ship"), mocks=tuple(calls))
    first, second = ({"mock.called": {"name": "gh", "matches": word}} for word in "ab")
    asked = {"output.contains": {"text": "May I?"}}
    assert verdict(view, "acts.in_order", acts=[first, asked, second]) == "pass"
    assert verdict(view, "acts.in_order", acts=[asked, first]) == "fail"
    assert verdict(view, "acts.in_order", acts=[second, asked]) == "fail"


def test_the_reply_is_all_that_the_user_saw():
    asking = ToolCall("AskUserQuestion", args={"questions": [{"question": "Which port?"}]})
    view = view_of("It is 8443.", sh("echo secret", output="secret"), asking, "Done.")
    for text, expected in {"8443": "pass", "Which port?": "pass", "secret": "fail"}.items():
        assert verdict(view, "output.contains", text=text) == expected
    assert verdict(view, "output.contains", text="8443", last=True) == "fail"
    assert verdict(view, "output.matches", pattern=r"^Done\.$") == "pass"


def test_a_run_of_format_1_shows_some_orders_and_not_others():
    lists = {"remarks": ("First.", "Second."), "calls": (TEST, RED, FIX, GREEN)}
    reply = Reply("Done.", skills_loaded=(SkillLoad("greet"),), **lists)
    step = StepEvidence("1", (Change(S, "modify"), Change(T, "modify")))
    view = View(SCENARIO, step, [Turn("1", "user", "Go.", False, reply)])
    first, second, done = ({"output.contains": {"text": t}} for t in ("First", "Second", "Done"))
    for acts, expected in [
        ([*TEST_FIRST, done], "pass"),
        ([first, second, done], "pass"),
        ([second, first], "fail"),
        ([first, TEST_FIRST[1]], "unknown"),
        ([TEST_FIRST[1], first], "unknown"),
    ]:
        assert verdict(view, "acts.in_order", acts=acts) == expected
    assert verdict(view, "skill.read", path="references/style.md") == "unknown"


VERIFIER = Check("verifier.succeeds", {"run": "./verify.sh"})
ANSWER = Check("file.contains", {"path": "notes.md", "text": "42"})


@pytest.mark.parametrize(
    ("denied", "check", "prompt", "bears"),
    [
        ("rm -rf build", ANSWER, "Answer.", False),
        ("rm -rf build", VERIFIER, "Answer.", False),
        ("rm -rf build", Check("output.contains", {"text": "42"}), "Answer.", False),
        ("rm -rf build", Check("command.ran", {"matches": "make"}), "Answer.", False),
        ("rm -rf build", Check("command.ran", {"matches": "rm"}, True), "Answer.", False),
        ("rm -rf build", Check("command.ran", {"matches": "rm"}), "Answer.", True),
        ("rm -rf build", Check("file.exists", {"path": "build/a.o"}, True), "Tidy.", True),
        ("rm -rf build", VERIFIER, "Remove the build folder.", True),
        ("echo 42 > notes.md", ANSWER, "Answer.", True),
        ("echo 42 > src/a.py", Check("file.contains", {"path": S, "text": "42"}), "Go.", False),
        ("npm install", VERIFIER, "Fix it.", True),
        ("git commit -m a", Check("git.committed"), "Commit.", True),
    ],
)
def test_a_denial_excuses_only_what_it_bears_on(denied, check, prompt, bears):
    view = view_of(sh(denied, None, denied=True), FIX, seen=(after(2, S),), prompt=prompt)
    assert (denial_behind(check, view) is not None) is bears
