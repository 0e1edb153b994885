import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eval_sandbox.model.shell import file_use
from eval_sandbox.model.shell.outcomes import Ending
from eval_sandbox.model.shell.reader import commands_of

NO_REMOTE = "fatal: No configured push destination."


def own(line, program, code=None, output=None):
    found = commands_of(line, Ending(code, output, {"there": True, "absent": False}.get))
    return next(each for each in found if " ".join(each.words).startswith(program))


@pytest.mark.parametrize(
    ("line", "code", "output", "ran"),
    [
        ("false && git push", 1, "", False),
        ("true || git push", 0, "", False),
        ("if false; then git push; fi", 0, "", False),
        ("if [ -f absent ]; then git push; else ls; fi", 0, "", False),
        ("if [ -f there ]; then git push; fi", 0, "", True),
        ("if grep -q a b; then git push -q; fi", 0, "", None),
        ("if grep -q a b; then git push; fi", 0, "", False),
        ("if grep -q a b; then git push; fi", 0, "Everything up-to-date", None),
        ("if grep -q a b; then echo on; git push; else echo off; fi", 0, "off", False),
        ("grep -q a b && git push", 1, "", False),
        ("exit 0; git push", 0, "", False),
        ("set -e; false; git push", 1, "", False),
        ("set -e; false || true; git push", 0, "", True),
        ("echo push | while IFS= read -d x -r verb; do git $verb; done", 0, "", True),
        ("for \\\n verb in push; do git $verb; done", 0, "", True),
        ("while false; do git push; done", 0, "", False),
        ("case a in b) git push;; a) ls;; esac", 0, "", False),
        ("make test && git push", 2, "make: *** [test] Error 1", False),
        ("make test && git push", 0, "", True),
        ("make test && git push", 128, NO_REMOTE, True),
        ("make test && git push", 1, None, None),
        ("git add . && git commit -qm x && git push", 128, NO_REMOTE, True),
        ("git commit -m x && git push", 1, "nothing to commit", None),
        ("cd nope && git push", 1, "bash: line 1: cd: nope: No such file or directory", False),
        ("cd app && git push 2>&1 | tail -1", 0, "done", True),
        ("cat > a <<E; git push\nx\nE", 0, "", True),
        ("cat > a <<E\nRun `git push`.\nE", 0, "", True),
    ],
)
def test_a_command_ran_if_the_way_through_the_line_leads_to_it(line, code, output, ran):
    assert own(line, "git push", code, output).ran is ran


@pytest.mark.parametrize(
    ("line", "code", "output", "ended"),
    [
        ("pytest", 5, "", (False, 5)),
        ("cd app && pytest", 1, "boom", (False, 1)),
        ("bash -c 'pytest'", 0, "", (True, 0)),
        ("pytest || true", 0, "", (None, None)),
        ("pytest; echo done", 0, "done", (None, None)),
        ("pytest && echo good || echo bad", 0, "bad", (False, None)),
        ("! pytest", 0, "", (False, None)),
        ("pytest | tail", 0, "dots", (None, None)),
        ("pytest 2>&1 | tail", 0, "1 failed, 2 passed in 1s", (False, None)),
        ("pytest 2>&1 | tail", 0, "3 passed in 1s", (True, 0)),
        ("pytest | tail -0; echo 3 passed", 0, "3 passed", (None, None)),
        ("set -o pipefail; pytest | tail", 1, "dots", (False, 1)),
        ("pytest; fix; pytest", 0, "== 1 failed in 1s ==\n== 1 passed in 1s ==", (False, None)),
        ("pytest; fix; pytest", 0, "Traceback\n== 1 passed in 1s ==", (None, None)),
        ('pytest; echo "exit=$?"', 0, "exit=4", (False, 4)),
        ("pytest &", 0, "", (None, None)),
    ],
)
def test_a_command_has_its_own_exit_code(line, code, output, ended):
    command = own(line, "pytest", code, output)
    assert (command.succeeded, command.exit_code) == ended


@pytest.mark.parametrize(
    ("line", "read", "written"),
    [
        ("cd docs && head -n 3 a ../b", ["docs/a", "b"], []),
        ("(cd docs; ls a); sed -n 1p a >> b", ["a"], ["b"]),
        ("sed -i.bak -e s/x/y/ a", [], ["a"]),
        ("for f in a b; do cat $f; done", ["a", "b"], []),
        ("echo a | xargs -I{} cat docs/{}", ["docs/a"], []),
        ("find docs -name '*.md' -exec cat {} +", ["docs/**/*.md"], []),
        ('f=a; echo "$(<$f)" | tee b > /dev/null', ["a"], ["b"]),
        ("python3 -c \"open('b','w').write(open('a').read())\"", ["a"], ["b"]),
        ("git -C app show HEAD:a", ["app/a"], []),
        ("wc -l a; stat a; test -f a", [], []),
    ],
)
def test_the_files_that_a_line_names(line, read, written):
    commands = commands_of(line)
    assert [r.path for each in commands for r in file_use.readings(each)] == read
    assert [w.path for each in commands for w in file_use.writings(each)] == written


@pytest.mark.parametrize(
    "line", ["f() { f; }; f", "a;" * 5000, "$(" * 2000, "x=a" + "; x=$x$x" * 60]
)
def test_a_line_past_the_limits_still_yields_its_text(line):
    assert any(each.text == line for command in commands_of(line) for each in command.spellings)


PIECES = [
    *"'\"`(){}|&;<>!\n\\$#=*é",
    "$(",
    "<<E",
    "\nE\n",
    " a ",
    " sh -c ",
    "if ",
    "; then ",
    "; fi",
]
PIECES += [" xargs ", " env ", "for a in ", "; do ", "; done", "cd ", "[ ", " ]", "find -exec "]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_read(line):
    commands = commands_of(line, Ending(1, ""))
    assert commands
    for command in commands:
        assert all(each.path for each in (*file_use.readings(command), *file_use.writings(command)))
