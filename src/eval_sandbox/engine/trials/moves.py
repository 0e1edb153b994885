"""Plays one move of one player: counts its cost, redacts and records it, and retries it."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from time import monotonic
from typing import TypeVar

from eval_sandbox.engine.context.control import RunControl, Suspended, TryAgain
from eval_sandbox.engine.context.plan import ATTEMPTS
from eval_sandbox.engine.context.run_context import RunContext
from eval_sandbox.engine.context.sandboxes import SandboxFactory
from eval_sandbox.engine.context.spending import LONGEST_WAIT, RETRY_WAITS, priced
from eval_sandbox.engine.trials import host_moves
from eval_sandbox.engine.trials.journal import Attempt, TrialJournal, attempt_key
from eval_sandbox.grading.brief import retry_brief
from eval_sandbox.grading.replies import BadReply
from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.evidence import Shown, Spend
from eval_sandbox.model.moves import OUTAGES, Ending, Move, Reply, Role
from eval_sandbox.model.record import replace
from eval_sandbox.model.run import Stop, TrialKey
from eval_sandbox.players.builtin import HOST
from eval_sandbox.sandbox.files import folders
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.store.files import write_whole

logger = logging.getLogger(__name__)

T = TypeVar("T")

SHORTEST_ROLE_TIMEOUT = 120
SHORTEST_PROPOSER_TIMEOUT = 600
"""A Proposer writes whole files."""


class NoValidReply(Exception):
    pass


class MoveRunner:
    def __init__(
        self,
        context: RunContext,
        control: RunControl,
        sandboxes: SandboxFactory,
        trial_key: TrialKey,
        folder: Path,
    ) -> None:
        self._context, self._control, self._sandboxes = context, control, sandboxes
        self._secrets, self._folder = sandboxes.secrets, folder
        self.trial_key, self.journal = trial_key, TrialJournal(folder)
        self._scenario = context.run.cases[trial_key.case].scenario
        self.outage: tuple[Ending, str] | None = None
        """How a player proved to be out of reach, and what it said."""
        self._retries: Counter[str] = Counter()

    def move_id(self, key: str) -> str:
        return f"{self._context.plan.place(self.trial_key)}-{key}"

    def host_answer(self, key: str) -> str | None:
        """Return the host's reply to this move, redacted, if this process was given one."""
        text = self._control.answers.get(self.move_id(key))
        return None if text is None else self._secrets.redact(text)

    def doing(self, activity: str) -> None:
        self._context.reporter.doing(self.trial_key, activity)

    def wait_until_allowed(self, role: Role) -> None:
        """Wait out a rate limit. Raises `Suspended` when the run has halted or reached a cap."""
        if self._context.run.regrade_of and role != "judge":
            raise SetupError("the stored conversation ends here, and a regrade adds no turn")
        self._control.throttle.wait()
        self._control.suspend_if_stopped()

    def play(self, name: str, key: str, move: Move, sandbox: Sandbox) -> Reply:
        run, started = self._context.run, monotonic()
        reply = self._context.players[name].play(move, sandbox)
        reply = replace(reply, seconds=round(reply.seconds or monotonic() - started, 3))
        player = run.players[name]
        reply = self._secrets.redact_record(priced(reply, player, run.prices))
        logger.info("move %s by `%s`: %s after %g s", move.id, name, reply.ending, reply.seconds)
        if reply.usage or not (player.abilities.builtin or reply.ending in OUTAGES):
            self.record_spend(Spend(move.role, name, reply.usage))
        for file, data in sandbox.attachments.items():
            stored = self._folder / f"{key.replace('/', '.')}.{file}"
            write_whole(stored, self._secrets.redact_bytes(data))
        sandbox.attachments.clear()
        if reply.ending in OUTAGES:
            self._handle_outage(name, key, reply)
        else:
            self._control.throttle.speed_up()
        return reply

    def record_spend(self, spend: Spend) -> None:
        self.journal.add_spend(spend)
        self._control.spend_limit.pay(spend.usage)

    def _handle_outage(self, name: str, key: str, reply: Reply) -> None:
        detail = f"`{name}`: {reply.detail or reply.ending}"
        if reply.ending == "usage-limit" or (reply.retry_after or 0) > LONGEST_WAIT:
            raise Suspended(Stop("usage-limit", f"A usage limit was reached by {detail}"))
        waits = {"rate-limit": RETRY_WAITS, "unreachable": RETRY_WAITS[:1]}.get(reply.ending, ())
        if self._retries[key] < len(waits):
            seconds = max(waits[self._retries[key]], reply.retry_after or 0)
            self._retries[key] += 1
            self._control.throttle.slow_down(seconds)
            self._context.reporter.notice(
                f"{detail}; slowing down, and trying again in {seconds:g} s"
            )
            raise TryAgain
        self.outage = reply.ending, detail

    def ask(
        self,
        role: Role,
        key: str,
        step: str,
        brief: str,
        read: Callable[[str], T],
        images: Sequence[Shown] = (),
    ) -> T:
        """Ask any role but the Doer until `read` accepts the reply. Raises `NoValidReply`."""
        options = self._context.run.options
        name = {"judge": options.judge, "proposer": options.proposer}.get(role, options.user) or ""
        shortest = SHORTEST_PROPOSER_TIMEOUT if role == "proposer" else SHORTEST_ROLE_TIMEOUT
        timeout = max(self._scenario.timeout, shortest)
        move = Move(self.move_id(key), role, self._secrets.redact(brief), timeout, step=step)
        first_brief, fault = move.text, ""
        for attempt in range(1, ATTEMPTS + 1):
            said = self.journal.attempt(key, attempt)
            if said is None or said.brief != move.text:
                if name == HOST:
                    reply = self._ask_host(key, move, read, images)
                else:
                    reply = self._ask_player(name, attempt_key(key, attempt), move, images)
                said = self.journal.add_attempt(key, attempt, Attempt(name, move.text, reply))
            if said.reply.ending == "completed":
                try:
                    return read(said.reply.text)
                except BadReply as bad:
                    fault = str(bad)
            else:
                fault = f"No reply came: {said.reply.detail or said.reply.ending}"
                if said.reply.ending != "crashed":
                    break
            move = replace(move, text=retry_brief(first_brief, fault))
        raise NoValidReply(f"the {role.title()} `{name}` gave no valid reply. {fault}")

    def has_reply(self, key: str, brief: str) -> bool:
        """Tell whether a reply to this brief is recorded, or has just come from the host."""
        first = self.journal.attempt(key, 1)
        recorded = first is not None and first.brief == self._secrets.redact(brief)
        return recorded or self.host_answer(key) is not None

    def hand_turn_to_host(
        self, key: str, move: Move, sandbox: Sandbox, mock_calls: int, originals: tuple[str, ...]
    ) -> Suspended:
        """Write the brief of a Doer's turn for the host, and return the exception to raise."""
        return host_moves.ask(
            self._context,
            self.journal,
            key,
            move,
            host_moves.doer_brief(move, sandbox, self._sandboxes.env),
            self._scenario.id,
            workspace=str(sandbox.workspace),
            mock_calls=mock_calls,
            originals=originals,
        )

    def _ask_player(self, name: str, key: str, move: Move, images: Sequence[Shown]) -> Reply:
        self.wait_until_allowed(move.role)
        self.doing(
            "the Judge scores" if move.role == "judge" else f"the {move.role.title()} writes"
        )
        sandbox = self._sandboxes.sandbox_at(self._sandboxes.new_root())
        try:
            sandbox.create()
            files = host_moves.write_images(images, sandbox.workspace, self._context.store.blobs)
            return self.play(name, key, replace(move, images=files), sandbox)
        finally:
            folders.remove(sandbox.root)

    def _ask_host(
        self, key: str, move: Move, read: Callable[[str], object], images: Sequence[Shown]
    ) -> Reply:
        text = self.host_answer(key)
        if text is None:
            self.wait_until_allowed(move.role)
            # A regrade may have brought along a reply to another brief.
            self.journal.forget_attempts(key)
            raise host_moves.ask(
                self._context, self.journal, key, move, move.text, self._scenario.id, images=images
            )
        host_moves.accept(move.id, text, read)
        self.record_spend(Spend(move.role, HOST, None))
        return Reply(text)
