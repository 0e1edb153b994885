"""Plays one turn of the Doer. The subject is installed for the turn, and removed after it."""

from collections.abc import Sequence

from eval_sandbox.checks.scenarios import should_trigger
from eval_sandbox.checks.skills import wanted_skills
from eval_sandbox.engine.context.control import TryAgain
from eval_sandbox.engine.context.run_context import RunContext
from eval_sandbox.engine.trials import host_moves
from eval_sandbox.engine.trials.contents import contents_of, needed_skills
from eval_sandbox.engine.trials.environment import TrialEnvironment
from eval_sandbox.engine.trials.file_log import FileLogger
from eval_sandbox.engine.trials.journal import PlayedTurn, turn_key
from eval_sandbox.engine.trials.moves import MoveRunner
from eval_sandbox.grading.replies import read_doer_reply
from eval_sandbox.model.evidence import RefusedConnection, Spend, Turn
from eval_sandbox.model.moves import Exchange, McpServer, Move, Reply
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import WITH
from eval_sandbox.model.scenario import Scenario, Step
from eval_sandbox.model.text import listing
from eval_sandbox.players.builtin import HOST, REFERENCE
from eval_sandbox.players.layout import Layout, lay_out
from eval_sandbox.sandbox.files.disk import require_room
from eval_sandbox.sandbox.installation import Installation
from eval_sandbox.sandbox.workspace import Checkpoint


class Doer:
    def __init__(
        self, context: RunContext, move_runner: MoveRunner, environment: TrialEnvironment
    ) -> None:
        self.move_runner, self.environment = move_runner, environment
        self._players, self.journal = context.players, move_runner.journal
        self.name, self.scenario = move_runner.trial_key.agent, environment.case.scenario
        self._abilities = context.run.players[self.name].abilities
        self._layout = Layout()
        self._arm = move_runner.trial_key.arm
        self.skills = needed_skills(environment.case, self._arm)
        self.lacks_subject = bool(self.scenario.subject) and not environment.case.arms[self._arm]

    def take_turn(
        self, step: Step, message: str, turns: list[Turn], files: Checkpoint
    ) -> PlayedTurn:
        """Play a turn, from the workspace `files` that the last turn or the set-up left."""
        key = turn_key(len(turns) + 1)
        workspace, player = self.environment.workspace, self._players[self.name]
        sandbox, before = self.environment.sandbox, workspace.tree_at(files)
        logger = FileLogger(self.scenario, sandbox, before, player.placeholders())
        if (answer := self.move_runner.host_answer(key)) is not None:
            reply, calls_before = self._accept_host_answer(answer, key, step, message, turns, files)
        else:
            self._get_ready(turns, files)
            calls_before = len(self.environment.mock_calls())
            logger.start(self._abilities)
            reply = self._move(key, self._request(key, step, message, turns), calls_before)
            logger.stop()
        results = (call.result for call in reply.calls or reply.some_calls)
        require_room(sandbox.root, (reply.text, reply.detail, *results))
        workspace.reclaim()
        installation = self._installation(files)
        subject_changed = installation.changes(self._layout.watched)
        installation.remove()
        workspace.touched()
        if answer is not None:
            from eval_sandbox.players.runner import files_written

            logger.take_listed(list(files_written(sandbox)), workspace.tree)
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
        turn = replace(turn, files=logger.log(turn, workspace.tree))
        return PlayedTurn(turn, workspace.checkpoint(), player.placeholders(), subject_changed)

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
        self._plan_layout(files)
        self._installation(files).install(self._layout.watched)

    def _plan_layout(self, files: Checkpoint) -> None:
        environment = self.environment
        contents = contents_of(environment.case, self._arm, environment.blobs)
        player, workspace = self._players[self.name], environment.workspace
        tree = workspace.tree_at(files)
        self._layout = lay_out(contents, player, environment.sandbox, tree, workspace.read)

    def _installation(self, files: Checkpoint) -> Installation:
        workspace, sandbox = self.environment.workspace, self.environment.sandbox
        return self._layout.installation(sandbox, workspace.tree_at(files), workspace.read)

    def _mcp_servers(self) -> tuple[McpServer, ...]:
        """Return the MCP mocks. One that stands in for a plugin's server goes with the plugin."""
        packages = self.environment.case.packages
        gone = packages[WITH].servers if WITH in packages and self._arm not in packages else ()
        return tuple(server for server in self.environment.mcp_servers if server.name not in gone)

    def _request(self, key: str, step: Step, message: str, turns: list[Turn]) -> Move:
        scenario = self.scenario
        installed = {skill.name for skill in self._layout.skills}
        tested = scenario.tested_skills if scenario.subject else ()
        invoked = scenario.invoke and not turns and installed.intersection(tested)
        return Move(
            self.move_runner.move_id(key),
            "doer",
            message,
            scenario.timeout,
            step=step.id,
            history=tuple(Exchange(turn.message, turn.reply.text) for turn in turns),
            session=turns[-1].reply.session if turns else {},
            last=len(turns) + 1 >= sum(each.max_turns for each in scenario.steps),
            skills=tuple(self._layout.skills),
            plugin=self._layout.plugin,
            instructions=self._layout.instructions,
            withheld_skills=tuple(name for name in tested if name not in installed),
            invoke=tested[0] if invoked else None,
            stop_on_load=_deciding_skill(scenario),
            trigger_test=should_trigger(scenario) is not None,
            tools=scenario.tools,
            mcp_servers=self._mcp_servers(),
            solution=scenario.solution if self.name == REFERENCE else (),
        )

    def _move(self, key: str, move: Move, mock_calls: int) -> Reply:
        if self.name != HOST:
            return self.move_runner.play(self.name, key, move, self.environment.sandbox)
        sandbox, originals = self.environment.sandbox, self.environment.remember_originals()
        raise self.move_runner.hand_turn_to_host(key, move, sandbox, mock_calls, originals)

    def _accept_host_answer(
        self, answer: str, key: str, step: Step, message: str, turns: list[Turn], files: Checkpoint
    ) -> tuple[Reply, int]:
        from eval_sandbox.players.runner import with_commands

        reply = host_moves.accept(self.move_runner.move_id(key), answer, read_doer_reply)
        asked = self.journal.host_requests.get(key)
        assert asked is not None
        self.environment.recall_originals(asked.originals)
        self.environment.reopen(host_was_doer=True)
        self.move_runner.record_spend(Spend("doer", HOST, None))
        self._plan_layout(files)
        move = self._request(key, step, message, turns)
        seen = with_commands(reply, move, self.environment.sandbox)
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
    return scenario.installed_name if not expected or named == {scenario.installed_name} else None
