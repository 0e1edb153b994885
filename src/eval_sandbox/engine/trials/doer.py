"""Plays one turn of the Doer. Its skills are installed for the turn, and removed after it."""

from collections.abc import Sequence

from eval_sandbox.checks.scenarios import should_trigger
from eval_sandbox.checks.skills import wanted_skills
from eval_sandbox.engine.context.control import TryAgain
from eval_sandbox.engine.context.run_context import RunContext
from eval_sandbox.engine.trials import host_moves
from eval_sandbox.engine.trials.environment import TrialEnvironment
from eval_sandbox.engine.trials.journal import PlayedTurn, turn_key
from eval_sandbox.engine.trials.moves import MoveRunner
from eval_sandbox.grading.replies import read_doer_reply
from eval_sandbox.model.evidence import RefusedConnection, Spend, Turn
from eval_sandbox.model.moves import Exchange, InstalledSkill, Move, Reply
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import PreparedScenario
from eval_sandbox.model.scenario import Scenario, Step
from eval_sandbox.model.text import listing
from eval_sandbox.players.builtin import HOST, REFERENCE
from eval_sandbox.sandbox.workspace import Checkpoint


def installed_skills(case: PreparedScenario, arm: str) -> dict[str, str]:
    """Map the names of the skills that this arm installs to their digests."""
    skill, digest = case.scenario.subject, case.arms[arm]
    others = {n: d for n, d in case.other_skills.items() if skill is None or n != skill.name}
    return ({skill.name: digest} if skill and digest else {}) | others


class Doer:
    def __init__(
        self, context: RunContext, move_runner: MoveRunner, environment: TrialEnvironment
    ) -> None:
        self.move_runner, self.environment = move_runner, environment
        self._players, self.journal = context.players, move_runner.journal
        self.name, self.scenario = move_runner.trial_key.agent, environment.case.scenario
        self.skills = installed_skills(environment.case, move_runner.trial_key.arm)

    def take_turn(
        self, step: Step, message: str, turns: list[Turn], files: Checkpoint
    ) -> PlayedTurn:
        """`files` is the workspace as the last turn, or the set-up, left it."""
        key = turn_key(len(turns) + 1)
        if (answer := self.move_runner.host_answer(key)) is not None:
            reply, calls_before = self._accept_host_answer(answer, key, step, message, turns)
        else:
            self._get_ready(turns, files)
            calls_before = len(self.environment.mock_calls())
            reply = self._move(key, self._request(key, step, message, turns), calls_before)
        workspace, player = self.environment.workspace, self._players[self.name]
        places = player.skill_folders(self.environment.sandbox)
        workspace.remove_skills(places, list(self.skills), workspace.tree_at(files))
        workspace.touched()
        calls = tuple(
            map(
                self.environment.sandbox.secrets.redact_record,
                self.environment.mock_calls()[calls_before:],
            )
        )
        improvised = step.prompt is None or any(turn.step == step.id for turn in turns)
        refused = self.environment.sandbox.take_refused()
        refused = tuple(map(self.environment.sandbox.secrets.redact_record, refused))
        reply = _naming_refusals(reply, refused)
        turn = Turn(step.id, step.speaker, message, improvised, reply, calls, refused)
        return PlayedTurn(turn, workspace.checkpoint(), player.placeholders())

    def _get_ready(self, turns: list[Turn], files: Checkpoint) -> None:
        self.move_runner.wait_until_allowed("doer")
        self.move_runner.doing(
            f"the Doer works (turn {len(turns) + 1})" if turns else "the Doer works"
        )
        lost = self.environment.enter(files)
        needs_home = self.scenario.setup or (turns and turns[-1].reply.session)
        if (
            (self.environment.rebuilt and (lost or needs_home))
            or self.environment.servers_restarted
            or self.environment.leftovers_lost
        ):
            # The trial would not go on as it would have undisturbed, so it starts over.
            self.environment.remove()
            self.journal.forget_all_but_spends()
            raise TryAgain
        if self.name != HOST:
            if turns:
                self.environment.save_home(len(turns) + 1)
            self.journal.began.add(True, len(turns) + 1)
        places = self._players[self.name].skill_folders(self.environment.sandbox)
        trees = {name: self.environment.blobs.tree(d) for name, d in self.skills.items()}
        self.environment.workspace.install_skills(places, trees)

    def _request(self, key: str, step: Step, message: str, turns: list[Turn]) -> Move:
        scenario = self.scenario
        places = self._players[self.name].skill_folders(self.environment.sandbox)
        invoked = scenario.invoke and not turns and scenario.skill_name in self.skills
        return Move(
            self.move_runner.move_id(key),
            "doer",
            message,
            scenario.timeout,
            step=step.id,
            history=tuple(Exchange(turn.message, turn.reply.text) for turn in turns),
            session=turns[-1].reply.session if turns else {},
            last=len(turns) + 1 >= sum(each.max_turns for each in scenario.steps),
            skills=tuple(
                InstalledSkill(name, tuple(str(place / name) for place in places))
                for name in self.skills
            ),
            invoke=scenario.skill_name if invoked else None,
            stop_on_load=_deciding_skill(scenario),
            trigger_test=should_trigger(scenario) is not None,
            tools=scenario.tools,
            mcp_servers=self.environment.mcp_servers,
            solution=scenario.solution if self.name == REFERENCE else (),
        )

    def _move(self, key: str, move: Move, mock_calls: int) -> Reply:
        if self.name != HOST:
            return self.move_runner.play(self.name, key, move, self.environment.sandbox)
        sandbox, originals = self.environment.sandbox, self.environment.remember_originals()
        raise self.move_runner.hand_turn_to_host(key, move, sandbox, mock_calls, originals)

    def _accept_host_answer(
        self, answer: str, key: str, step: Step, message: str, turns: list[Turn]
    ) -> tuple[Reply, int]:
        from eval_sandbox.players.runner import commands_run

        reply = host_moves.accept(self.move_runner.move_id(key), answer, read_doer_reply)
        asked = self.journal.host_requests.get(key)
        assert asked is not None
        self.environment.recall_originals(asked.originals)
        self.environment.reopen(host_was_doer=True)
        self.move_runner.record_spend(Spend("doer", HOST, None))
        move = self._request(key, step, message, turns)
        seen = replace(reply, some_calls=commands_run(move, self.environment.sandbox))
        return self.environment.sandbox.secrets.redact_record(seen), asked.mock_calls


def _naming_refusals(reply: Reply, refused: Sequence[RefusedConnection]) -> Reply:
    """Add the refused addresses to a turn that broke off, since its model may be among them."""
    if not refused or not reply.detail:
        return reply
    names = listing(list(dict.fromkeys(f"{each.host}:{each.port}" for each in refused)), 5)
    hint = f"The closed network refused {names}; list what the Doer needs under `network`."
    return replace(reply, detail=f"{reply.detail.rstrip('.')}. {hint}")


def _deciding_skill(scenario: Scenario) -> str | None:
    """Name the skill whose load decides a trigger test, so that the Doer can be stopped there."""
    expected = should_trigger(scenario)
    if expected is None or scenario.budget:
        return None
    named = {
        skill
        for check in scenario.all_checks()
        for skills in wanted_skills(check, scenario)
        for skill in skills
    }
    return scenario.skill_name if not expected or named == {scenario.skill_name} else None
