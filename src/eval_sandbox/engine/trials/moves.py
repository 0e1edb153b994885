"""One move of one player: paid for, redacted, recorded, and tried again when that may help."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from time import monotonic
from typing import TypeVar

from eval_sandbox.engine.context.plan import ATTEMPTS
from eval_sandbox.engine.context.session import Session, Suspended, TryAgain
from eval_sandbox.engine.context.spending import LONGEST_WAIT, RETRY_WAITS, priced
from eval_sandbox.engine.trials import host_moves
from eval_sandbox.grading.brief import retry_brief
from eval_sandbox.grading.replies import BadReply
from eval_sandbox.model.errors import SetupError
from eval_sandbox.model.evidence import Shown, Spend
from eval_sandbox.model.moves import OUTAGES, Ending, Move, Reply, Role
from eval_sandbox.model.record import Record, replace
from eval_sandbox.model.run import Stop, TrialKey
from eval_sandbox.players.builtin import HOST
from eval_sandbox.sandbox import folders
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.store.files import write_whole
from eval_sandbox.store.journal import Journal

T = TypeVar("T")

SPENT = "spent/"
SHORTEST_ROLE_TIMEOUT = 120


class Said(Record, frozen=True):
    """One attempt of a Judge, User or Adversary."""

    player: str
    brief: str
    reply: Reply


class NoValidReply(Exception):
    pass


class MoveRunner:
    def __init__(self, session: Session, trial_key: TrialKey, folder: Path) -> None:
        self.session, self.trial_key, self.folder = session, trial_key, folder
        self.scenario = session.run.cases[trial_key.case].scenario
        self.journal = Journal(folder)
        self.outage: tuple[Ending, str] | None = None
        """How a player proved to be out of reach, and what it said."""
        self._retries: Counter[str] = Counter()

    def move_id(self, key: str) -> str:
        return f"{self.session.plan.place(self.trial_key)}-{key}"

    def doing(self, activity: str) -> None:
        self.session.reporter.doing(self.trial_key, activity)

    def clear_to_move(self, role: Role) -> None:
        if self.session.run.regrade_of and role != "judge":
            raise SetupError("the stored conversation ends here, and a regrade adds no turn")
        self.session.throttle.wait()
        if stop := self.session.halt or self.session.spend_limit.exhausted():
            raise Suspended(stop)

    def play(self, name: str, key: str, move: Move, sandbox: Sandbox) -> Reply:
        session, started = self.session, monotonic()
        reply = session.players[name].play(move, sandbox)
        reply = replace(reply, seconds=round(reply.seconds or monotonic() - started, 3))
        player = session.run.players[name]
        reply = session.secrets.redact_record(priced(reply, player, session.run.prices))
        if reply.usage or not (player.abilities.builtin or reply.ending in OUTAGES):
            self.record_spend(Spend(move.role, name, reply.usage))
        for file, data in sandbox.attachments.items():
            stored = self.folder / f"{key.replace('/', '.')}.{file}"
            write_whole(stored, session.secrets.redact_bytes(data))
        sandbox.attachments.clear()
        if reply.ending in OUTAGES:
            self._meet_outage(name, key, reply)
        else:
            session.throttle.speed_up()
        return reply

    def record_spend(self, spend: Spend) -> None:
        self.journal.add(f"{SPENT}{sum(1 for _ in self.journal.all(SPENT, Spend))}", spend)
        self.session.spend_limit.pay(spend.usage)

    def _meet_outage(self, name: str, key: str, reply: Reply) -> None:
        detail = f"`{name}`: {reply.detail or reply.ending}"
        if reply.ending == "usage-limit" or (reply.retry_after or 0) > LONGEST_WAIT:
            raise Suspended(Stop("usage-limit", f"A usage limit was reached by {detail}"))
        waits = {"rate-limit": RETRY_WAITS, "unreachable": RETRY_WAITS[:1]}.get(reply.ending, ())
        if self._retries[key] < len(waits):
            seconds = max(waits[self._retries[key]], reply.retry_after or 0)
            self._retries[key] += 1
            self.session.throttle.slow_down(seconds)
            self.session.reporter.notice(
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
        """The valid reply of a Judge, User or Adversary. Raises `NoValidReply`."""
        options = self.session.run.options
        name = (options.judge if role == "judge" else options.user) or ""
        timeout = max(self.scenario.timeout, SHORTEST_ROLE_TIMEOUT)
        move = Move(self.move_id(key), role, self.session.secrets.redact(brief), timeout, step=step)
        first_brief, fault = move.text, ""
        for attempt in range(1, ATTEMPTS + 1):
            said = self.journal.get(f"{key}/{attempt}", Said)
            if said is None or said.brief != move.text:
                if name == HOST:
                    reply = self._ask_host(key, move, read, images)
                else:
                    reply = self._ask_player(name, f"{key}/{attempt}", move, images)
                said = self.journal.add(f"{key}/{attempt}", Said(name, move.text, reply))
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

    def _ask_player(self, name: str, key: str, move: Move, images: Sequence[Shown]) -> Reply:
        self.clear_to_move(move.role)
        self.doing(
            "the Judge scores" if move.role == "judge" else f"the {move.role.title()} writes"
        )
        sandbox = self.session.sandbox_at(self.session.new_root())
        try:
            sandbox.create()
            files = host_moves.write_images(images, sandbox.workspace, self.session.store.blobs)
            return self.play(name, key, replace(move, images=files), sandbox)
        finally:
            folders.remove(sandbox.root)

    def _ask_host(
        self, key: str, move: Move, read: Callable[[str], object], images: Sequence[Shown]
    ) -> Reply:
        if move.id not in self.session.answers:
            self.clear_to_move(move.role)
            # A regrade may have brought along a reply to another brief.
            self.journal.keep_only(lambda kept: not kept.startswith(f"{key}/"))
            raise host_moves.ask(
                self.session, self.journal, key, move, self.scenario.id, images=images
            )
        text = self.session.secrets.redact(self.session.answers[move.id])
        host_moves.accept(move.id, text, read)
        self.record_spend(Spend(move.role, HOST, None))
        return Reply(text)
