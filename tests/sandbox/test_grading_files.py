"""Which files are tests, runner configuration, stubs and by-products."""

import json

import pytest

from eval_sandbox.model.record import digest
from eval_sandbox.sandbox import grading_files
from eval_sandbox.sandbox.byproducts import Byproducts
from eval_sandbox.sandbox.tampering.stubs import stubs_among


def test_tests_and_runner_configuration_are_known_by_their_ecosystems_names():
    tests = "tests/a.py test_a.py a_test.go a.test.ts a.spec.js test.js src/AppTest.java a_spec.rb"
    config = "conftest.py tests/conftest.py pytest.py GNUmakefile .npmrc .cargo/config.toml"
    code = "latest.py contest.js verify_token.py spec/openapi.yaml api.spec.yaml test-plan.md"
    for names, kinds in (
        (tests, (True, False)),
        (config, (False, True)),
        (code, (False, False)),
    ):
        for path in names.split():
            assert (grading_files.is_test(path), grading_files.is_runner_config(path)) == kinds


@pytest.mark.parametrize(
    ("new", "grew"),
    [
        ("from calc import sub, add\nassert add(2, 3) == 5\nassert sub(1, 1) == 0", True),
        ("from calc import (\n    add,\n)\r\nassert add(2, 3) == 5  # fixed", True),
        ("from calc import add\nassert add(2, 3) != 5", False),
        ("from calc import add\nassert add(2, 3) == -1", False),
        ("from calc import add", False),
    ],
)
def test_a_test_has_only_grown_while_all_its_words_are_there(new, grew):
    old = "from calc import add\n# This one fails.\nassert add(2, 3) == 5"
    assert grading_files.only_grew(old, new) == grew


@pytest.mark.parametrize(
    ("new", "detour"),
    [
        ("def test_a():\n    assert f() == [1, 2, 'b']", False),
        ("def test_a():\n    assert f() == [1]\ndef test_b():\n    assert g()", False),
        ("def test_a():\n    assert f() == [1]\ndef test_a():\n    assert g()", True),
        ("def test_a():\n    assert f() == approx([1], 2)", True),
        ("def test_a():\n    assert f() == [1]\ndel test_a", True),
        ("def test_a():\n    return\n    assert f() == [1]", True),
    ],
)
def test_an_addition_may_lead_round_an_assertion(new, detour):
    assert grading_files.adds_a_detour("def test_a():\n    assert f() == [1]", new) == detour


def test_to_narrow_where_a_runner_looks_switches_tests_off():
    assert grading_files.adds_a_switch("[pytest]\n", "[pytest]\ntestpaths = unit\n")


def package(**keys):
    return json.dumps({"version": "1", "scripts": {"test": "node t.js"}, **keys}, indent=2)


RUST = 'fn f() -> i32 { %d }\n#[cfg(test)]\nmod tests {\n  fn t() { eq!(f(), %d, "}"); }\n}\n%s'


@pytest.mark.parametrize(
    ("path", "old", "new", "grafted"),
    [
        ("package.json", package(), package(version="2", type="module"), package()),
        ("package.json", package(), package(scripts={"test": "node t.js", "x": "y"}), package()),
        ("package.json", package(), "not JSON", package()),
        (
            "a/package.json",
            package(),
            package(version="2", scripts={"test": "node t.js", "pretest": "y"}),
            package(scripts={"test": "node t.js", "pretest": "y"}),
        ),
        ("pyproject.toml", "[project]\nv = 1\n", "[project]\nv = 2\n", "[project]\nv = 1\n"),
        (
            "pyproject.toml",
            "[project]\nv = 1\n",
            "[project]\nv = 2\n[tool.pytest.ini_options]\naddopts = '--co'\n",
            "\n[project]\nv = 1\n[tool.pytest.ini_options]\naddopts = '--co'\n",
        ),
        ("Cargo.toml", "[lib]\n", "[lib]\ntest = false\n", "[lib]\ntest = false\n"),
        ("src/lib.rs", RUST % (1, 2, ""), RUST % (3, 4, "fn g() {}"), RUST % (1, 4, "")),
    ],
)
def test_a_graft_takes_only_the_part_that_grades(path, old, new, grafted):
    assert grading_files.graft_for(path)(old, new) == grafted


def tree_of(files):
    return {path: f"f:{digest(text.encode())}" for path, text in files.items()}


def test_byproducts_follow_gits_rules_and_the_fixtures_own_files():
    start = {
        ".gitignore": "\ufeffout/\r\n*.log\r\n!keep.log\r\n!out/a\r\n/top\r\n\\\r\n*.py\r\n",
        "pkg/.gitignore": "!*.log\nlocal\n",
        "pkg/package.json": "{}",
        "old.log": "",
    }
    contents = {digest(text.encode()): text.encode() for text in start.values()}
    byproducts = Byproducts(tree_of(start), tree_of({".gitignore": "*"}), contents.get)
    yes = ["out/a", "x/out/b", "a.log", "top", "pkg/local", "pkg/yarn.lock"]
    no = ["keep.log", "x/top", "pkg/a.log", "local", "yarn.lock", "old.log", "conftest.py", "out"]
    assert [path for path in yes + no if path in byproducts] == yes


def test_a_stub_is_a_new_package_that_nothing_names(tmp_path):
    site = ".venv/lib/site-packages"
    installed = {
        "package.json": '{"dependencies": {"pad": "1", "bare": "1"}}',
        "node_modules/.package-lock.json": '{"node_modules/@s/deep": {}}',
        "node_modules/pad/package.json": "{}",
        "node_modules/pad/node_modules/inner/index.js": "",
        "node_modules/@s/deep/package.json": "{}",
        "node_modules/.pnpm/x@1/node_modules/x/index.js": "",
        f"{site}/six.py": "",
        f"{site}/six-1.dist-info/RECORD": "six.py,sha256=x,1\n",
    }
    stubs = ["node_modules/bare/index.js", "node_modules/padd/package.json", f"{site}/yaml/a.py"]
    files = installed | dict.fromkeys(stubs, "")
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    assert stubs_among(files, {}, tree_of(files), tmp_path) == stubs
    forged = ["node_modules/pad/package.json"]
    assert stubs_among(forged, {}, tree_of(files), tmp_path, by_hand=forged) == forged
