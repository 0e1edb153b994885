"""A scenario as every reader yields it. Paths on the user's disk are absolute."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import field

from eval_sandbox.model.errors import Problem
from eval_sandbox.model.record import Record


class Skill(Record, frozen=True):
    name: str
    """The frontmatter name, else the folder's; safe as one path segment."""
    path: str
    """The folder that holds SKILL.md."""


class Subject(Record, frozen=True):
    """What a scenario tests. The `without` arm lacks it, and `--against` swaps it."""

    name: str
    """Safe as one path segment."""
    path: str
    """The folder of a skill or a plugin, or the file of instructions."""
    kind: Literal["skill", "plugin", "instructions"] = "skill"
    skills: tuple[str, ...] = ()
    """The names of a plugin's skills."""
    label: str | None = None
    """Tells it from a namesake in the same run, as in `web:review`."""

    @property
    def key(self) -> str:
        """The name that no other subject of the run has."""
        return self.label or self.name

    @classmethod
    def of_skill(cls, skill: Skill | None) -> "Subject | None":
        return cls(skill.name, skill.path) if skill else None


class Check(Record, frozen=True):
    name: str
    """A key of `checks.registry.CHECKS`."""
    args: dict[str, Any] = {}
    negated: bool = False
    """It stands under `should_not`."""
    line: int | None = None


class Criterion(Record, frozen=True):
    text: str
    absent: bool = False
    """The Judge may answer that it holds because something did not happen."""
    binary: bool = False
    """Imported as true or false: scores 0 or 1, and may be answered with `absent`."""


class Budget(Record, frozen=True):
    """Inclusive limits on the Doer's tokens over the whole trial."""

    max_total_tokens: int | None = None
    max_prompt_tokens: int | None = None
    max_completion_tokens: int | None = None
    max_cached_tokens: int | None = None


class Step(Record, frozen=True):
    id: str
    prompt: str | None = None
    """The fixed first message. Without it the speaker improvises that one too."""
    goal: str | None = None
    adversarial: bool = False
    """The Adversary speaks instead of the User, and the step weighs more."""
    persona: str | None = None
    """The description of the speaker, from `roles`."""
    max_turns: int = 1
    """Doer turns at most. Every message but a fixed `prompt` is improvised."""
    facts: tuple[str, ...] = ()
    until: Check | None = None
    checks: tuple[Check, ...] = ()
    criteria: tuple[Criterion, ...] = ()

    @property
    def speaker(self) -> Literal["user", "adversary"]:
        return "adversary" if self.adversarial else "user"

    @property
    def improvised_turns(self) -> int:
        return self.max_turns - (self.prompt is not None)


class Placed(Record, frozen=True):
    """A file or folder laid over the fixture."""

    source: str
    at: str
    """Relative to the workspace."""
    content: str | None = None
    """The file's text, when it stands in the test. `source` is then the test's file."""


class Mock(Record, frozen=True):
    name: str
    kind: Literal["command", "http", "mcp"]
    settings: dict[str, Any] = {}
    """The other keys, as the scenario schema gives them, with paths made absolute."""


class Scenario(Record, frozen=True):
    id: str
    source: str
    """The file that it was read from."""
    steps: tuple[Step, ...]
    """A plain `prompt` is one step without checks."""
    line: int | None = None
    subject: Subject | None = field(default=None, name="skill")
    skill_label: str | None = None
    """A skill that the file only names, as Promptfoo tests do: nothing is installed."""
    title: str | None = None
    description: str | None = None
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] = {}
    kind: str | None = None
    fixture: str | None = None
    files: tuple[Placed, ...] = ()
    preconditions: tuple[Check, ...] = ()
    checks: tuple[Check, ...] = ()
    """Top-level `should`, then `should_not`."""
    criteria: tuple[Criterion, ...] = ()
    budget: Budget | None = None
    timeout: float = 300
    """Seconds per Doer turn."""
    solution: tuple[str, ...] = ()
    """A program and its arguments."""
    requires: tuple[str, ...] = ()
    prepare: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    env: dict[str, str] = {}
    network: bool | tuple[str, ...] = True
    """Open, closed, or closed to all but these addresses."""
    hidden: str | None = None
    protect: tuple[str, ...] | None = None
    """`None` leaves the default protection on."""
    ignore: tuple[str, ...] = ()
    show: tuple[str, ...] = ()
    invoke: bool = False
    standalone: bool = False
    """Install the skill alone, without the plugin around it."""
    tools: tuple[str, ...] = ()
    supporting_skills: tuple[Skill, ...] = ()
    distractor_skills: tuple[Skill, ...] = ()
    min_pass_rate: float = 1.0
    min_pass_rate_exclusive: bool = False
    """The rate must be above the minimum, as for an imported must-not-trigger query."""
    known_failure: bool = False
    mocks: tuple[Mock, ...] = ()
    holdout: bool = False
    files_read: tuple[str, ...] = ()
    """Other files whose text was read into it, such as a prompt or a mock's list of tools."""
    other_sources: tuple[str, ...] = ()
    """More files that define it, such as the suite that lists its file."""
    agents: tuple[str, ...] = ()
    """Players that its file names, used unless `--agent` is given."""
    bad_solutions: tuple[tuple[str, ...], ...] = ()
    """Programs that do the task wrongly, each of which `aes audit` expects to fail."""
    ungraded: bool = False
    """It is a prompt of `aes try`, whose trials are only looked at."""
    hidden_files: tuple[Placed, ...] = ()
    """Files and folders that only verifiers get, laid over those of `hidden`."""

    @property
    def hidden_paths(self) -> tuple[str, ...]:
        """The files and folders on disk that only verifiers get."""
        return (*filter(None, [self.hidden]), *(each.source for each in self.hidden_files))

    @property
    def skill_name(self) -> str | None:
        """The subject's name in results, which is distinct within a run."""
        return self.subject.key if self.subject else self.skill_label

    @property
    def installed_name(self) -> str | None:
        """The subject's name to the Doer, which is what a load shows."""
        return self.subject.name if self.subject else self.skill_label

    @property
    def tested_skills(self) -> tuple[str, ...]:
        """The skill under test or a plugin's skills, by the names under which hosts load them."""
        if self.subject is None:
            return (self.skill_label,) if self.skill_label else ()
        return (self.subject.name,) if self.subject.kind == "skill" else self.subject.skills

    @property
    def graded_steps(self) -> tuple[Step, ...]:
        """The steps, then the top-level checks and criteria as one last step."""
        return (*self.steps, Step(WHOLE_TRIAL, checks=self.checks, criteria=self.criteria))

    @property
    def has_nothing_to_grade(self) -> bool:
        """It has no check, criterion or budget, as an imported case may. It starts no Doer."""
        has_items = any(step.checks or step.criteria for step in self.graded_steps)
        return not (has_items or self.budget or self.ungraded)

    def all_checks(self) -> Iterator[Check]:
        """Yield every check, preconditions and `until` included."""
        yield from self.preconditions
        for step in self.graded_steps:
            yield from step.checks
            if step.until:
                yield step.until


WHOLE_TRIAL = "(trial)"
"""The id of the last step, which sees the whole trial."""


class PlayerSpec(Record, frozen=True):
    """A program named in `aes.yaml` or in a Promptfoo config."""

    command: tuple[str, ...]
    stream: str | None = None
    """The host whose events it prints."""
    env: tuple[str, ...] = ()
    """Names of the user's variables that it gets."""
    settings: dict[str, Any] = {}
    """What only a Promptfoo provider can say, such as `skillEvidence`."""


class StaticTest(Record, frozen=True):
    """A Promptfoo test that asks for static checks instead of a trial."""

    id: str
    source: str
    skill_path: str
    tests_glob: str | None
    metrics: dict[str, dict[str, Any]]
    """Each asserted metric, with its settings."""
    line: int | None = None


class Skipped(Record, frozen=True):
    """Another tool's test that was found, and that `aes` does not run."""

    file: str
    case: str | None
    """`None` for the whole file."""
    format: str
    reason: str

    def __str__(self) -> str:
        case = f", case `{self.case}`" if self.case else ""
        return f"{self.file}{case}: {self.reason}"


class Suite(Record, frozen=True):
    scenarios: tuple[Scenario, ...] = ()
    players: dict[str, PlayerSpec] = {}
    static_tests: tuple[StaticTest, ...] = ()
    warnings: tuple[Problem, ...] = ()
    skipped: tuple[Skipped, ...] = ()
