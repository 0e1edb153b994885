"""Only the last test runs Seatbelt itself. The others use stand-ins for `sandbox-exec`."""

import sys

import pytest

from eval_sandbox.model.errors import InputError
from eval_sandbox.sandbox import backends
from eval_sandbox.sandbox.backends import seatbelt
from tests.support.runs import FIX, run
from tests.support.sandboxes import make_sandbox, require_bubblewrap, sh

# Enforces the profile's rules on paths with mounts, later rules over earlier ones.
BY_BUBBLEWRAP = r"""
import os, re, sys
end = sys.argv.index("--")
paths = dict(word.split("=", 1) for word in sys.argv[4:end:2])
options = ["--ro-bind", "/", "/", "--dev", "/dev"]
for verb, acts, name in re.findall(r'\((\w+) ([^(]+) \(subpath \(param "(\w+)"', sys.argv[2]):
    path = paths[name]
    if verb == "allow":
        options += ["--bind" if "file-write*" in acts else "--ro-bind-try", path, path]
    elif os.path.exists(path):
        options += ["--tmpfs", path] if os.path.isdir(path) else ["--ro-bind", "/dev/null", path]
os.execvp("bwrap", ["bwrap", *options, *sys.argv[end:]])
"""
UNCONFINED = 'import os, sys; os.execvp("sh", sys.argv[sys.argv.index("--") + 1 :])'
NESTED = 'import sys; sys.exit("sandbox-exec: sandbox_apply: Operation not permitted")'


@pytest.fixture
def stand_in(project, monkeypatch):
    def install(source):
        program = project.write("sandbox-exec", f"#!{sys.executable}\n{source}", executable=True)
        monkeypatch.setattr(seatbelt, "PROGRAM", str(program))

    monkeypatch.setattr(seatbelt, "self_test", seatbelt.self_test.__wrapped__)
    return install


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (UNCONFINED, "let a forbidden write through and let a forbidden read through"),
        (NESTED, "Operation not permitted.*inside another sandbox"),
    ],
)
def test_a_seatbelt_that_does_not_hold_is_refused(stand_in, source, said):
    stand_in(source)
    with pytest.raises(InputError, match=said):
        backends.choose("seatbelt")


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in needs bubblewrap")
def test_the_profile_hides_answers_and_allows_only_its_own_writes(project, stand_in, monkeypatch):
    require_bubblewrap()
    stand_in(BY_BUBBLEWRAP)
    assert backends.choose("seatbelt").name == "seatbelt"
    answer = project.write('evals "x" (y)/answer.txt', "42")
    plain = project.write("plain.txt", "plain ")
    alias = project.root / "alias"
    alias.symlink_to(answer.parent)
    sandbox = make_sandbox(project, "seatbelt", withheld=[alias], readable=[project.root])
    script = f"cat {plain} {alias}/answer.txt; echo x > {plain}; echo own > ~/a; cat ~/a"
    assert sh(sandbox, script).text == "plain own\n"
    assert plain.read_text() == "plain "
    monkeypatch.setattr(backends.Bubblewrap, "unavailable", lambda: "it is not installed")
    assert backends.choose("auto").name == "copy"


@pytest.mark.skipif(sys.platform != "darwin", reason="Seatbelt is part of macOS")
def test_seatbelt_confines_a_doer(project):
    secret = project.write(project.home / ".ssh/id", "decoy")
    body = f"{FIX}; cat {secret} {project.root}/s.yaml; touch {project.root}/new; echo done"
    result = run(project, body, sandbox="seatbelt")
    assert (result.outcome, result.trial["output"]) == (("pass", None), "done")
    assert not (project.root / "new").exists()
