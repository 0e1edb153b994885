"""Sums up what a model was shown of the subject, over a trial's turns and a plugin's skills."""

from collections.abc import Collection, Sequence
from typing import get_args

from eval_sandbox.model.moves import BodyShown, DescriptionShown, Reply, SkillShown

_DESCRIPTIONS, _BODIES = get_args(DescriptionShown), get_args(BodyShown)
"""From the most that can arrive to the least."""


def shown_in_trial(replies: Sequence[Reply], skills: Collection[str]) -> SkillShown | None:
    """Return what arrived of these skills: for each its best turn, and among them the worst.

    A skill that was not loaded is no loss while another one was.
    """
    each = [
        _combined(
            min(turns, key=lambda turn: _DESCRIPTIONS.index(turn.description)),
            min(turns, key=lambda turn: _BODIES.index(turn.body)),
        )
        for name in skills
        if (turns := [reply.skills_shown[name] for reply in replies if name in reply.skills_shown])
    ]
    if not each:
        return None
    return _combined(
        max(each, key=lambda skill: _DESCRIPTIONS.index(skill.description)),
        max(each, key=lambda skill: (skill.body == "cut", skill.body == "whole")),
    )


def _combined(description_of: SkillShown, body_of: SkillShown) -> SkillShown:
    return SkillShown(description_of.description, body_of.body, body_of.lost_lines)
