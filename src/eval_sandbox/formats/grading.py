"""Builds our checks and criteria from what another tool's graders ask for."""

from dataclasses import dataclass, field
from typing import Any

from eval_sandbox.formats.checks import read_checks
from eval_sandbox.formats.imported import literal
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.tree import Position, marked
from eval_sandbox.formats.verifiers import Surroundings
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Check, Criterion, Scenario, Skill


@dataclass
class Grading:
    """What must hold in one case."""

    source: Source
    skill: Skill | None
    checks: list[Check] = field(default_factory=list)
    criteria: list[Criterion] = field(default_factory=list)

    def applied_to(self, scenario: Scenario) -> Scenario:
        return replace(scenario, checks=tuple(self.checks), criteria=tuple(self.criteria))

    def add(self, name: str, mark: Position, *, negated: bool = False, **arguments: Any) -> None:
        """Add a check as if a scenario had it. An argument that is `None` is left out."""
        given = {key: value for key, value in arguments.items() if value is not None}
        entries = [(marked({name: given}, mark), mark)]
        around = Surroundings(self.source.base, has_skill=True)
        self.checks += read_checks(entries, around, self.source.problems, negated=negated)

    def judge(self, text: str) -> None:
        self.criteria.append(Criterion(text.strip(), binary=True))

    def reply_matches(
        self, pattern: str, mark: Position, *, negated: bool = False, any_case: bool = False
    ) -> None:
        flags = "i" if any_case else None
        self.add("output.matches", mark, negated=negated, pattern=pattern, flags=flags)

    def reply_contains(
        self, text: str, mark: Position, *, negated: bool = False, any_case: bool = False
    ) -> None:
        if any_case:
            self.reply_matches(literal(text), mark, negated=negated, any_case=True)
        else:
            self.add("output.contains", mark, negated=negated, text=text)

    def file_exists(self, glob: str, mark: Position, *, negated: bool = False) -> None:
        self.add("file.exists", mark, negated=negated, path=glob)
