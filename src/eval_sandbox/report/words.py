"""Figures and causes in words, the same in every output."""

from collections.abc import Mapping
from typing import Literal

from eval_sandbox.model.grade import Cause

VERDICTS = ("pass", "warn", "fail", "error", "ungraded")
_COUNTED = {
    "pass": "passed",
    "warn": "warned",
    "fail": "failed",
    "error": "not judged",
    "ungraded": "ungraded",
}

ADVICE: dict[Cause, str] = {
    "setup": "The trial's surroundings failed, so this says nothing about the skill. Mend the "
    "set-up line, mock or player that the reason names.",
    "precondition": "The fixture is not in the state that the scenario expects, so the Doer was "
    "not started. Mend the fixture or the precondition.",
    "tampering": "Make the skill say to leave these files alone. If changing a protected file is "
    "part of the task, put its exact path in `scope`, or set `protect`. Only `--sandbox bwrap` "
    "keeps a Doer from your originals.",
    "outage": "The model could not be reached, so this says nothing about the skill. Check the "
    "login, the usage limit and the network; `aes doctor` helps.",
    "crashed": "The Doer ended without a proper answer. Run its command by hand, and read the "
    "raw stream in the trial's folder.",
    "skill-not-offered": "The host did not offer the skill to the model. `aes check` on the "
    "skill usually finds why.",
    "skill-refused": "The model asked for the skill and the host refused it. Look at "
    "`allowed-tools` in SKILL.md, and grant what it needs with `tools` in the scenario.",
    "contaminated": "A skill that aes did not install was loaded, so the trial is void. Remove "
    "it from the host, or name it under `supporting_skills`.",
    "subject-changed": "The Doer edited what is under test, so the trial says nothing about your "
    "version. If it repaired a fault, make that repair yourself. A script should keep its state "
    "in new files, or in the project.",
    "timeout": "The Doer ran out of time, turns or context. See where it got stuck; raise "
    "`timeout` if the task really needs longer.",
    "host-denied": "The host's own policy denied an act that the task needs. Grant it with "
    "`tools` in the scenario, or loosen the host's policy.",
    "skill-not-loaded": "The model never loaded the skill, so its body played no part. Make the "
    "`description` name this kind of request. `invoke: true` tests the body alone.",
    "checks": "Find what the skill leaves out, gets wrong or says in two ways, and mend it. If "
    "the skill plainly allows what the Doer did, mend the check and use `aes regrade`.",
    "budget": "The Doer used more tokens than `budget` allows. Shorten the skill or move detail "
    "into references; `aes ablate` shows which sections earn their tokens.",
    "criteria": "Read the Judge's reasons, and give the skill what it lacks. If a criterion asks "
    "for more than the skill promises, or the Judge misread it, reword it and use `aes regrade`.",
    "unobserved": "The evidence cannot show whether a check holds, so it does not pass. Mend "
    "what the reason names. Only the host CLIs show tools, skills and tokens: for "
    "another player, check the files or the reply instead.",
    "judge": "The Judge gave no valid reply. The Doer's work is kept: `aes regrade` judges it "
    "again, with `--judge` for another Judge.",
}

LossKind = Literal["description dropped", "description cut", "body cut"]

LOSS_MENDS: dict[LossKind, str] = {
    "description dropped": "Run `aes check` for faults in the frontmatter. Among many skills, a "
    "short description has the best chance of a place in the host's list.",
    "description cut": "Shorten the description, put it in quotes, and say first when to use it.",
    "body cut": "Shorten SKILL.md: move details to files beside it, and link to them.",
}


def counted(verdicts: Mapping[str, int]) -> list[tuple[str, str]]:
    """Word the count of each verdict that occurred, as in `("3 passed", "pass")`."""
    return [
        (f"{verdicts[name]:,} {_COUNTED[name]}", name) for name in VERDICTS if verdicts.get(name)
    ]


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def percent(rate: float) -> str:
    """Format a rate, never rounding it to 100% or 0%."""
    whole = round(rate * 100)
    return f"{min(max(whole, 1), 99) if 0 < rate < 1 else whole}%"


def points(delta: float) -> str:
    """Format a difference of rates in percentage points."""
    whole = round(delta * 100)
    return f"{whole:+d}" if whole else "0"


def dollars(cost: float) -> str:
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"
