"""A request to a player and its reply, the same for every player."""

from collections.abc import Iterable
from typing import Any, Literal

from eval_sandbox.model.record import Record
from eval_sandbox.model.text import was_cut

Role = Literal["doer", "user", "adversary", "judge", "proposer"]


class Usage(Record, frozen=True):
    input: int
    """Includes `cached`."""
    cached: int | None
    output: int
    """Includes reasoning."""
    cost: float | None = None
    """US dollars."""

    @property
    def total(self) -> int:
        return self.input + self.output


def total_usage(parts: Iterable[Usage | None]) -> Usage | None:
    """Add up usages. One unknown part makes the sum unknown: a partial sum would pass budgets."""
    listed = list(parts)
    known = [part for part in listed if part is not None]
    if not known or len(known) < len(listed):
        return None
    cached = [part.cached for part in known if part.cached is not None]
    costs = [part.cost for part in known if part.cost is not None]
    return Usage(
        sum(part.input for part in known),
        sum(cached) if len(cached) == len(known) else None,
        sum(part.output for part in known),
        sum(costs) if len(costs) == len(known) else None,
    )


class ToolCall(Record, frozen=True):
    tool: str
    """The host's own name; for MCP, the tool's name without its server."""
    portable: tuple[str, ...] = ()
    """Other names that it answers to: `Bash`, `Read`, `Edit`, `Write`, `mcp__SERVER__TOOL`."""
    args: dict[str, Any] = {}
    """Workspace paths are relative; a file tool always has `path`, a shell call `command`."""
    provider: str | None = None
    """The stream's dialect: `claude-code-json`, `codex-json`, `gemini-json` or `pi-json`."""
    server: str | None = None
    result: str | None = None
    failed: bool = False
    denied: bool = False
    """The host's own policy refused an act that we had allowed."""
    command: str | None = None
    """A shell call's command line, without the host's `bash -lc` wrapper."""
    exit_code: int | None = None
    typed: bool = False
    """It was typed into a running program, which may or may not have run it as a command."""
    blocked: bool = False
    """It never ran, for a reason that is no denial, such as a hook under test that refused it."""
    result_cut: bool | None = None

    @property
    def is_cut(self) -> bool:
        """`aes` kept only the start and the end of its result."""
        return was_cut(self.result_cut, self.result)


class SkillLoad(Record, frozen=True):
    skill: str
    delivery: Literal["native", "mcp"] = "native"
    provider: str | None = None
    server: str | None = None
    source: str | None = None
    """How it was seen, such as the tool's name."""
    stray: bool = False
    """It came from neither our installs, the workspace nor a mock: the trial is contaminated."""


DescriptionShown = Literal["whole", "cut", "dropped"]
BodyShown = Literal["whole", "cut", "not-loaded"]
LineRange = tuple[int, int]
"""The first and the last line, counted from 1."""


class SkillShown(Record, frozen=True):
    """How much of a skill the host sent to its model."""

    description: DescriptionShown
    body: BodyShown
    lost_lines: tuple[LineRange, ...] = ()
    """The first few ranges of SKILL.md that a cut body lacks."""


Ending = Literal[
    "completed",
    "stopped",  # by us, once the load that a trigger test waits for was seen
    "timeout",  # out of time, turns or context
    "crashed",
    "login",
    "usage-limit",  # lasts hours: the run is suspended
    "rate-limit",  # may pass, as may an overloaded server: the move is tried again
    "unreachable",
]
OUTAGES = frozenset({"login", "usage-limit", "rate-limit", "unreachable"})


class Moment(Record, frozen=True):
    """When one entry of a reply's lists happened."""

    kind: Literal["message", "call", "load", "skill-call"]
    index: int
    """Into `remarks` followed by `text`; the calls; `skills_loaded`; or `skill_calls`."""
    began: float | None = None
    """When `aes` heard of it, in seconds since 1970."""
    ended: float | None = None
    placed: bool = True
    """False when its place among entries of other kinds is not known."""


class Reply(Record, frozen=True):
    """What one move showed. `None` means that this player's evidence cannot show it."""

    text: str = ""
    """The final answer."""
    ending: Ending = "completed"
    detail: str | None = None
    """Why it did not complete, for a person."""
    remarks: tuple[str, ...] = ()
    """What it said before the final answer."""
    calls: tuple[ToolCall, ...] | None = None
    """Its tool calls, except those that only loaded or read a skill."""
    skills_offered: tuple[str, ...] | None = None
    skills_loaded: tuple[SkillLoad, ...] | None = None
    skills_refused: tuple[str, ...] = ()
    skills_user_only: tuple[str, ...] = ()
    """Installed skills that the host keeps from the model, because their author asks for that."""
    usage: Usage | None = None
    """The tokens of this move alone."""
    model: str | None = None
    session: dict[str, Any] = {}
    """The player's own notes, handed back with its next move in this trial."""
    text_cut: bool = False
    calls_cut: bool = False
    """Calls, or parts of their arguments, were dropped at a limit: absence is not shown."""
    notes: tuple[str, ...] = ()
    """How the move was played, such as whether the host's own sandbox was on."""
    retry_after: float | None = None
    seconds: float = 0
    some_calls: tuple[ToolCall, ...] = ()
    """Where `calls` is unknown, those that were seen all the same. They prove no absence."""
    skill_calls: tuple[ToolCall, ...] = ()
    """The calls that only read installed skills, without their results."""
    remarks_cut: bool = False
    moments: tuple[Moment, ...] | None = None
    """The order of its messages, calls and loads."""
    skills_shown: dict[str, SkillShown] = {}
    """By the installed skill's name. A skill is missing where the host's requests were not seen."""


class Exchange(Record, frozen=True):
    message: str
    answer: str


class InstalledSkill(Record, frozen=True):
    name: str
    folders: tuple[str, ...]
    """Every path at which it is installed. The first is a real folder."""
    names: tuple[str, ...] = ()
    """What the host calls it, where that is not `name`. A prompt uses the first."""


class InstalledPlugin(Record, frozen=True):
    name: str
    folder: str
    is_loaded: bool = True
    """The host loads it as a plugin. Otherwise the player gets its skills, with its files."""
    servers: tuple[str, ...] = ()
    """Its MCP servers that may start."""
    mocked_servers: tuple[str, ...] = ()


class McpServer(Record, frozen=True):
    name: str
    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str | None = None


class Move(Record, frozen=True):
    id: str
    role: Role
    text: str
    """The Doer's message, or another role's whole brief."""
    timeout: float
    images: tuple[str, ...] = ()
    """Files that the player must see as images."""
    history: tuple[Exchange, ...] = ()
    """The Doer's earlier turns, for a player that keeps no conversation of its own."""
    session: dict[str, Any] = {}
    last: bool = True
    """No Doer turn can follow, so the player need not keep a session."""
    skills: tuple[InstalledSkill, ...] = ()
    plugin: InstalledPlugin | None = None
    instructions: str | None = None
    """The path of the instruction file under test."""
    withheld_skills: tuple[str, ...] = ()
    """The skills under test that this arm goes without."""
    invoke: str | None = None
    """A skill to name in the host's own way."""
    stop_on_load: str | None = None
    tools: tuple[str, ...] = ()
    mcp_servers: tuple[McpServer, ...] = ()
    solution: tuple[str, ...] = ()
    """Given to the `reference` player alone."""
    step: str = ""
    trigger_test: bool = False
    """The question is which skill the model chooses."""


class Abilities(Record, frozen=True):
    """What a player's evidence can show, and what it can do."""

    tools: bool = False
    skills: bool = False
    usage: bool = False
    cost: bool = False
    images: bool = False
    mcp: bool = False
    builtin: bool = False
    """It uses no tools, skills or tokens: checks that require one are skipped."""
    isolated: bool = True


class PlayerInfo(Record, frozen=True):
    """Who played, as known before the first move."""

    name: str
    """As the user wrote it, such as `claude:MODEL`."""
    abilities: Abilities = Abilities()
    version: str | None = None
    model: str | None = None
    notes: tuple[str, ...] = ()
    """What the user should be told once, such as a flag that was replaced."""
    inputs: dict[str, str] = {}
    """Digests of what else shapes its moves, such as its files and variables, by name."""
