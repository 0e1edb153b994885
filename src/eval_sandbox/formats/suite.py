"""Loads files and folders of tests, in any format, as one suite."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from eval_sandbox.formats.catalog import names_apart
from eval_sandbox.formats.config import load_config
from eval_sandbox.formats.files import Reading, ScenarioLoader
from eval_sandbox.formats.parsing.problems import MOST_PROBLEMS, Fault
from eval_sandbox.formats.readers.native import NATIVE
from eval_sandbox.formats.skills import read_skill
from eval_sandbox.model.errors import InputError, Problem, did_you_mean
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import PlayerSpec, Scenario, StaticTest, Subject, Suite
from eval_sandbox.model.text import one_line, plural

_MOST_REPEATS = 3


def load_suite(
    paths: Sequence[Path],
    *,
    skill: Path | None = None,
    subject: Subject | None = None,
    lenient: bool = False,
) -> Suite:
    """Load the tests in the files and under the folders. Raise every problem in one error.

    A test of another tool that does not load is skipped if a search found it. It is refused if
    its file is among `paths`, unless `lenient`. `skill`, or a `subject` of another kind, is tested
    in place of what the files name.
    """
    reader = ScenarioLoader(read_skill(skill) if skill else None, load_config(Path.cwd()), subject)
    readings: dict[str, Reading] = {}
    warnings: list[Problem] = []
    named = [Path(os.path.abspath(written)) for written in paths]
    for path in named:
        for reading in _read_path(path, reader, warnings):
            readings.setdefault(os.path.realpath(reading.path), reading)
    included = {
        path for reading in readings.values() for path in reading.owned if path != reading.path
    }
    kept = [each for each in readings.values() if each.path not in included]
    strict = set() if lenient else set(named)
    errors = [
        p
        for each in kept
        if each.format == NATIVE.name or each.path in strict
        for p in _refusals(each)
    ]
    return _joined(kept, errors, warnings)


def _refusals(reading: Reading) -> list[Problem]:
    if not (reading.refusals and reading.suite.scenarios):
        return list(reading.refusals)
    message = f"{plural(len(reading.suite.scenarios), 'other case')} in this file can run."
    return [
        *reading.refusals,
        Problem(message, str(reading.path), mend="Name its folder, and the rest are skipped."),
    ]


def find_test_files(folder: Path) -> list[Path]:
    """List the test files under the folder, broken ones too, but none that another includes."""
    from eval_sandbox.formats.search import UNKNOWN, Search

    search = Search(Path(os.path.abspath(folder)), ScenarioLoader(None))
    return [reading.path for reading in search.run() if reading.format != UNKNOWN]


def _read_path(path: Path, reader: ScenarioLoader, warnings: list[Problem]) -> list[Reading]:
    if path.name.lower() == "skill.md" and os.path.isfile(path):
        path = path.parent
    if not os.path.exists(path):
        siblings = (
            os.listdir(path.parent)
            if os.access(path.parent, os.R_OK) and path.parent.is_dir()
            else []
        )
        problem = Problem(
            "No such file or folder.", str(path), mend=did_you_mean(path.name, siblings)
        )
        return [Reading(path, faults={problem: Fault.DEFECT})]
    if not os.path.isdir(path):
        return [reader.read(path)]
    from eval_sandbox.formats.search import Search

    search = Search(path, reader)
    readings = search.run()
    warnings += search.warnings
    return readings


def _joined(readings: list[Reading], errors: list[Problem], warnings: list[Problem]) -> Suite:
    scenarios: dict[tuple[str | None, str], Scenario] = {}
    players: dict[str, PlayerSpec] = {}
    static_tests: list[StaticTest] = []
    labels = _labels_of_namesakes(s.subject for each in readings for s in each.suite.scenarios)
    # Our own ids were chosen by the user, so on a clash it is the imported ones that give way.
    for reading in sorted(readings, key=lambda reading: reading.format != NATIVE.name):
        names = {
            name: _add_player(players, name, spec) for name, spec in reading.suite.players.items()
        }
        for scenario in reading.suite.scenarios:
            if scenario.subject in labels:
                scenario = replace(scenario, subject=labels[scenario.subject])
            if names:
                scenario = replace(scenario, agents=tuple(names.get(a, a) for a in scenario.agents))
            twin = scenarios.setdefault((scenario.skill_name, scenario.id), scenario)
            if twin is not scenario and reading.format == NATIVE.name:
                errors.append(_duplicate(scenario, twin))
            elif twin is not scenario:
                _add_imported(scenarios, scenario, twin)
        static_tests += reading.suite.static_tests
        warnings += reading.suite.warnings
    if errors:
        raise InputError.of(_at_most(list(dict.fromkeys(errors))))
    return Suite(
        tuple(scenarios.values()),
        players,
        tuple(static_tests),
        tuple(_folded(warnings)),
        tuple(dict.fromkeys(each for reading in readings for each in reading.suite.skipped)),
    )


def _labels_of_namesakes(subjects: Iterable[Subject | None]) -> dict[Subject | None, Subject]:
    """Label the subjects that share a name, so that their results are never pooled."""
    by_name: dict[str, dict[Subject, str]] = defaultdict(dict)
    for subject in set(filter(None, subjects)):
        by_name[subject.name][subject] = os.path.realpath(subject.path)
    labelled: dict[Subject | None, Subject] = {}
    for name, paths in by_name.items():
        for subject, path in paths.items():
            same_kind = {paths[each] for each in paths if each.kind == subject.kind}
            label = names_apart(name, same_kind).get(path)
            # A plugin may be called after its skill, and may even be the same folder.
            if subject.kind != "skill" and len({each.kind for each in paths}) > 1:
                label = f"{subject.kind}:{label or name}"
            if label:
                labelled[subject] = replace(subject, label=label)
    return labelled


def _folded(warnings: list[Problem]) -> Iterator[Problem]:
    """Give a warning once if it is the same in many files, as another tool's habits often are."""
    alike: dict[tuple[str, str | None], list[Problem]] = defaultdict(list)
    for warning in dict.fromkeys(warnings):
        alike[warning.message, warning.mend].append(warning)
    for first, *others in alike.values():
        if len(others) < _MOST_REPEATS:
            yield from (first, *others)
        else:
            also = f" The same holds in {plural(len(others), 'more place')}."
            yield replace(first, message=first.message + also)


def _at_most(errors: list[Problem]) -> list[Problem]:
    if len(errors) <= MOST_PROBLEMS + 1:
        return errors
    return [*errors[:MOST_PROBLEMS], Problem("More problems are not shown.")]


def _add_player(players: dict[str, PlayerSpec], name: str, spec: PlayerSpec) -> str:
    free, number = name, 1
    while players.setdefault(free, spec) != spec:
        number += 1
        free = f"{name}-{number}"
    return free


def _add_imported(
    scenarios: dict[tuple[str | None, str], Scenario], scenario: Scenario, twin: Scenario
) -> None:
    """Add a scenario whose id is taken. Tests that differ only in agents are merged."""
    skill = scenario.skill_name
    lists = ("agents", "other_sources", "files_read")
    joined = {n: tuple(dict.fromkeys((*getattr(twin, n), *getattr(scenario, n)))) for n in lists}
    if replace(scenario, **joined) == replace(twin, **joined):
        scenarios[skill, twin.id] = replace(twin, **joined)
        return
    free = stem = f"{Path(scenario.source).stem}-{scenario.id}"
    number = 1
    while (skill, free) in scenarios:
        number += 1
        free = f"{stem}-{number}"
    scenarios[skill, free] = replace(scenario, id=free)


def _duplicate(scenario: Scenario, twin: Scenario) -> Problem:
    return Problem(
        f"Duplicate id `{one_line(scenario.id)}`; it is also at {twin.source}:{twin.line}.",
        scenario.source,
        scenario.line,
        "Give each scenario of a skill an `id` of its own.",
    )
