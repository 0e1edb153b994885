"""The real launcher, over a checkout whose only package is a local wheel."""

import glob
import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.installers import LAUNCHER, call
from tests.support.project import REPOSITORY, Result
from tests.support.tools import require

MAIN = """
import json, os, sys
import pinned

def main():
    seen = {"argv": sys.argv, "env": dict(os.environ), "pinned": pinned.VERSION, "edit": 0}
    print(json.dumps({**seen, "version": sys.version_info[:2], "stdin": sys.stdin.read()}))
    sys.exit(4 if "wait" in sys.argv else 0)
"""
PYTHON = os.path.realpath(sys.executable)


class Checkout:
    def __init__(self, base):
        self.base = base
        self.root, self.bin, self.cwd = base / "a clone [1]", base / "bin", base / "cwd"
        self.wheels, self.cache = base / "wheels", base / "cache"
        for folder in (self.bin, self.cwd, self.wheels, self.root / "src/eval_sandbox/cli"):
            folder.mkdir(parents=True)
        scripts = Path(LAUNCHER).parent
        litter = shutil.ignore_patterns("__pycache__")
        shutil.copytree(REPOSITORY / scripts, self.root / scripts, ignore=litter)
        shutil.copy(REPOSITORY / "aes", self.root)
        self.main = self.root / "src/eval_sandbox/cli/main.py"
        self.main.write_text(MAIN)
        (self.root / "requirements").mkdir()
        self.pin("1")
        (self.bin / "python3").symlink_to(PYTHON)
        (self.bin / "uv").symlink_to(require("uv"))
        self.env = {
            "PATH": str(self.bin),
            "HOME": str(base / "home"),
            "LANG": "C.UTF-8",
            "XDG_CACHE_HOME": str(self.cache),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "UV_OFFLINE": "1",
            "UV_NO_CONFIG": "1",
        }

    def pin(self, version):
        info = f"pinned-{version}.dist-info"
        with zipfile.ZipFile(self.wheels / f"pinned-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("pinned.py", f"VERSION = {version}")
            about = f"Metadata-Version: 2.1\nName: pinned\nVersion: {version}\n"
            wheel.writestr(f"{info}/METADATA", about)
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
        pins = f"--no-index\n--find-links {self.wheels}\npinned=={version}\n"
        (self.root / "requirements/runtime.txt").write_text(pins)

    def program(self, name, body):
        (self.bin / name).unlink(missing_ok=True)
        (self.bin / name).write_text(f"#!/bin/sh\n{body}\n")
        (self.bin / name).chmod(0o755)

    def start(self, *args, via=None, env=None, **popen):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        argv = [*(via or [self.root / "aes"]), *args]
        env = {**self.env, **(env or {})}
        return subprocess.Popen(argv, cwd=self.cwd, env=env, text=True, **pipes, **popen)

    def run(self, *args, stdin="", **options):
        return finish(self.start(*args, **options), stdin)


def finish(child, stdin=""):
    with child:
        try:
            stdout, stderr = child.communicate(stdin, timeout=120)
        finally:
            child.kill()
    assert "Traceback" not in stderr, stderr
    return Result(child.returncode, stdout, stderr)


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


@pytest.fixture
def lone_skill(checkout):
    copy = checkout.base / "home/.agents/skills/eval-sandbox"
    shutil.copytree(checkout.root / "skills/eval-sandbox", copy)
    return [PYTHON, copy / "scripts/aes.py"]


def test_builds_once_outside_the_checkout_and_passes_everything_through(checkout):
    before = sorted(checkout.root.rglob("*"))
    first = checkout.run("wait", "two words", "--json", stdin="a reply")
    assert (first.code, first.json["stdin"]) == (4, "a reply")
    assert first.json["argv"] == [str(checkout.root / "aes"), "wait", "two words", "--json"]
    assert "Installing" in first.stderr
    added = set(checkout.root.rglob("*")) - set(before)
    assert all("__pycache__" in path.parts and "src" in path.parts for path in added)
    (checkout.bin / "uv").unlink()
    assert checkout.run().stderr == ""


def test_children_inherit_just_the_users_environment(checkout):
    probe = "import json, os; print(json.dumps(dict(os.environ)))"
    by_a_shell = ("/bin/sh", "-c", 'exec python3 -c "$0"', probe)
    plain = json.loads(call(*by_a_shell, env=checkout.env, cwd=checkout.cwd))
    assert [checkout.run().json["env"], checkout.run().json["env"]] == [plain, plain]


def test_edits_and_new_pins_take_effect(checkout):
    assert checkout.run().json["edit"] == 0
    checkout.main.write_text(MAIN.replace('"edit": 0', '"edit": 10'))
    edited = checkout.run()
    assert (edited.json["edit"], edited.stderr) == (10, "")
    checkout.pin("2")
    assert checkout.run().json["pinned"] == 2


@pytest.mark.parametrize("env", [{}, {"PYTHONPATH": "."}])
def test_modules_in_the_working_folder_are_not_imported(checkout, env):
    for module in ("json", "pinned", "eval_sandbox", "aes", "subprocess", "venv", "zlib"):
        (checkout.cwd / f"{module}.py").write_text("raise SystemExit('the wrong module')")
    (checkout.cwd / "uv.toml").write_text("not toml")
    checkout.env.pop("UV_NO_CONFIG")
    assert checkout.run(env=env).json["pinned"] == 1


def test_starts_without_the_execute_bit_and_through_a_link(checkout):
    (checkout.bin / "aes").symlink_to(checkout.root / "aes")
    assert checkout.run(via=[checkout.bin / "aes"]).code == 0
    for script in ("aes", LAUNCHER):
        (checkout.root / script).chmod(0o644)
        assert checkout.run(via=[PYTHON, checkout.root / script]).code == 0
    assert checkout.run(via=["/bin/sh", checkout.root / "aes"]).code == 0


def test_starts_at_the_same_time_build_once(checkout):
    results = [finish(child) for child in [checkout.start() for _ in range(4)]]
    assert [result.json["pinned"] for result in results] == [1] * 4
    assert sum("Installing" in result.stderr for result in results) == 1


def test_a_build_that_was_killed_is_made_again(checkout):
    uv, gate = require("uv"), checkout.base / "gate"
    os.mkfifo(gate)
    hang = f'[ "$1" = pip ] && echo > "{gate}" && exec {shutil.which("sleep")} 100'
    checkout.program("uv", f'{hang}\nexec "{uv}" "$@"')
    child = checkout.start(start_new_session=True)
    gate.read_text()
    os.killpg(child.pid, signal.SIGKILL)
    assert finish(child).code == -signal.SIGKILL
    checkout.program("uv", f'exec "{uv}" "$@"')
    assert checkout.run().json["pinned"] == 1


def test_an_environment_whose_python_is_gone_is_made_again(checkout):
    checkout.run()
    (python,) = checkout.cache.glob("*/runtime-*/bin/python")
    python.unlink()
    python.symlink_to(checkout.base / "upgraded-away")
    assert checkout.run().json["pinned"] == 1


@pytest.mark.slow
def test_a_read_only_checkout_keeps_its_bytecode_in_the_cache(checkout):
    confined = [require("bwrap"), "--dev-bind", "/", "/", "--ro-bind", checkout.root, checkout.root]
    assert checkout.run(via=[*confined, checkout.root / "aes"]).code == 0
    assert list(checkout.cache.glob("*/runtime-*/bytecode/**/cli/main.*.pyc"))


@pytest.mark.slow
@pytest.mark.parametrize("uv", ["missing", "failing"])
def test_pip_builds_it_where_uv_cannot(checkout, uv):
    checkout.program("uv", "exit 1")
    if uv == "missing":
        (checkout.bin / "uv").unlink()
    result = checkout.run(env={"PIP_USER": "1", "PIP_TARGET": str(checkout.base / "elsewhere")})
    assert result.json["pinned"] == 1


@pytest.mark.slow
def test_a_failed_download_says_what_to_do_and_spoils_nothing(checkout):
    shutil.rmtree(checkout.wheels)
    checkout.wheels.mkdir()
    result = checkout.run("--json")
    assert result.code == 2
    assert "outside the sandbox" in result.json["errors"][0]["mend"]
    checkout.pin("1")
    assert checkout.run().code == 0


def test_a_cache_that_cannot_be_written_says_what_to_do(checkout):
    checkout.cache.write_text("in the way")
    result = checkout.run()
    assert (result.code, result.stdout) == (2, "")
    assert "set XDG_CACHE_HOME" in result.stderr


def refusal_given(checkout, pythons):
    """What set-up says on a machine that has just these Pythons, and no uv."""
    (checkout.bin / "uv").unlink()
    scripts = checkout.root / Path(LAUNCHER).parent
    code = (
        f"import sys; sys.path.insert(0, {str(scripts)!r}); import aes_setup;"
        f"aes_setup.pythons = lambda: iter({pythons!r}); aes_setup.main()"
    )
    result = checkout.run("aes", via=[PYTHON, "-Bc", code])
    assert result.code == 2
    return result.stderr


def test_without_a_new_python_it_says_how_to_get_one(checkout):
    assert "brew install python" in refusal_given(checkout, [])


def test_without_ensurepip_it_names_debians_package(checkout):
    said = refusal_given(checkout, [("/usr/bin/python3.11", "none")])
    assert "apt install python3.11-venv" in said


def test_python_3_9_finds_a_newer_one(checkout):
    places = ("~/.pyenv/versions/3.9*/bin/python3", "/usr/bin/python3.9", "/usr/bin/python3")
    probe = "import sys; sys.exit(sys.version_info[:2] != (3, 9))"
    found = [path for place in places for path in glob.glob(os.path.expanduser(place))]
    old = next((path for path in found if not subprocess.call([path, "-c", probe])), None)
    if not old:
        pytest.skip("there is no Python 3.9 here")
    assert checkout.run(via=[old, checkout.root / "aes"]).json["version"] >= [3, 11]


def test_a_lone_skill_finds_the_installed_aes_past_itself_and_strangers(checkout, lone_skill):
    folders = [checkout.base / name for name in ("link", "wrapper", "cipher", "installed")]
    bodies = ["", f'exec "{PYTHON}" "{lone_skill[1]}"', "echo cipher", 'echo "$@" # eval_sandbox']
    for folder, body in zip(folders, bodies, strict=True):
        folder.mkdir()
        (folder / "aes").write_text(f"#!/bin/sh\n{body}\n")
        (folder / "aes").chmod(0o755)
    (folders[0] / "aes").unlink()
    (folders[0] / "aes").symlink_to(lone_skill[1])
    path = os.pathsep.join(map(str, [*folders, checkout.bin]))
    assert checkout.run("run", "x", via=lone_skill, env={"PATH": path}).stdout == "run x\n"


def test_a_lone_skill_finds_a_link_to_a_clone(checkout, lone_skill):
    (checkout.bin / "aes").symlink_to(checkout.root / "aes")
    assert checkout.run(via=lone_skill).json["pinned"] == 1


def test_a_lone_skill_without_aes_says_what_to_run(checkout, lone_skill):
    result = checkout.run("doctor", via=lone_skill)
    assert result.code == 2
    assert "`uv tool install .`" in result.stderr
    assert result.stderr.endswith("aes.py doctor\n")
