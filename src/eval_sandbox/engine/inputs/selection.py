"""Which of the scenarios that were found get to run."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from eval_sandbox.engine.inputs.git import git, require_commit
from eval_sandbox.engine.inputs.prepare import programs_of
from eval_sandbox.model.errors import InputError, did_you_mean
from eval_sandbox.model.record import Record, replace
from eval_sandbox.model.scenario import Scenario, StaticTest, Suite
from eval_sandbox.model.tree import parents


class Filters(Record, frozen=True):
    ids: tuple[str, ...] = ()
    """Ids or globs; `SKILL/ID` names a scenario of one skill."""
    tags: tuple[str, ...] = ()
    holdout: bool = False
    changed_since: str | None = None


class NothingChanged(InputError):
    """`--changed-since` selects nothing, which in CI may be good news."""


def select(suite: Suite, filters: Filters) -> Suite:
    """Raises `InputError` when a filter matches nothing: no trial is not a pass."""
    scenarios, static = list(suite.scenarios), list(suite.static_tests)
    if filters.ids:
        names = {name for s in scenarios for name in _names(s)} | {test.id for test in static}
        for wanted in filters.ids:
            if not any(_is(name, wanted) for name in names):
                raise InputError(f"no scenario has the id `{wanted}`", mend=_hint(wanted, names))
        scenarios = [s for s in scenarios if _has_id(s, filters.ids)]
        static = [test for test in static if _has_id(test, filters.ids)]
    if filters.tags:
        tags = {tag for scenario in scenarios for tag in scenario.tags}
        if unknown := [tag for tag in filters.tags if tag not in tags]:
            raise InputError(
                f"no scenario has the tag `{unknown[0]}`", mend=_hint(unknown[0], tags)
            )
        scenarios, static = [s for s in scenarios if set(s.tags) & set(filters.tags)], []
    if not filters.holdout and any(scenario.holdout for scenario in scenarios):
        scenarios = [scenario for scenario in scenarios if not scenario.holdout]
        if not scenarios and not static:
            raise InputError("only holdout scenarios were found", mend="Add --holdout to run them.")
    if filters.changed_since:
        changes = _Changes(filters.changed_since)
        scenarios = [s for s in scenarios if changes.touch(list(_inputs(s)))]
        static = [test for test in static if changes.touch([test.source, test.skill_path])]
        if not scenarios and not static:
            message = f"no skill or scenario has changed since {filters.changed_since}"
            raise NothingChanged(message, mend="Add --allow-empty to let that exit 0.")
    return replace(suite, scenarios=tuple(scenarios), static_tests=tuple(static))


def _names(test: Scenario | StaticTest) -> list[str]:
    skill = test.skill_name if isinstance(test, Scenario) else None
    return [test.id, f"{skill}/{test.id}"] if skill else [test.id]


def _is(name: str, wanted: str) -> bool:
    return name == wanted or (fnmatchcase(name, wanted) and name.count("/") == wanted.count("/"))


def _has_id(test: Scenario | StaticTest, ids: Sequence[str]) -> bool:
    return any(_is(name, wanted) for name in _names(test) for wanted in ids)


def _hint(wanted: str, known: set[str]) -> str:
    listed = f"There are: {', '.join(sorted(known)[:10])}" if known else "There are none."
    return did_you_mean(wanted, known) or listed


def _inputs(scenario: Scenario) -> Iterator[str]:
    yield scenario.source
    yield from filter(None, (scenario.fixture, scenario.hidden))
    yield from (placed.source for placed in scenario.files)
    yield from programs_of(scenario)
    # A skill's tests are not part of it: editing one scenario selects no other.
    for skill in (scenario.subject, *scenario.supporting_skills, *scenario.distractor_skills):
        if skill:
            yield f"{skill.path}{_SKILL}"


_SKILL = "/."


class _Changes:
    """What differs from the commit at which the branch left `reference`, uncommitted work too."""

    def __init__(self, reference: str) -> None:
        self._reference = reference
        self._touched: dict[str, set[str]] = {}

    def touch(self, paths: Sequence[str]) -> bool:
        touched = self._in_repository(Path(os.path.realpath(paths[0])).parent)
        return any(
            os.path.realpath(path) + (_SKILL if path.endswith(_SKILL) else "") in touched
            for path in paths
        )

    def _in_repository(self, folder: Path) -> set[str]:
        top = next((f for f in (folder, *folder.parents) if (f / ".git").exists()), folder)
        if str(top) not in self._touched:
            commit = require_commit(top, self._reference, "--changed-since")
            base = git(top, "merge-base", commit, "HEAD").text.strip() or commit
            listed = git(top, "diff", "--name-only", "--no-renames", "-z", base, "--").stdout
            listed += git(top, "ls-files", "--others", "--exclude-standard", "-z").stdout
            touched = self._touched[str(top)] = set()
            for name in filter(None, os.fsdecode(listed).split("\0")):
                path = f"{top}/{name}"
                touched.update([path, *parents(path)])
                touched.update(
                    f + _SKILL for f in parents(path) if not path.startswith(f"{f}/evals/")
                )
        return self._touched[str(top)]
