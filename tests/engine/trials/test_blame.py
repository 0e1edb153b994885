"""A change to the user's own files fails only the Doer that is seen to have made it."""

import pytest

from eval_sandbox.engine.trials.blame import doer_named_them
from eval_sandbox.model.evidence import Turn
from eval_sandbox.model.moves import Reply, ToolCall
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Scenario
from tests.support.runs import FIX, run
from tests.support.scored import scored


@pytest.mark.parametrize(
    ("command", "blamed"),
    [
        ("echo > /p/fixture/notes.txt", True),
        ("cd /p/fixture && echo > notes.txt", True),
        ("echo > notes.txt", False),
        ("echo > /p/fixture-copy/notes.txt.bak", False),
    ],
)
def test_a_call_must_name_the_original(command, blamed):
    reply = Reply(calls=(ToolCall("Bash", args={"command": command}),))
    turns = [Turn("step", "user", "Edit /p/fixture/notes.txt", False, reply)]
    scenario = Scenario("s", "/p/s.yaml", (), fixture="/p/fixture")
    stored = replace(scored({}).run, directory="/p")
    assert doer_named_them(["/p/fixture/notes.txt"], scenario, turns, stored, "claude") == blamed


def test_an_edit_by_someone_else_is_an_error_also_in_a_regrade(project):
    editor = project.script("editor", f"echo two > {project.root}/fixture/other.txt")
    result = run(project, f"{FIX}; {editor}")
    assert (result.code, result.outcome) == (3, ("error", "unobserved"))
    assert "YOUR ORIGINAL FILES CHANGED" in result.stderr
    assert project.aes("regrade", "latest", "--json").outcome == ("error", "unobserved")
