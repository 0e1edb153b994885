"""A trial's evidence in the shape of agent-skill-evals."""

from collections.abc import Iterator, Sequence

from eval_sandbox.model.evidence import Observation
from eval_sandbox.model.hosts import CLAUDE
from eval_sandbox.model.moves import Reply, ToolCall, Usage
from eval_sandbox.model.record import plain
from eval_sandbox.model.scenario import WHOLE_TRIAL, PlayerSpec
from eval_sandbox.promptfoo.calls import Json
from eval_sandbox.promptfoo.evidence import EvidenceCollector, EvidenceSnapshot
from eval_sandbox.promptfoo.playing import PlayedTest

_NO_EXIT_CODE = -1


def snapshot_of(
    played: PlayedTest, spec: PlayerSpec | None, metadata: Json, started: float
) -> EvidenceSnapshot:
    """Convert a trial's evidence, without tool calls or skill loads that could not be seen."""
    trial, evidence, when = played.trial, played.evidence, {"startedAt": round(started * 1000)}
    reply = evidence.turns[-1].reply if evidence.turns else Reply()
    collector, whole = EvidenceCollector(), evidence.step(WHOLE_TRIAL)
    run = {key: metadata[key] for key in ("runDir", "worldPath", "durationMs")}
    collector.set_run(run | {"fixture": metadata["fixture"] or ""})
    collector.set_output(trial.output)
    collector.set_usage(tokens_of(trial.usage))
    agent = _agent_commands(spec.command if spec else [trial.trial_key.agent], reply)
    for command in (
        *_verifiers(evidence.preconditions),
        *(agent if evidence.turns else ()),
        *_verifiers(whole.observations if whole else ()),
    ):
        collector.add_command(command | when)
    for change in trial.changes:
        collector.add_file_write(plain(change))
    for load in reply.skills_loaded or ():
        collector.add_skill_load(plain(load) | when)
    loads = collector.to_snapshot()["skillsLoaded"]
    for call in reply.calls or ():
        collector.add_tool_call(plain(call) | when | {"tool": _name(call)})
    snapshot = collector.to_snapshot()
    snapshot["skillsLoaded"] = loads  # a call that was refused is no load
    if reply.calls is None:
        del snapshot["toolCalls"]
    if reply.skills_loaded is None:
        del snapshot["skillsLoaded"]
    return snapshot


def tokens_of(usage: Usage | None) -> Json:
    if usage is None:
        return {}
    counts = {"inputTokens": usage.input, "outputTokens": usage.output, "totalTokens": usage.total}
    return counts if usage.cached is None else counts | {"cacheReadTokens": usage.cached}


def _name(call: ToolCall) -> str:
    """Return the tool's portable name. Claude's own names are portable already."""
    if "file_change" in call.portable:  # assertions know every patch of Codex's as an `Edit`
        return "Edit"
    is_renamed = call.portable and not call.server and call.provider != CLAUDE.dialect
    return call.portable[0] if is_renamed else call.tool


def _verifiers(observations: Sequence[Observation]) -> Iterator[Json]:
    for ran in (seen.execution for seen in observations if seen.execution):
        yield {
            "command": ran.command[0],
            "args": list(ran.command[1:]),
            "exitCode": _NO_EXIT_CODE if ran.exit_code is None else ran.exit_code,
            "stdout": ran.stdout,
            "stderr": ran.stderr,
            "durationMs": round(ran.seconds * 1000),
        }


def _agent_commands(command: Sequence[str], reply: Reply) -> Iterator[Json]:
    for call in reply.calls or ():
        if call.command is not None:
            code = int(call.failed) if call.exit_code is None else call.exit_code
            yield {"command": call.command, "exitCode": code, "stdout": call.result}
    yield {
        "command": command[0],
        "args": list(command[1:]),
        "exitCode": 0 if reply.ending == "completed" else _NO_EXIT_CODE,
        "durationMs": round(reply.seconds * 1000),
    }
