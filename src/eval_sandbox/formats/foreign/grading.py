"""Builds our checks and criteria from what another tool's graders ask for."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from eval_sandbox.checks.protection import protected_paths
from eval_sandbox.formats.foreign.imported import literal, self_contained
from eval_sandbox.formats.foreign.ownership import is_called, skill_named, skills_named
from eval_sandbox.formats.parsing.schema import Schema, mapping_of, read_mapping
from eval_sandbox.formats.parsing.tree import Map, Position, positioned
from eval_sandbox.formats.parts.checks import read_checks
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.verifiers import Surroundings
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Budget, Check, Criterion, Placed, Scenario, Skill, Step
from eval_sandbox.model.text import one_line

DONE_WELL = "The agent did the task correctly and completely."
"""The criterion of a model's grader that states none."""


class Grader(NamedTuple):
    """One type of grader in another tool."""

    translate: Callable[["Grading", Map], None]
    settings: dict[str, Schema] = {}
    required: tuple[str, ...] = ()


@dataclass
class Grading:
    """What must hold in one case, and what the trial needs for that."""

    source: Source
    skill: Skill | None
    last: bool = False
    """The tool's graders read only the last message, and not all that the agent said."""
    last_turn: bool = False
    """They read only what it said in the last turn."""
    turns: int = 1
    checks: list[Check] = field(default_factory=list)
    criteria: list[Criterion] = field(default_factory=list)
    supporting: list[Skill] = field(default_factory=list)
    distractors: list[Skill] = field(default_factory=list)
    grants: list[str] = field(default_factory=list)
    """Tools that a check requires, and that a trial lacks unless it is granted them."""
    most_tokens: int | None = None
    most_seconds: float | None = None
    is_negative: bool = False
    files: tuple[Placed, ...] = ()
    """What lies in the workspace when a grader's program runs."""
    programs: list[str] = field(default_factory=list)
    """The graders' own programs in the workspace, which the Doer must not change."""
    answers: list[str] = field(default_factory=list)
    """The graders' own files outside it, which the Doer must not read."""

    def skills_beside(self, scenario: Scenario) -> tuple[tuple[Skill, ...], tuple[Skill, ...]]:
        """Return the supporting skills and the distractors, with no name twice."""
        taken = {self.skill.name} if self.skill else set()
        taken.update(scenario.subject.skills if scenario.subject else ())  # a plugin brings its own
        supporting = _new([*scenario.supporting_skills, *self.supporting], taken)
        return supporting, _new(self.distractors, taken)

    def applied_to(self, scenario: Scenario) -> Scenario:
        supporting, distractors = self.skills_beside(scenario)
        graded = replace(
            scenario,
            other_sources=tuple(dict.fromkeys((*scenario.other_sources, *self.answers))),
            checks=tuple(self.checks),
            criteria=tuple(self.criteria),
            supporting_skills=supporting,
            distractor_skills=distractors,
            tools=tuple(dict.fromkeys(self.grants)),
            budget=None if self.most_tokens is None else Budget(self.most_tokens),
            timeout=min(scenario.timeout, self.most_seconds or scenario.timeout),
            kind="negative" if self.is_negative else scenario.kind,
        )
        if not self.programs:
            return graded
        return replace(graded, protect=tuple(sorted({*protected_paths(graded), *self.programs})))

    def translate(
        self, kind: Any, config: Any, position: Position, known: Mapping[str, Grader]
    ) -> None:
        """Add what a grader asks for. An unknown type or setting skips the case."""
        problems, before = self.source.problems, self.source.problems.count
        grader = known.get(kind) if isinstance(kind, str) else None
        if grader is None:
            what = f"Graders of type `{one_line(str(kind))}`" if kind else "Graders with no `type`"
            problems.unsupported(position, f"{what} are not supported.")
            return
        config = Map(position) if config is None else config
        for key in config.without(*grader.settings) if isinstance(config, Map) else ():
            if config[key] is not None:
                message = f"`{one_line(key)}` in a `{kind}` grader is not supported."
                problems.unsupported(config.at(key), message)
        schema = mapping_of(grader.settings, *grader.required, others=True)
        settings = read_mapping(config, schema, position, f"the `{kind}` grader", problems)
        if problems.count == before:
            grader.translate(self, settings)

    def add(
        self, name: str, position: Position, *, negated: bool = False, **arguments: Any
    ) -> None:
        """Add a check as if a scenario had it. An argument that is `None` is left out."""
        given = {key: value for key, value in arguments.items() if value is not None}
        self.add_written({name: given}, position, negated)

    def add_written(self, check: dict[str, Any], position: Position, negated: bool = False) -> None:
        around = Surroundings(self.source.base, has_skill=True)
        entries = [(positioned(check, position), position)]
        self.checks += read_checks(entries, around, self.source.problems, negated=negated)

    def judge(self, text: str) -> None:
        criterion = Criterion(text.strip(), binary=True)
        if criterion not in self.criteria:
            self.criteria.append(criterion)

    def reply_matches(
        self, pattern: str, position: Position, *, negated: bool = False, any_case: bool = False
    ) -> None:
        flags = "i" if any_case else None
        self.add(
            "output.matches", position, negated=negated, pattern=pattern, flags=flags, **self._which
        )

    def reply_passes(self, test: str, position: Position) -> None:
        """Ask that a pattern which was made from code matches at the start of the reply."""
        whole = "(?!" in test or None
        self.add("output.matches", position, pattern=rf"\A{test}", whole=whole, **self._which)

    def reply_contains(
        self, text: str, position: Position, *, negated: bool = False, any_case: bool = False
    ) -> None:
        if any_case:
            self.reply_matches(literal(text), position, negated=negated, any_case=True)
        else:
            self.add("output.contains", position, negated=negated, text=text, **self._which)

    @property
    def _which(self) -> dict[str, Any]:
        """The arguments that select the messages which the tool's graders read."""
        is_narrowed = (self.last or self.last_turn) and self.turns > 1
        return {"last": self.last or None, "turn": -1 if is_narrowed else None}

    def file_exists(
        self, glob: str, position: Position, *, negated: bool = False, files_only: bool = False
    ) -> None:
        self.add("file.exists", position, negated=negated, path=glob, files_only=files_only or None)

    def file_matches(
        self, glob: str, pattern: str, position: Position, *, negated: bool = False
    ) -> None:
        """Ask for the pattern in some selected file or, if negated, in none.

        A glob with no `/` selects only at the top of the workspace. Selecting nothing is "none".
        """
        glob = glob if "/" in glob else f"./{glob}"
        if negated:
            self.add("code.no_pattern", position, glob=glob, pattern=pattern, allow_empty=True)
        else:
            self.add("code.pattern_exists", position, glob=glob, pattern=pattern)

    def command_succeeds(
        self,
        command: Sequence[str],
        position: Position,
        seconds: float,
        exit_code: int | None = 0,
        stdout: Sequence[str] = (),
        not_in_stdout: Sequence[str] = (),
    ) -> None:
        """Run a command in the workspace. `exit_code=None` accepts any."""
        if exit_code != 0:
            test = "true" if exit_code is None else f"[ $? -eq {exit_code} ]"
            command = ["sh", "-c", f"{shlex.join(command)}; {test}"]
        tests = [rf"(?=[\s\S]*?{self_contained(each)})" for each in stdout]
        tests += [rf"(?![\s\S]*?{self_contained(each)})" for each in not_in_stdout]
        pattern = stdout[0] if len(tests) == len(stdout) == 1 else tests and rf"\A{''.join(tests)}"
        limit = max(1, round(seconds * 1000))
        self.add(
            "verifier.succeeds",
            position,
            run=list(command),
            timeoutMs=limit,
            stdout=pattern or None,
        )

    def graded_by_step(self, step: Step, since: tuple[int, int]) -> Step:
        """Move the checks and criteria that were added `since` an earlier `mark` to a step."""
        checks, criteria = self.checks[since[0] :], self.criteria[since[1] :]
        del self.checks[since[0] :], self.criteria[since[1] :]
        return replace(step, checks=(*step.checks, *checks), criteria=(*step.criteria, *criteria))

    @property
    def mark(self) -> tuple[int, int]:
        return len(self.checks), len(self.criteria)

    def needed_skills(self, names: Iterable[str], position: Position) -> list[str]:
        """Install the named skills beside the one under test, and return their own names."""
        found = [self._known(name) or skill_named(name, self.source, position) for name in names]
        self.supporting += filter(None, found)
        return [skill.name for skill in found if skill]

    def skills_load(self, names: Sequence[str], position: Position) -> None:
        if found := self.needed_skills(names, position):
            self.add("skill.loaded", position, skills=found)

    def skills_do_not_load(self, names: Sequence[str], position: Position) -> None:
        """Forbid the skills, and install those that the project has, or the check cannot fail."""
        found = {
            name: self._known(name) or next(iter(skills_named(name, self.source)), None)
            for name in names
        }
        self.distractors += filter(None, found.values())
        self.is_negative |= bool(self.skill) and self.skill in found.values()
        if found:
            self.add(
                "skill.not_loaded", position, skills=[s.name if s else n for n, s in found.items()]
            )

    def install_as(self, other: "Grading") -> None:
        """Install the skills that the checks of a part of the case name."""
        self.supporting += other.supporting
        self.distractors += other.distractors

    def _known(self, name: str) -> Skill | None:
        skills = filter(None, (self.skill, *self.supporting))
        return next((skill for skill in skills if is_called(skill, name)), None)

    def limit_tokens(self, tokens: int) -> None:
        self.most_tokens = tokens if self.most_tokens is None else min(tokens, self.most_tokens)

    def limit_seconds(self, seconds: float, position: Position) -> None:
        """Fail a trial that takes longer. A single turn is ended then."""
        if self.turns > 1:  # `timeout` limits each turn, and not their sum
            self.add("turn.within", position, seconds=seconds)
        else:
            self.most_seconds = min(seconds, self.most_seconds or seconds)


def _new(skills: Iterable[Skill], taken: set[str]) -> tuple[Skill, ...]:
    """Keep the skills whose names are not taken, and take them."""
    kept = []
    for skill in skills:
        if skill.name not in taken:
            taken.add(skill.name)
            kept.append(skill)
    return tuple(kept)
