"""Evidence made by hand, for the pure grading functions."""

from eval_sandbox.grading.score import grade
from eval_sandbox.model import evidence as records
from eval_sandbox.model.moves import Moment, PlayerInfo, Reply
from eval_sandbox.model.scenario import WHOLE_TRIAL, Scenario, Step, Subject

TESTED = records.Tested("s", "k", "f", "copy", {"doer": PlayerInfo("agent")})


def turn(reply=None, step="main", **fields):
    return records.Turn(step, "user", "The user's own words.", False, reply or Reply(**fields))


def played(*acts, step="main", **fields):
    """A turn of messages and calls in this order. The last act is the reply."""
    lists = {"message": [], "call": []}
    moments = []
    for time, act in enumerate(acts):
        kind = "message" if isinstance(act, str) else "call"
        moments.append(Moment(kind, len(lists[kind]), time, time))
        lists[kind].append(act)
    *remarks, text = lists["message"]
    fields = {"calls": tuple(lists["call"]), "moments": tuple(moments), **fields}
    return turn(step=step, text=text, remarks=tuple(remarks), **fields)


def graded(*checks, reply=None, evidence=None, **keys):
    """The grade of one turn, in a scenario whose skill is `greet`."""
    steps = (Step("main", "Go."),)
    scenario = Scenario("s", "s.yaml", steps, subject=Subject("greet", "/k"), checks=checks, **keys)
    seen = (records.StepEvidence("main"), records.StepEvidence(WHOLE_TRIAL))
    fields = {"skills_installed": ("greet",), "turns": (turn(reply),), "steps": seen}
    return grade(scenario, records.Evidence(**{"tested": TESTED} | fields | (evidence or {})))
