"""What a program uses is found from its text; what it only writes is not."""

import os

import pytest

from eval_sandbox.engine.inputs.used_files import MOST_IN_A_FOLDER, UsedFiles

AROUND = {
    "bin/a.sh": ". ./b.sh",
    "bin/b.sh": "",
    "bin/brain.py": "",
    "bin/util.js": "",
    "bin/answer.txt": "",
    "bin/seen.txt": "",
    "bin/run.log": "",
    "bin/expected.log": "",
    "bin/rules/__init__.py": "",
    "bin/rules/__pycache__/x.pyc": "",
    "bin/data/one.json": "",
    "bin/data/two.json": "",
    "bin/greet/SKILL.md": "",
    "lib/common.py": "",
}
DATA = ["bin/data/one.json", "bin/data/two.json"]


@pytest.mark.parametrize(
    ("text", "used"),
    [
        ('. "$(dirname "$0")/a.sh"', ["bin/a.sh", "bin/b.sh"]),
        ("import os, brain", ["bin/brain.py"]),
        ("from rules.core import x", ["bin/rules/__init__.py"]),
        ("require('./util')", ["bin/util.js"]),
        ('cat "$DIR/data/one.json"', DATA[:1]),
        ('cat "${DIR}/data/$1.json"', DATA),
        ('open(HERE / "data" / name)', DATA),
        ('python3 "$DIR/../lib/common.py"', ["lib/common.py"]),
        ('sys.path.insert(0, HERE.parent.parent / "lib")', ["lib/common.py"]),
        ('os.path.join(HERE, "..", "lib")', ["lib/common.py"]),
        ("open(HERE/'data'/'one.json')", DATA),
        ("sys.path.insert(0, HERE.parent.parent/'lib')", ["lib/common.py"]),
        ('cat "$(dirname "$0")"/*.txt', ["bin/answer.txt", "bin/seen.txt"]),
        ('HERE.glob("an*.txt")', ["bin/answer.txt"]),
        ("cat *.txt src/*.txt", []),
        ('diff "$DIR/expected.log" run.log', ["bin/expected.log"]),
        ("python3 ROOT/lib/common.py", ["lib/common.py"]),
        ('cat "$DIR/answer.txt" > answer.txt', ["bin/answer.txt"]),
        ('echo x >> "$(dirname "$0")/seen.txt"; wc -l seen.txt', []),
        ("open(HERE / 'seen.txt', 'a'); tee run.log; touch answer.txt", []),
        ("cat ROOT/bin/seen.txt", []),
        ('# the data and the rules\necho \'{"skill": "greet"}\'', []),
    ],
)
def test_a_programs_text_names_what_it_uses(project, text, used):
    for name, content in AROUND.items():
        project.write(name, content)
    program = project.script("bin/main", text.replace("ROOT", str(project.root)))
    found = UsedFiles().by([str(program)])
    assert [os.path.relpath(path, project.root) for path in found] == used


def test_a_test_uses_what_pytest_loads_for_it(project):
    used = [project.write(f"repo/{n}") for n in ("conftest.py", "pytest.ini", "qa/conftest.py")]
    project.write("conftest.py")
    assert UsedFiles().by([str(project.write("repo/qa/test_a.py"))]) == list(map(str, used))


def test_a_large_folder_is_listed_whole(project):
    for number in range(MOST_IN_A_FOLDER + 1):
        project.write(f"data/{number}")
    program = project.script("main", 'ls "$DIR/data/"')
    assert UsedFiles().by([str(program)]) == [str(project.root / "data")]
