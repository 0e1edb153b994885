"""The players of a replay: the real host before the stub model, and recorded speakers."""

import json
import threading
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from eval_sandbox.analysis.replay.records import RecordedAnswer, RecordedTurn, Replayable
from eval_sandbox.analysis.replay.varying import Places, Varying, map_strings, with_values
from eval_sandbox.model.moves import OUTAGES, Abilities, Move, PlayerInfo, Reply
from eval_sandbox.model.record import replace
from eval_sandbox.model.scenario import PlayerSpec
from eval_sandbox.players.base import Player
from eval_sandbox.players.hosts import load_host
from eval_sandbox.players.hosts.player import CliPlayer
from eval_sandbox.players.hosts.shown import transcript
from eval_sandbox.players.hosts.shown.wire import Wire
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.stub_model.messages import Act, Call, Request, Say
from eval_sandbox.stub_model.server import StubModel

_SECONDS_FOR_EARLIER_ANSWERS = 20
_NO_ANSWER = "The recording ends here."


class Playback:
    """The stub model's part in one replay. It serves a turn's answers in their recorded order."""

    def __init__(self, replayable: Replayable, wire: Wire) -> None:
        self._scenario, self.recording, self._wire = replayable.scenario, replayable.recording, wire
        self._varying = Varying([self.recording.day, datetime.now(UTC).date().isoformat()])
        self._places = Places("", self._scenario, "")
        self._values: dict[str, str] = {}
        self._agents: dict[str | None, str | None] = {None: None}
        self._waiting: list[RecordedAnswer] = []
        self._changed = threading.Condition()
        self.turns_begun = 0
        self.ran_out = False
        """The host asked for an answer that was not recorded."""
        self.left_over = False
        """The host ended a turn without asking for all its answers."""
        self.not_offered: set[str] = set()
        """Tools that were called, and that the host did not list. It may list some on demand."""

    def begin_turn(self, number: int, sandbox: Sandbox) -> None:
        self._places = Places(str(sandbox.root), self._scenario, str(Path.cwd()))
        self.turns_begun = number
        self._waiting = [
            a for turn in self.recording.turns[number - 1 : number] for a in turn.answers
        ]

    def end_turn(self) -> None:
        with self._changed:
            self.left_over |= bool(self._waiting) and not self._is_stopped()
            self._waiting = []
            self._changed.notify_all()

    def next_turn(self) -> RecordedTurn | None:
        return next(iter(self.recording.turns[self.turns_begun :]), None)

    def as_today(self, text: str) -> str:
        """Put this trial's paths and ids into a recorded text."""
        return self._places.restore(with_values(text, self._values))

    def respond(self, request: Request) -> list[Act]:
        with self._changed:
            agent = self._agent_of(request)
            # Where agents work side by side, which of them ends first shapes the conversation.
            self._changed.wait_for(lambda: self._may_go(agent), _SECONDS_FOR_EARLIER_ANSWERS)
            answer = next((each for each in self._waiting if each.agent == agent), None)
            if answer is None:
                self.ran_out |= not self._is_stopped()
                return [Say(_NO_ANSWER)]
            self._waiting.remove(answer)
            self._changed.notify_all()
            self._learn_values(answer, request)
            called = {act.call for act in answer.acts if act.call}
            self.not_offered |= called.difference(request.tools)
            return [self._act(act) for act in answer.acts]

    def _is_stopped(self) -> bool:
        return any(turn.stopped for turn in self.recording.turns[: self.turns_begun])

    def _may_go(self, agent: str | None) -> bool:
        agents = [answer.agent for answer in self._waiting]
        return agent not in agents[1:] or agents[0] == agent

    def _agent_of(self, request: Request) -> str | None:
        """Name the recorded agent that asks. One with a new task gets the next unused one."""
        task = self._wire.task_of(request)
        name = None if task is None else self._varying.summary(self._places.hide(task))
        if name not in self._agents:
            free = [a.agent for a in self._waiting if a.agent not in self._agents.values()]
            self._agents[name] = name if name in free or not free else free[0]
        return self._agents[name]

    def _learn_values(self, answer: RecordedAnswer, request: Request) -> None:
        if not answer.reuses:
            return
        texts = (self._wire.unwrapped(text) for text in (*request.prompts, *request.results))
        found = [pair for text in texts for pair in self._varying.values(self._places.hide(text))]
        for reused in answer.reuses:
            values = [value for before, value in reversed(found) if before == reused.after]
            if reused.skip in range(len(values)):
                self._values[reused.value] = values[reused.skip]

    def _act(self, act: transcript.Act) -> Act:
        if act.call is None:
            return Say(self.as_today(act.say or ""))
        args = map_strings(act.args, self.as_today)
        if isinstance(args, dict):  # an id may be a number, as Codex's `session_id` is
            args = {key: self._number(value) for key, value in args.items()}
        return Call(act.call, args, act.namespace)

    def _number(self, value: object) -> object:
        today = self._values.get(str(value), "") if type(value) is int else ""
        return int(today) if today.isdecimal() else value


class ReplayDoer(CliPlayer):
    """The real host of one recording. It gets none of the user's keys or logins."""

    def __init__(self, replayable: Replayable) -> None:
        recording = replayable.recording
        name = recording.agent.partition(":")[0]
        command = (name, "--model", recording.model) if recording.model else (name,)
        super().__init__(
            recording.agent, load_host(name), PlayerSpec(command, name), users_args=False
        )
        self.playback = Playback(replayable, self.host.wire)

    def describe(self) -> PlayerInfo:
        return replace(super().describe(), notes=())  # they are about logins and bills

    def play(self, move: Move, sandbox: Sandbox) -> Reply:
        self.playback.begin_turn(len(move.history) + 1, sandbox)
        _keep_loopback_from_proxies(sandbox)
        with StubModel(self.playback.respond) as stub:
            self.host.use_endpoint(stub.url)
            try:
                reply = super().play(move, sandbox)
            finally:
                self.playback.end_turn()
        # An outage would have the engine wait, and stop the other replays.
        return replace(reply, ending="crashed") if reply.ending in OUTAGES else reply


class RecordedSpeaker(Player):
    """The User and the Adversary of all replays in a run, and a Judge who never answers."""

    def __init__(self, playbacks: Sequence[Playback], sees_images: bool) -> None:
        """`playbacks` are in the order of the run's plan."""
        self._playbacks, self._sees_images = playbacks, sees_images

    def describe(self) -> PlayerInfo:
        return PlayerInfo("the recording", Abilities(images=self._sees_images))

    def play(self, move: Move, sandbox: Sandbox) -> Reply:
        if move.role == "judge":
            return Reply(ending="timeout", detail="a replay asks no Judge")
        place = int(move.id.partition("-")[0])
        playback = self._playbacks[place - 1]
        turn = playback.next_turn()
        if turn and turn.improvised and turn.step == move.step:
            return Reply(json.dumps({"message": playback.as_today(turn.message)}))
        return Reply(json.dumps({"done": True}))


def _keep_loopback_from_proxies(sandbox: Sandbox) -> None:
    if any(name.upper() in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY") for name in sandbox.env):
        exempt = sandbox.env.get("no_proxy") or sandbox.env.get("NO_PROXY", "")
        hosts = dict.fromkeys(filter(None, [*exempt.split(","), "127.0.0.1"]))
        sandbox.env["NO_PROXY"] = sandbox.env["no_proxy"] = ",".join(hosts)
