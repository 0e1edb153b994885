"""Reads from a host's own records what its model was shown of each skill in a trial."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from eval_sandbox.model.moves import InstalledSkill, SkillShown
from eval_sandbox.players.hosts.shown.compare import (
    SkillText,
    compare_body,
    compare_description,
    entry_of,
)
from eval_sandbox.players.hosts.shown.transcript import Answer
from eval_sandbox.players.hosts.shown.wire import Wire
from eval_sandbox.sandbox.sandbox import Sandbox

_MOST_RANGES = 5


class SkillsSeen(NamedTuple):
    """Both are by the skill's name."""

    shown: dict[str, SkillShown]
    descriptions: dict[str, str]


def skills_seen(
    wire: Wire,
    sandbox: Sandbox,
    skills: Sequence[InstalledSkill],
    written: Mapping[str, SkillText | None],
    loaded: Collection[str],
) -> SkillsSeen:
    """Return what arrived of each skill, by name; nothing if the host kept no record.

    `written` holds each skill's text from before the move, since the Doer may change the files.
    """
    try:
        sent = list(dict.fromkeys(wire.recorded(sandbox)))
    except OSError:  # the records lie in the Doer's home, where it may have damaged them
        return SkillsSeen({}, {})
    listed, seen = wire.skill_list(sent), SkillsSeen({}, {})
    for skill in skills if sent else ():
        if text := written[skill.name]:
            entry = entry_of(text, skill.name, skill.folders, listed)
            description, _ = compare_description(text, entry)
            # Without a load, a line that the skill shares with some other text would count.
            texts = map(wire.unwrapped, sent) if skill.name in loaded else ()
            body, lost = compare_body(text, texts)
            seen.shown[skill.name] = SkillShown(description, body, tuple(lost[:_MOST_RANGES]))
            if entry:
                seen.descriptions[skill.name] = entry.description
    return seen


def answers_so_far(wire: Wire, sandbox: Sandbox) -> list[Answer]:
    """Return the answers that the host has on record, or none if the Doer damaged the records."""
    try:
        return wire.answers(sandbox)
    except OSError:
        return []
