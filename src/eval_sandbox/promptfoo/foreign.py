"""Grades a run folder that someone else filled, such as a provider with an `EvidenceCollector`.

The engine plays it as a trial whose Doer leaves the workspace as that run left it.
"""

import os
from pathlib import Path

import msgspec

from eval_sandbox.formats.parsing.documents import read_document
from eval_sandbox.formats.parsing.tree import bare
from eval_sandbox.formats.readers.promptfoo.plugin import scenario_of
from eval_sandbox.formats.readers.promptfoo.providers import Provider, base_folders
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.grade import CheckResult, Outcome
from eval_sandbox.model.moves import Abilities, Move, PlayerInfo, Reply, SkillLoad
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import Suite
from eval_sandbox.players.base import Player
from eval_sandbox.promptfoo.calls import Json, table
from eval_sandbox.promptfoo.evidence import FILE_NAME, EvidenceSnapshot, tool_call_of, validated
from eval_sandbox.promptfoo.playing import play
from eval_sandbox.promptfoo.run_folders import METADATA
from eval_sandbox.promptfoo.trials import results_of
from eval_sandbox.sandbox.files import folders
from eval_sandbox.sandbox.sandbox import Sandbox

_NAME = "recorded"


def metadata_in(folder: Path) -> Json:
    path = folder / METADATA
    return {"runDir": str(folder)} | (table(bare(read_document(path))) if path.exists() else {})


def snapshot_at(metadata: Json) -> EvidenceSnapshot:
    if not metadata.get("evidencePath") and not metadata.get("runDir"):
        mend = "Use the agent provider, or give `evidencePath` in your provider's metadata."
        raise InputError("The provider left no evidence.", mend=mend)
    path = Path(metadata.get("evidencePath") or Path(metadata["runDir"], FILE_NAME))
    try:
        return validated(bare(read_document(path)))
    except ValueError as error:
        raise InputError(str(error), path) from None


def grade_run(metadata: Json, variables: Json, folder: Path) -> tuple[Outcome, list[CheckResult]]:
    snapshot = snapshot_at(metadata)
    world = metadata.get("worldPath") or snapshot["run"]["worldPath"]
    if not os.path.isdir(world):
        raise InputError(f"The run's workspace, `{world}`, is not there.", mend="Run it again.")
    if fixture := snapshot["run"]["fixture"] or metadata.get("fixture"):
        variables = variables | {"fixture": fixture}
    prompt = str(variables.get("prompt") or "(not recorded)")
    provider = Provider(_NAME, None, base_folders(None, folder))
    scenario = scenario_of(prompt, variables, [], provider, folder)
    if scenario.fixture and os.path.samefile(scenario.fixture, world):
        message = "The agent worked in the fixture itself, so nothing shows what it changed."
        raise InputError(message, mend="Give it a copy, and name that as `worldPath`.")
    if "toolCalls" in snapshot and any(check.name == "command.ran" for check in scenario.checks):
        # Only in this case, as `commands` may also hold verifiers and the agent's process.
        for event in snapshot.get("commands", ()):
            line = " ".join([event["command"], *event.get("args", ())])
            snapshot["toolCalls"].append({"tool": "Bash", "args": {"command": line}})
    played = play(Suite((scenario,)), players={_NAME: _Recorded(snapshot, Path(world))})
    return played.trial.grade.outcome, results_of(played, scenario)


class _Recorded(Player):
    def __init__(self, snapshot: EvidenceSnapshot, world: Path) -> None:
        self.snapshot, self.world = snapshot, world

    def describe(self) -> PlayerInfo:
        tools, skills = "toolCalls" in self.snapshot, "skillsLoaded" in self.snapshot
        return PlayerInfo(_NAME, Abilities(tools=tools, skills=skills, isolated=False))

    def play(self, move: Move, sandbox: Sandbox) -> Reply:
        for name in os.listdir(sandbox.workspace):
            folders.remove(sandbox.workspace / name)
        folders.copy(self.world, sandbox.workspace)
        reply = Reply(self.snapshot.get("output", ""))
        if (calls := self.snapshot.get("toolCalls")) is not None:
            reply = replace(reply, calls=tuple(map(tool_call_of, calls)))
        if (loads := self.snapshot.get("skillsLoaded")) is not None:
            reply = replace(reply, skills_loaded=msgspec.convert(loads, tuple[SkillLoad, ...]))
        return reply
