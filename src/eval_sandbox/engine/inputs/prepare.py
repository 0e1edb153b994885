"""Puts each scenario's inputs in the store, so that a run tests exactly what it names."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from eval_sandbox.checks.protection import protected_paths, verifier_words
from eval_sandbox.checks.registry import needs
from eval_sandbox.checks.scenarios import is_compared
from eval_sandbox.engine.inputs.digests import scenario_digest
from eval_sandbox.engine.inputs.git import git
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.hosts import HOST_FOLDERS
from eval_sandbox.model.record import digest_of
from eval_sandbox.model.run import WITH, WITHOUT, PreparedScenario
from eval_sandbox.model.scenario import Scenario, Skill, StaticTest, Subject
from eval_sandbox.model.tree import FOLDER, Tree, content, file_entry, parents
from eval_sandbox.sandbox import ignored
from eval_sandbox.sandbox.originals import FolderReader, mentioned_beside, own_files
from eval_sandbox.store.runs import RunStore

STATIC = "static"
"""The agent of a static test's trial."""

Variants = Mapping[str, Mapping[str, Path]]
"""More arms: for each, the folder that stands in for a skill, by the skill's name."""


class ScenarioPreparer:
    def __init__(self, store: RunStore, scenarios: Sequence[Scenario]) -> None:
        """No fixture or skill will hold the answers of any of `scenarios`."""
        self.blobs = store.blobs
        answers = {path for scenario in scenarios for path in _answers(scenario)}
        self.reader = FolderReader(store.blobs.put, {*answers, str(store.out)})
        self._digests: dict[object, str] = {}
        self._histories: dict[object, bool] = {}
        self._repositories: dict[str, list[str]] = {}

    def case(
        self, scenario: Scenario, agents: tuple[str, ...], baseline: bool, variants: Variants
    ) -> PreparedScenario:
        others = (*scenario.supporting_skills, *scenario.distractor_skills)
        skills = [skill for skill in (scenario.subject, *others) if skill]
        left_out = self._left_out(scenario, skills)
        other_skills = {skill.name: self._skill(skill) for skill in others}
        hidden = self._folder(scenario.hidden, ()) if scenario.hidden else None
        programs = {path: content(self.reader.file(path)) or "" for path in programs_of(scenario)}
        companions = self._companions(scenario, programs)
        source = os.path.dirname(os.path.realpath(scenario.source))
        withheld = [
            source,
            *_answers(scenario),
            *self._repository(source),
            *(skill.path for skill in skills),
            *(placed.source for placed in scenario.files),
            *([scenario.fixture] if scenario.fixture else []),
            *(str(v[s.name]) for v in variants.values() for s in skills if s.name in v),
        ]
        return PreparedScenario(
            scenario,
            scenario_digest(
                scenario, programs, [hidden, other_skills, sorted(companions.values())]
            ),
            self._fixture(scenario, left_out),
            self._arms(scenario, baseline, variants),
            agents,
            other_skills,
            hidden,
            programs,
            protected_paths(scenario),
            tuple(dict.fromkeys(map(os.path.realpath, withheld))),
            left_out,
            companions=companions,
        )

    def static_case(self, test: StaticTest) -> PreparedScenario:
        path = Path(test.skill_path)
        folder = path if path.is_dir() else path.parent
        skill = self._skill(Skill(folder.name, str(folder))) if path.exists() else None
        scenario = Scenario(test.id, test.source, (), test.line, skill_label=folder.name)
        empty = self.blobs.put_tree({})
        return PreparedScenario(
            scenario, digest_of(test.metrics), empty, {WITH: skill}, (STATIC,), static=test
        )

    def _arms(
        self, scenario: Scenario, baseline: bool, variants: Variants
    ) -> dict[str, str | None]:
        skill = scenario.subject
        if skill is None:
            return {WITH: None}
        arms: dict[str, str | None] = {WITH: self._skill(skill)}
        if baseline and is_compared(scenario):
            arms[WITHOUT] = None
        for arm, folders in variants.items():
            if skill.name in folders:
                arms[arm] = self._skill(skill, str(folders[skill.name]))
        return arms

    def _left_out(self, scenario: Scenario, skills: Sequence[Skill | Subject]) -> tuple[str, ...]:
        if scenario.fixture is None:
            return ()
        root = os.path.realpath(scenario.fixture)
        found = self.reader.answers_in(root)
        source = Path(os.path.realpath(scenario.source))
        if source.is_relative_to(root):  # scenarios that lie together often share their answers
            found += [str(path.relative_to(root)) for path in _scenarios_beside(source)]
        for skill in skills:
            # A copy in the fixture would load in place of ours, and in the arm without it.
            copies = [f"{root}/{folder}/skills/{skill.name}" for folder in HOST_FOLDERS]
            for path in (os.path.realpath(skill.path), *copies):
                if path.startswith(f"{root}/") and os.path.lexists(path):
                    found.append(path[len(root) + 1 :])
        if found and os.path.isdir(f"{root}/.git") and self._in_history(root, tuple(found)):
            found.append(".git")
        return tuple(sorted(set(found)))

    def _in_history(self, root: str, paths: tuple[str, ...]) -> bool:
        """Whether git would hand the Doer what was left out."""
        if (root, paths) not in self._histories:
            literal = ["--", *(f":(literal){path}" for path in paths)]
            questions = (["ls-files"], ["log", "--all", "-1", "--format=%H"])
            answers = (git(Path(root), *question, *literal) for question in questions)
            self._histories[root, paths] = any(answer.stdout for answer in answers)
        return self._histories[root, paths]

    def _companions(self, scenario: Scenario, programs: Iterable[str]) -> dict[str, str]:
        """The files beside a program that it mentions by name, such as a helper or its data."""
        beside = {path for program in programs for path in mentioned_beside(program)}
        wanted = beside - {scenario.source, *programs}
        return {p: content(self.reader.file(p)) or "" for p in sorted(wanted) if os.path.isfile(p)}

    def _fixture(self, scenario: Scenario, left_out: tuple[str, ...]) -> str:
        digest = self._folder(scenario.fixture, left_out)
        if not scenario.files:
            return digest
        tree = dict(self.blobs.tree(digest))
        for placed in scenario.files:
            tree.update(dict.fromkeys(parents(placed.at), FOLDER))
            if placed.content is not None:
                data = placed.content.encode()
                tree[placed.at] = file_entry(self.blobs.put(data), executable=False)
                continue
            if not os.path.isdir(placed.source):
                tree[placed.at] = self.reader.file(placed.source)
                continue
            source = os.path.realpath(placed.source)
            below = self.reader.folder(source, self.reader.answers_in(source))
            if placed.at != ".":
                below = {placed.at: FOLDER} | {f"{placed.at}/{p}": e for p, e in below.items()}
            tree.update(below)
        return self.blobs.put_tree(tree)

    def _folder(self, path: str | None, left_out: tuple[str, ...]) -> str:
        if (path, left_out) not in self._digests:
            if path and not os.path.isdir(path):
                raise InputError("this folder is not there", path)
            tree = self.reader.folder(path, left_out) if path else {}
            self._digests[path, left_out] = self.blobs.put_tree(tree)
        return self._digests[path, left_out]

    def _skill(self, skill: Skill | Subject, version: str | None = None) -> str:
        """`version` is another folder that holds the same skill."""
        if (skill, version) not in self._digests:
            left_out = [".git", *self.reader.answers_in(os.path.realpath(skill.path))]
            whole = self.reader.folder(version or skill.path, left_out)
            tree: Tree = {p: entry for p, entry in whole.items() if not ignored.is_cache(p)}
            self._digests[skill, version] = self.blobs.put_tree(tree)
        return self._digests[skill, version]

    def _repository(self, folder: str) -> list[str]:
        """Its history holds the answers too."""
        if folder not in self._repositories:
            above, git = os.path.dirname(folder), os.path.join(folder, ".git")
            outer = self._repository(above) if above != folder else []
            self._repositories[folder] = [git] if os.path.exists(git) else outer
        return self._repositories[folder]


@lru_cache(maxsize=64)
def _scenarios_beside(source: Path) -> list[Path]:
    from eval_sandbox.formats.suite import find_test_files

    return [path for path in find_test_files(source.parent) if path.parent == source.parent]


def _answers(scenario: Scenario) -> list[str]:
    paths = [scenario.source, *own_files(scenario.solution), *filter(None, [scenario.hidden])]
    return [os.path.realpath(path) for path in paths]


def verifier_programs(scenario: Scenario) -> list[str]:
    """The files outside the fixture that its verifiers name."""
    verifiers = [check for check in scenario.all_checks() if needs(check) == "verifier"]
    return list(own_files(word for check in verifiers for word, _ in verifier_words(check)))


def programs_of(scenario: Scenario) -> list[str]:
    """The files outside the fixture that the scenario runs."""
    words = verifier_programs(scenario)
    for mock in scenario.mocks:
        words += _strings([mock.settings.get(key) for key in ("executable", "command", "args")])
    return list(dict.fromkeys(own_files([*scenario.solution, *words])))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item)
