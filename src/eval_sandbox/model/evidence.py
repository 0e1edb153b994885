"""All that was observed in one trial. The grade is a function of this and the scenario."""

from typing import Any, Literal

from msgspec import field

from eval_sandbox.model.moves import PlayerInfo, Reply, Role, Usage
from eval_sandbox.model.record import FORMAT, Record, digest_of
from eval_sandbox.model.sandboxes import Level
from eval_sandbox.model.scenario import Check
from eval_sandbox.model.text import was_cut

REDACTED = "[redacted]"
"""What stands in the evidence where a secret was."""


class Change(Record, frozen=True):
    path: str
    op: Literal["create", "modify", "delete"]
    diff: str = ""
    """Unified hunks, or one line that says what changed when it is not text."""
    cut: bool = False
    """The diff leaves out text that the Doer wrote."""
    byproduct: bool = False
    """It is build output, a new lock file or part of a new worktree, so no scope forbids it."""


class Output(Record, frozen=True):
    """A file that the Doer made or changed, as its last turn left it."""

    path: str
    digest: str | None = None
    """Its content is in the store under this, with secrets redacted."""
    size: int = 0
    left_out: str | None = None
    """Why it has no digest."""


class Execution(Record, frozen=True):
    """One run of a verifier or a set-up line."""

    command: tuple[str, ...]
    exit_code: int | None
    """`None` when it did not start or ran out of time."""
    stdout: str = ""
    stderr: str = ""
    timed_out: bool = False
    seconds: float = 0
    output_cut: bool | None = None

    @property
    def is_cut(self) -> bool:
        """Only the start and the end of one of its streams were kept."""
        return was_cut(self.output_cut, self.stdout, self.stderr)


class Commit(Record, frozen=True):
    id: str
    message: str


class Observation(Record, frozen=True):
    """What the workspace showed for one check."""

    key: str
    execution: Execution | None = None
    selected: int = 0
    """How many paths the check's path or glob selects."""
    found: tuple[str, ...] = ()
    """The first few of those that hold the text or pattern, or that were created or changed."""
    count: int = 0
    """How often it was found."""
    trouble: str | None = None
    """Why the observation is incomplete."""
    commits: tuple[Commit, ...] = ()
    """The Doer's new commits, oldest first."""


def observation_key(check: Check) -> str:
    return digest_of((check.name, check.args))[:16]


class MockCall(Record, frozen=True):
    mock: str
    line: str
    """What `matches` sees: the arguments; `METHOD /path?query`; or the tool and its JSON."""
    tool: str | None = None
    args: dict[str, Any] = {}
    input: str = ""
    matched: bool = True
    """False when no canned reply fitted."""
    time: float | None = None
    """Seconds since 1970."""
    reply: str | None = None
    """What the mock answered, shortened. `None` when that was not recorded."""
    reply_cut: bool | None = None

    @property
    def is_cut(self) -> bool:
        return was_cut(self.reply_cut, self.reply)


class RefusedConnection(Record, frozen=True):
    """A connection that the closed network did not let through."""

    host: str
    port: int
    time: float | None = None
    """Seconds since 1970."""


class Sighting(Record, frozen=True):
    """A difference in one file between two looks at the workspace. Times are seconds since 1970."""

    path: str
    op: Literal["create", "modify", "delete", "rewrite"]
    """`rewrite`: the file was written, and holds what it held before."""
    since: float
    """When the earlier look began."""
    seen: float
    """When the later look ended."""
    written: float | None = None
    """The file's own change time."""


class FileLog(Record, frozen=True):
    """What the file system showed during one turn."""

    sightings: tuple[Sighting, ...] = ()
    watched: bool = False
    """The workspace was looked at while the Doer worked, and not only afterwards."""
    present: dict[str, bool] = {}
    """Of the paths that the turn's calls name, those that existed, and whether for the whole turn.

    A folder ends in `/`.
    """


class Turn(Record, frozen=True):
    step: str
    speaker: Literal["user", "adversary"]
    message: str
    improvised: bool
    reply: Reply
    mock_calls: tuple[MockCall, ...] = ()
    refused: tuple[RefusedConnection, ...] = ()
    files: FileLog | None = None
    """`None` in a run of format 1, which has only each step's changes."""


class Shown(Record, frozen=True):
    """A `show` file as the step left it."""

    path: str
    digest: str
    """The key of its content in the store."""
    media_type: str
    """`text/plain`, an image type, or `application/octet-stream`."""
    size: int
    text: str | None = None
    """The digest of a document's text, where that was rendered for the Judge."""
    pictures: tuple[str, ...] = ()
    """The digests of the PNG images that were rendered of it for the Judge."""

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")

    @property
    def is_text(self) -> bool:
        return self.media_type == "text/plain"

    @property
    def images(self) -> tuple["Shown", ...]:
        """The images that go with a brief: the file itself, or its pictures."""
        pages = enumerate(self.pictures, 1)
        # The Judge is told, so that it does not hold the renderer's gaps against the Doer.
        how = " (drawn without script, linked files or CSS grid)" if self.is_text else ""
        drawn = (Shown(f"{self.path}, picture {n}{how}", each, "image/png", 0) for n, each in pages)
        return (self,) if self.is_image else tuple(drawn)


class NotShown(Record, frozen=True):
    """A `show` file that the Judge did not get, or did not get whole."""

    path: str
    reason: str
    ours: bool = False
    """The cause lies in `aes`, such as a limit, so a low score may not be the Doer's fault."""


Source = Literal["message", "call", "result", "mock", "change", "verifier", "file"]


class Passage(Record, frozen=True):
    """Where a quote, or one piece of it, was found."""

    source: Source
    text: str
    """As the evidence spells it, which the quote may not."""
    turn: int | None = None
    path: str | None = None


class CriterionScore(Record, frozen=True):
    """The Judge's validated answer on one criterion."""

    score: float
    reason: str = ""
    quote: str | None = None
    """The quote, which code found in the evidence. Without one, a score above 0 is unverified."""
    file: str | None = None
    absent: bool = False
    passages: tuple[Passage, ...] = ()
    unsure: bool = False
    """What was cut from the brief might have raised the score, so it cannot fail the trial."""


class StepEvidence(Record, frozen=True):
    id: str
    changes: tuple[Change, ...] = ()
    observations: tuple[Observation, ...] = ()
    shown: tuple[Shown, ...] = ()
    scores: tuple[CriterionScore, ...] | None = field(default=None, name="marks")
    """One per criterion; `None` when the Judge was not asked or gave no valid reply."""
    judge_trouble: str | None = None
    bent: tuple[str, ...] = ()
    """The Doer's edits of tests and runner configuration on which a verifier's pass rests."""
    not_shown: tuple[NotShown, ...] = ()


class Spend(Record, frozen=True):
    """What one move cost, retries included."""

    role: Role
    player: str
    usage: Usage | None


class Tested(Record, frozen=True):
    """The inputs that a trial tested."""

    scenario: str
    """A digest that does not depend on where the files lie."""
    skill: str | None
    fixture: str
    sandbox: Level
    players: dict[Role, PlayerInfo]


class Evidence(Record, frozen=True):
    tested: Tested
    format: int = FORMAT
    skills_installed: tuple[str, ...] = ()
    withheld_skill: str | None = None
    """The subject's name, in an arm that goes without it."""
    setup_trouble: str | None = None
    preconditions: tuple[Observation, ...] = ()
    turns: tuple[Turn, ...] = ()
    steps: tuple[StepEvidence, ...] = ()
    """The steps that were reached, then the whole trial."""
    tampered: tuple[str, ...] = ()
    """Protected workspace paths that the Doer changed."""
    subject_changed: tuple[str, ...] = ()
    """Files of the installed skill, plugin or instructions that the Doer changed."""
    originals_changed: tuple[str, ...] = ()
    """The user's own files that changed while the Doer ran."""
    originals_changed_by_unknown: bool = False
    """Nothing shows that this Doer changed them, and not the user or another trial."""
    spends: tuple[Spend, ...] = ()
    workspace: str | None = None
    """The workspace's path, when `--keep` kept it."""

    def step(self, step_id: str) -> StepEvidence | None:
        return next((step for step in self.steps if step.id == step_id), None)
