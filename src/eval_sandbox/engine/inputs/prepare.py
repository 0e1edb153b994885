"""Puts each scenario's inputs in the store, so that a run tests exactly what it names."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from eval_sandbox.checks.protection import protected_paths
from eval_sandbox.checks.scenarios import is_compared
from eval_sandbox.engine.inputs.files import InputFiles, answers_of, installed_by
from eval_sandbox.engine.inputs.git import nearest_repository
from eval_sandbox.engine.inputs.programs import verifier_programs
from eval_sandbox.engine.inputs.trial_inputs import SCENARIO, digests_of, trial_inputs
from eval_sandbox.engine.inputs.used_files import is_program
from eval_sandbox.model.package import StoredSubject
from eval_sandbox.model.record import digest_of, replace
from eval_sandbox.model.run import AGAINST, WITH, WITHOUT, PreparedScenario
from eval_sandbox.model.scenario import Scenario, Skill, StaticTest
from eval_sandbox.model.text import listing

STATIC = "static"
"""The agent of a static test's trial."""

Variants = Mapping[str, Mapping[str, Path]]
"""More arms: for each, the folder or file that stands in for a subject, by the subject's name."""


class ScenarioPreparer:
    def __init__(self, files: InputFiles) -> None:
        self.files = files
        self._repository_of = cache(nearest_repository)

    def case(
        self, scenario: Scenario, agents: tuple[str, ...], baseline: bool, variants: Variants
    ) -> PreparedScenario:
        files = self.files
        inputs = digests_of(trial_inputs(scenario, files))
        attributes = files.fixture_attributes(scenario)
        arms = self.arms(scenario, baseline, variants)
        return PreparedScenario(
            replace(scenario, files_read=()),  # the scenario holds these files' text
            inputs[SCENARIO],
            files.fixture(scenario),
            {arm: stored.digest for arm, stored in arms.items()},
            agents,
            files.other_skills(scenario),
            files.hidden(scenario) if scenario.hidden_paths else None,
            files.programs(scenario),
            protected_paths(scenario),
            self._withheld(scenario, variants),
            files.left_out(scenario),
            companions=files.companions(scenario),
            inputs=inputs,
            attributes=files.blobs.put_tree(attributes) if attributes else None,
            packages={arm: stored.package for arm, stored in arms.items() if stored.package},
            verifier_helpers=tuple(filter(is_program, files.used.by(verifier_programs(scenario)))),
        )

    def static_case(self, test: StaticTest) -> PreparedScenario:
        path = Path(test.skill_path)
        folder = path if path.is_dir() else path.parent
        skill = self.files.skill(Skill(folder.name, str(folder))) if path.exists() else None
        scenario = Scenario(test.id, test.source, (), test.line, skill_label=folder.name)
        empty = self.files.blobs.put_tree({})
        return PreparedScenario(
            scenario, digest_of(test.metrics), empty, {WITH: skill}, (STATIC,), static=test
        )

    def arms(
        self, scenario: Scenario, baseline: bool, variants: Variants
    ) -> dict[str, StoredSubject]:
        """Store the subject as each arm has it."""
        subject = scenario.subject
        if subject is None:
            return {WITH: StoredSubject(None)}
        subjects, standalone = self.files.subjects, scenario.standalone
        arms = {WITH: subjects.stored(subject, standalone, None)}
        if baseline and is_compared(scenario):
            arms[WITHOUT] = subjects.without(subject, standalone)
        for arm, folders in variants.items():
            if subject.key in folders:
                arms[arm] = subjects.stored(subject, standalone, str(folders[subject.key]))
        return arms

    @contextlib.contextmanager
    def with_against(
        self, scenarios: Sequence[Scenario], against: str | None, warnings: list[str]
    ) -> Iterator[Variants]:
        """Yield the arm that `--against` adds, and warn of each subject that is the same in it."""
        if against is None:
            yield {}
            return
        from eval_sandbox.engine.inputs.against import other_versions

        with other_versions(scenarios, against, self.files) as found:
            variants = {AGAINST: found.paths}
            arms = {s.skill_name or "": self.arms(s, False, variants) for s in scenarios}
            if same := [f"`{name}`" for name, a in arms.items() if a.get(AGAINST) == a[WITH]]:
                warnings.append(
                    f"--against {against} is the same as today's {listing(same)}: the two arms "
                    "have the same inputs, so their trials can differ only by chance."
                )
            warnings += found.warnings
            yield variants

    def _withheld(self, scenario: Scenario, variants: Variants) -> tuple[str, ...]:
        """List what a confined Doer must not read. The enclosing `.git` holds the answers too."""
        source, skills = Path(os.path.realpath(scenario.source)).parent, installed_by(scenario)
        repository = self._repository_of(source)
        plugin = scenario.subject and self.files.subjects.plugin_around(scenario.subject, False)
        paths = [
            str(source),
            *([str(plugin.root)] if plugin else []),
            *answers_of(scenario),
            *([f"{repository}/.git"] if repository else []),
            *(skill.path for skill in skills),
            *(placed.source for placed in scenario.files),
            *([scenario.fixture] if scenario.fixture else []),
            *(str(v[key]) for v in variants.values() if (key := scenario.skill_name or "") in v),
        ]
        return tuple(dict.fromkeys(map(os.path.realpath, paths)))
