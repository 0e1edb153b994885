"""The one account of what a trial depends on.

`--changed-since` and `--against` read the inputs' paths. A run stores their digests, which
`--reuse`, `merge` and `compare` read back. A regrade renews those that affect grading.
"""

import os
import shlex
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from eval_sandbox.engine.inputs.files import InputFiles, digest_of_files
from eval_sandbox.engine.inputs.programs import (
    mock_words,
    own_paths,
    set_up_programs,
    verifier_paths,
)
from eval_sandbox.engine.inputs.used_files import UsedFiles, is_log, is_program
from eval_sandbox.model.moves import PlayerInfo
from eval_sandbox.model.record import digest_of, replace
from eval_sandbox.model.run import WITH, Options, PreparedScenario, Run
from eval_sandbox.model.scenario import PlayerSpec, Scenario
from eval_sandbox.players.command import named_files
from eval_sandbox.players.registry import command_of
from eval_sandbox.sandbox.originals import own_files
from eval_sandbox.sandbox.secrets import SHORTEST, concealed, secret_variables

SUBJECT, SCENARIO, VERIFIERS = "skill", "scenario", "verifiers"
"""The names of three inputs. As in the JSON, `skill` stands for a subject of any kind."""
SURROUNDINGS = "files around the skill"
"""The rest of its plugin, the files that it reaches by `../`, or an instruction file's imports."""

Affects = Literal["subject", "task", "grading", "player"]

_SHAPE_NO_TRIAL = (
    *("agents", "judge", "user", "sandbox"),  # a trial records who played it, and where
    *("trials", "baseline", "against", "until_decided", "confirm", "shard", "reuse", "proposer"),
    *("min_pass_rate", "strict", "jobs", "keep", "max_tokens", "max_cost", "sealed_use"),
)
"""Options that choose or count trials. Any other option is an input of every trial."""


@dataclass(frozen=True)
class Input:
    name: str
    affects: Affects
    paths: tuple[str, ...]
    """The user's files and folders that it is made of."""
    digest: Callable[[], str]
    """Reads them when it is called. The result is the same wherever they lie."""


def trial_inputs(scenario: Scenario, files: InputFiles) -> Iterator[Input]:
    """Yield all that a scenario's trials depend on, but for `player_inputs` and `run_settings`."""
    used = files.used
    if subject := scenario.subject:
        stored = partial(files.subjects.stored, subject, scenario.standalone, None)
        yield Input(
            SUBJECT, "subject", files.subjects.own_paths(subject), lambda: stored().digest or ""
        )
        around, digest = files.subjects.surroundings(subject, scenario.standalone)
        if around:
            yield Input(SURROUNDINGS, "subject", tuple(around), lambda: digest)
    sources = (scenario.source, *scenario.other_sources, *_files_read(scenario, used))
    yield Input(SCENARIO, "grading", sources, lambda: files.scenario_digest(scenario))
    fixture = (scenario.fixture, *(placed.source for placed in scenario.files))
    yield Input("fixture", "task", _given(fixture), lambda: files.fixture_digest(scenario))
    for skill in (*scenario.supporting_skills, *scenario.distractor_skills):
        yield Input(f"skill {skill.name}", "task", (skill.path,), partial(files.skill, skill))
    if distractors := sorted(skill.name for skill in scenario.distractor_skills):
        yield Input("choice of distractors", "task", (), lambda: digest_of(distractors))
    if hidden := scenario.hidden_paths:
        yield Input("hidden files", "grading", hidden, lambda: files.hidden(scenario))
    yield from _programs(VERIFIERS, "grading", verifier_paths(scenario), used)
    yield from _programs("mock programs", "task", own_paths(mock_words(scenario)), used)
    yield from _programs("set-up programs", "task", set_up_programs(scenario), used)
    yield from _programs("solution", "player", own_paths(scenario.solution), used)


def player_inputs(
    name: str, specs: Mapping[str, PlayerSpec], directory: Path, used: UsedFiles
) -> Iterator[Input]:
    """Yield what a program that plays a role depends on: its files, variables and settings."""
    if not (command := command_of(name, specs, directory)):
        return
    named = own_files(named_files([shutil.which(command[0]) or command[0], *command[1:]]))
    roots = [path for path in named if is_program(path) or _is_data(path)]
    roots += used.named_in(" " + shlex.join(command), str(directory))
    yield from _programs("files", "player", roots, used)
    if spec := specs.get(name):
        # A key may be renewed or differ between machines, and its digest would help to guess it.
        secret = secret_variables(SHORTEST)
        passed = {each: each in secret or os.environ.get(each) for each in spec.env}
        yield Input("variables", "player", (), lambda: digest_of(passed))
        words = [os.path.basename(w) if os.path.isabs(w) else w for w in concealed(spec).command]
        settings = [words, spec.stream, spec.settings]
        yield Input("settings", "player", (), lambda: digest_of(settings))


def run_settings(run: Run) -> dict[str, str]:
    """Return what all trials of a run depend on."""
    defaults = Options()
    options = {
        "--" + name.replace("_", "-"): str(getattr(run.options, name))
        for name in Options.__struct_fields__
        if name not in _SHAPE_NO_TRIAL and getattr(run.options, name) != getattr(defaults, name)
    }
    return {"sandbox": run.sandbox, "aes version": run.aes_version} | options


def digests_of(inputs: Iterable[Input]) -> dict[str, str]:
    return {each.name: each.digest() for each in inputs}


def with_inputs(
    player: PlayerInfo, specs: Mapping[str, PlayerSpec], directory: Path, used: UsedFiles
) -> PlayerInfo:
    """Add the digests of a player's inputs to its description."""
    inputs = player_inputs(player.name, specs, directory, used)
    return replace(player, inputs=player.inputs | digests_of(inputs))


def stored_inputs(case: PreparedScenario, arm: str = WITH) -> dict[str, str | None]:
    """Return the digests that a run stored for a scenario's inputs in one arm."""
    others = {f"skill {name}": digest for name, digest in case.other_skills.items()}
    known = case.inputs or {SCENARIO: case.digest, "fixture": case.fixture, **others}
    own = {SUBJECT: case.arms.get(arm)}
    if SURROUNDINGS in known and arm != WITH:
        own[SURROUNDINGS] = case.packages[arm].files if arm in case.packages else None
    return {SUBJECT: None, **known} | own


def stored_player_inputs(player: PlayerInfo) -> dict[str, str | None]:
    return {"version": player.version, "model": player.model, **player.inputs}


def _programs(name: str, affects: Affects, roots: list[str], used: UsedFiles) -> Iterator[Input]:
    if paths := tuple(dict.fromkeys([*filter(os.path.isfile, roots), *used.by(roots)])):
        yield Input(name, affects, paths, lambda: digest_of_files(paths))


def _files_read(scenario: Scenario, used: UsedFiles) -> Iterator[str]:
    """Yield the files that were read into the scenario, and those that a glob has since lost."""
    yield from scenario.files_read
    folders = set(map(os.path.dirname, scenario.files_read)) - {os.path.dirname(scenario.source)}
    yield from (f"{folder}/{name}" for folder in folders for name in used.deleted_in(folder))


def _given(paths: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(filter(None, paths))


def _is_data(path: str) -> bool:
    """Tell a script or a configuration from a log or a marker, which a player writes."""
    return bool(os.path.splitext(path)[1]) and not is_log(path) and "/bin/" not in path
