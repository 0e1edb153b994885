"""Replays for a person: how each came out, and what to do next."""

import os
from collections import Counter
from typing import TextIO

from eval_sandbox.analysis.replay.records import Replays, Status
from eval_sandbox.model.text import listing, plural
from eval_sandbox.report.screen import Screen, Styled

_STYLES: dict[Status, str] = {"same": "pass", "broken": "fail", "stale": "warn"}


def print_replays(replays: Replays, stream: TextIO, saving: bool) -> None:
    screen = Screen(stream)
    for trial, times in Counter(replays.trials).items():
        name = "/".join(filter(None, (trial.skill, trial.scenario)))
        status = Styled(f"{trial.replay:<8}", _STYLES[trial.replay])
        screen.line(status, f"{name} · {trial.agent}", f" × {times}" * (times > 1), hang=8)
        if trial.replay != "same":
            screen.quote(trial.reason, indent=8)
    counts = Counter(trial.replay for trial in replays.trials)
    total = ", ".join(f"{counts[status]:,} {status}" for status in _STYLES if counts[status])
    screen.heading(f"Replayed {plural(len(replays.trials), 'trial')}: {total or 'nothing to play'}")
    if names := [each.scenario for each in replays.unrecorded]:
        screen.line(f"Nothing is recorded of {listing(names)}.", indent=2)
    for path in replays.saved:
        screen.line(f"Saved {os.path.relpath(path)}", indent=2, wrap=False)
    if saving and counts["same"] < len(replays.trials):
        screen.line("Only a trial that replays as `same` is saved.", indent=2)
    if counts["stale"]:
        mend = (
            "Only a real run can judge what is stale: `aes run`, then `aes replay latest --save`."
        )
        screen.line(Styled(mend, "cyan"), indent=2)
