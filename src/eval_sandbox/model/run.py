"""A run: what was asked, what was planned, and how each trial came out."""

from typing import Literal

from msgspec import field

from eval_sandbox.model.config import Price
from eval_sandbox.model.evidence import Change, NotShown, Output
from eval_sandbox.model.grade import Grade
from eval_sandbox.model.improvement import ImprovementPlan
from eval_sandbox.model.moves import PlayerInfo, Role, SkillShown, Usage
from eval_sandbox.model.package import Package
from eval_sandbox.model.record import FORMAT, Record
from eval_sandbox.model.sandboxes import BackendName, SandboxOption
from eval_sandbox.model.scenario import PlayerSpec, Scenario, Skipped, StaticTest

WITH = "with"
WITHOUT = "without"
AGAINST = "against"


class Options(Record, frozen=True):
    """The flags of `aes run` that shape a run."""

    agents: tuple[str, ...] = ()
    judge: str | None = None
    user: str | None = None
    trials: int = 1
    baseline: bool = False
    against: str | None = None
    until_decided: bool = False
    confirm: int = 0
    min_pass_rate: float | None = None
    """Replaces the minimum of each scenario whose own is 1."""
    strict: bool = False
    jobs: int = 1
    sandbox: SandboxOption = "auto"
    keep: bool = False
    max_tokens: int | None = None
    max_cost: float | None = None
    reuse: str | None = None
    shard: tuple[int, int] | None = None
    """Which shard, from 1, and of how many."""
    judge_all: bool = False
    """Also ask the Judge about trials that a check or a budget has failed."""
    pairwise: bool = False
    """Also have the Judge compare the arms' trials two at a time, blind."""
    draft: str | None = None
    """The file to which `aes try` saves a scenario when the run has finished."""
    proposer: str | None = None
    """Who edits the skill in `aes improve`."""
    sealed_use: int = 1
    """In an improvement's confirmation, which use of the sealed scenarios it is."""


class PreparedScenario(Record, frozen=True):
    """A scenario with the digests of its inputs in the store."""

    scenario: Scenario
    digest: str
    """Covers the scenario and the files that it names, but not the subject or the fixture."""
    fixture: str
    arms: dict[str, str | None]
    """The subject's digest in each arm that this case runs in; `None` where it has none."""
    agents: tuple[str, ...]
    other_skills: dict[str, str] = {}
    """Supporting and distractor skills, by name."""
    hidden: str | None = None
    programs: dict[str, str] = {}
    """Files outside the fixture that the scenario runs, by their absolute path."""
    protected: tuple[str, ...] = ()
    """Workspace paths and globs that the Doer may not change."""
    withheld: tuple[str, ...] = ()
    """The user's files and folders that the Doer must not get: scenarios, answers, skills."""
    left_out: tuple[str, ...] = ()
    """The withheld paths that lie inside the fixture, relative to it."""
    companions: dict[str, str] = {}
    """Files that `programs` use, such as helpers and data, by their absolute path."""
    static: StaticTest | None = None
    """Its one trial runs static checks instead of a Doer, and its scenario has no steps."""
    attributes: str | None = None
    """The modes and times of the fixture's files, which are stored like a tree."""
    packages: dict[str, Package] = {}
    """By arm, the plugin or the shared files that are installed with the subject."""
    inputs: dict[str, str] = {}
    """The digest of each of `trial_inputs`, by name, but for the players'. Old runs have none."""
    verifier_helpers: tuple[str, ...] = ()
    """The programs among `companions` that a verifier may run or import."""


class Run(Record, frozen=True):
    """`run.json`. Written once, before the first trial."""

    id: str
    created: str
    """ISO 8601, UTC."""
    aes_version: str
    options: Options
    cases: tuple[PreparedScenario, ...]
    players: dict[str, PlayerInfo]
    sandbox: BackendName
    format: int = FORMAT
    directory: str = ""
    """Where `aes` was started: relative paths in players' commands count from here."""
    player_specs: dict[str, PlayerSpec] = {}
    prices: dict[str, Price] = {}
    warnings: tuple[str, ...] = ()
    regrade_of: str | None = None
    merged_from: tuple[str, ...] = ()
    trial_keys: tuple["TrialKey", ...] | None = field(default=None, name="slots")
    """A regrade's trials. Any other run's follow from its cases and options."""
    skipped: tuple[Skipped, ...] = ()
    """Other tools' tests that were found and not run."""
    never_played: int = 0
    """In a regrade, how many trials the regraded run had yet to play."""
    out: str | None = None
    """Where `--out` was when the run began, which shows whether the project has moved."""
    improvement: ImprovementPlan | None = None
    """Set by `aes improve`. Such a run has no trials of its own: they are in its parts."""


class TrialKey(Record, frozen=True):
    """One trial's place in the plan."""

    case: int
    """An index into `Run.cases`."""
    agent: str
    arm: str
    number: int
    """From 1, within its case, agent and arm. Above `Options.trials` it is a confirmation."""


class Trial(Record, frozen=True):
    """`grade.json`: a finished trial, small enough to hold thousands."""

    id: str
    """The name of its folder."""
    trial_key: TrialKey = field(name="slot")
    skill: str | None
    scenario: str
    grade: Grade
    format: int = FORMAT
    output: str = ""
    changes: tuple[Change, ...] = ()
    """The Doer's changes. Their diffs are in the evidence."""
    skills_loaded: tuple[str, ...] = ()
    usage: Usage | None = None
    """The Doer's tokens."""
    tokens_spent: int = 0
    """All that its players reported, over all roles."""
    cost_spent: float | None = None
    model: str | None = None
    seconds: float = 0
    """The Doer's time."""
    reused_from: str | None = None
    unmatched_calls: tuple[str, ...] = ()
    """The first few calls for which a mock had no reply."""
    stopped_run: bool = False
    """It met an outage. If that made it an error, resuming the run plays the trial again."""
    shown: SkillShown | None = None
    """What the host sent its model of the subject; `None` where that was not seen."""
    outputs: tuple[Output, ...] | None = None
    """`None` in a run of format 1. `store.outputs.outputs_of` works for both."""
    not_shown: tuple[NotShown, ...] = ()
    """The `show` files that were missing, or that the Judge did not get whole."""


PairResult = Literal["win", "loss", "tie"]


class Pair(Record, frozen=True):
    """The Judge's blind comparison of two trials. It is stored in the ledger."""

    ours: str
    """The id of the trial in the `with` arm."""
    theirs: str
    result: PairResult | None
    """For `ours`; `None` when the Judge gave no valid reply. Orders that disagree are a tie."""
    reasons: tuple[str, ...] = ()
    """The Judge's answer in each order."""
    trouble: str | None = None
    tokens_spent: int = 0
    cost_spent: float | None = None


REPLY_FILE = "reply.json"
"""The file beside a brief from which `aes resume --replies` takes the reply."""


class PendingMove(Record, frozen=True):
    """A move that waits for player `host`."""

    id: str
    role: Role
    brief_file: str
    workspace: str | None = None
    """Where the Doer works. Other roles have none."""
    scenario: str | None = None


class Stop(Record, frozen=True, omit_defaults=True):
    """Why a run ended before its plan did."""

    kind: Literal["host", "usage-limit", "cap", "interrupted", "outage"]
    message: str
    cap: Literal["--max-tokens", "--max-cost"] | None = None
    """The flag of the cap that was reached."""


class RunResult(Record, frozen=True):
    """A run as it stands now, finished or not."""

    run: Run
    folder: str
    trials: tuple[Trial, ...]
    """In plan order, one per key."""
    unplayed: int = 0
    stop: Stop | None = None
    moves: tuple[PendingMove, ...] = ()
    ledger_head: str | None = None
    notes: tuple[str, ...] = ()
    """What happened on the way, such as a torn ledger line set aside or an early decision."""
    pairs: tuple[Pair, ...] = ()
