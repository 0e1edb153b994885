"""The results of an X-ray. They are also the shape of its JSON."""

from eval_sandbox.model.moves import BodyShown, DescriptionShown, LineRange
from eval_sandbox.model.record import Record


class Tokens(Record, frozen=True):
    """Estimates, from the size of the text that the host sent."""

    listed: int
    """The skill's entry in the list of skills, which every request carries."""
    loaded: int
    """What a load adds to the conversation."""


class SkillXray(Record, frozen=True):
    name: str
    path: str
    is_listed: bool
    description: DescriptionShown
    body: BodyShown
    tokens: Tokens
    lost: tuple[str, ...]
    """Each part that does not arrive, for a person."""
    lost_lines: tuple[LineRange, ...]


class HostXray(Record, frozen=True):
    agent: str
    version: str | None
    model: str | None = None
    listed: int = 0
    """How many skills the model is offered, the host's own included."""
    skills: tuple[SkillXray, ...] = ()
    notes: tuple[str, ...] = ()
    trouble: str | None = None
    """Why some skills could not be examined. They are missing from `skills`."""
