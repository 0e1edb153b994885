"""The registry of back ends, and a toy member added as docs/architecture.md says."""

from typing import get_args

from eval_sandbox.engine.runs.preflight import sandbox_level
from eval_sandbox.model.record import replace
from eval_sandbox.model.sandboxes import BackendName
from eval_sandbox.sandbox import backends
from eval_sandbox.sandbox.backends.copy import Copy
from tests.support.sandboxes import make_sandbox, sh


class Toy(Copy):
    name, summary, confines, automatic = "toy", "it only sets a variable", True, False

    def run(self, command, access):
        return super().run(replace(command, argv=("env", "TOY=yes", *command.argv)), access)


def test_the_stored_names_are_those_of_the_registry():
    assert get_args(BackendName) == tuple(backends.BACKENDS)


def test_a_new_back_end_needs_only_its_entry(project, monkeypatch):
    monkeypatch.setitem(backends.BACKENDS, "toy", Toy)
    assert "toy" in backends.choices()
    assert sandbox_level("toy") == ("toy", [])
    assert sandbox_level("auto")[0] != "toy"
    sandbox = make_sandbox(project, "toy")
    assert (sandbox.confined, sh(sandbox, "echo $TOY").text) == (True, "yes\n")
