"""Makes a recording of a stored trial. A replay's own trial is read the same way, to compare."""

import posixpath
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from eval_sandbox.analysis.replay.records import (
    RecordedAnswer,
    RecordedScore,
    RecordedTurn,
    Recording,
    Reused,
)
from eval_sandbox.analysis.replay.varying import Places, Varying, bare, map_strings, short_digest
from eval_sandbox.engine.trials.journal import turn_key
from eval_sandbox.grading.exhibits import StepToJudge, exhibits_of
from eval_sandbox.grading.score import view_of
from eval_sandbox.model.evidence import Shown, StepEvidence, Turn
from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.record import digest_of, dumps, loads, plain, replace
from eval_sandbox.model.run import WITH, Run, Trial
from eval_sandbox.model.scenario import Step
from eval_sandbox.model.text import decode
from eval_sandbox.model.tree import Tree, content
from eval_sandbox.players.hosts import load_host
from eval_sandbox.players.hosts.shown.transcript import TRANSCRIPT, Act, Answer, Transcript
from eval_sandbox.sandbox.secrets import redact_known
from eval_sandbox.store.runs import RunStore
from eval_sandbox.stub_model.messages import strings_in

_SHORTEST_REUSED = 4
_LARGEST_AUTHORED = 1 << 20


class NoTranscript(Exception):
    """The host left no record of its model's answers in some turn."""


class StoredTrial:
    def __init__(
        self, store: RunStore, run: Run, trial: Trial, agent: str, other_day: str | None = None
    ) -> None:
        """`other_day` is that of the recording which the trial replayed. Raises `NoTranscript`."""
        self._blobs, self._agent, self._day = store.blobs, agent, run.created[:10]
        self._case = case = run.cases[trial.trial_key.case]
        self.scenario, self.evidence = case.scenario, store.evidence(run.id, trial.id)
        self._host = load_host(agent.partition(":")[0])
        folder, numbers = store.trial_folder(run.id, trial.id), range(len(self.evidence.turns))
        try:
            files = (folder / f"{turn_key(number + 1)}.{TRANSCRIPT}" for number in numbers)
            stored = [loads(file.read_bytes(), Transcript) for file in files]
        except (OSError, ValueError) as error:
            raise NoTranscript from error
        if not stored:
            raise NoTranscript
        self._transcripts = list(map(_with_last_words, stored, self.evidence.turns))
        self._places = Places(self._transcripts[0].root, self.scenario, run.directory)
        days = [self._day, other_day or self._day]
        typed = dumps([answer.acts for each in self._transcripts for answer in each.answers])
        self._varying = Varying(days, set(self._authored_lines(typed)), git="git " in typed)
        self._blind = Varying(days)
        """Finds what the stub model finds in a request, where no file is at hand."""

    def recording(self) -> Recording:
        players, models = self.evidence.tested.players, self.evidence.turns[0].reply.model or ""
        return Recording(
            skill=self.scenario.skill_name,
            scenario=self.scenario.id,
            agent=self._agent,
            version=players["doer"].version,
            # A skill that forks may add a second model.
            model=players["doer"].model if " + " in models or not models else models,
            day=self._day,
            listed=tuple(sorted(self._transcripts[0].descriptions)),
            given=dict(self._given()),
            turns=tuple(self._turns()),
            scores=tuple(self._scores()),
            judge_saw_images="judge" in players and players["judge"].abilities.images,
        )

    def criterion_digests(self, step: Step, seen: StepEvidence) -> list[str]:
        """Return for each criterion a digest of it and of all that the Judge could quote.

        Tools' output is left out, since it is compared as the model got it. A host's event
        stream is the less exact record of it.
        """
        turns = tuple(map(_without_output, self.evidence.turns))
        view = view_of(self.scenario, replace(self.evidence, turns=turns), replace(seen, shown=()))
        exhibits = exhibits_of([StepToJudge(view, step.criteria, {})])
        # Timing decides the order of calls that ran side by side, and whether a mock's label
        # can place its call among them. So the list is sorted, and that label is left out.
        quotable = sorted(
            ("" if each.source == "mock" else each.label, self._steady(each.text))
            for each in exhibits
            if each.source
        )
        files = [(file.path, self._content(file)) for file in seen.shown]
        return [digest_of([each, quotable, files])[:12] for each in step.criteria]

    def _clean(self, text: str) -> str:
        return self._places.hide(redact_known(text))

    def _steady(self, text: str) -> str:
        return self._varying.steady(self._clean(text))

    def _content(self, file: Shown) -> object:
        text = file.digest if file.is_text else file.text
        words = self._steady(decode(self._blobs.read(text))) if text else None
        return (
            words
            if words is not None and not file.pictures
            else [words, file.pictures or file.digest]
        )

    def _scores(self) -> Iterator[RecordedScore]:
        for step in self.scenario.graded_steps:
            if (seen := self.evidence.step(step.id)) and seen.scores:
                digests = self.criterion_digests(step, seen)
                for criterion, scored, each in zip(
                    step.criteria, seen.scores, digests, strict=True
                ):
                    yield RecordedScore(step.id, self._clean(criterion.text), scored.score, each)

    def _turns(self) -> Iterator[RecordedTurn]:
        every = [answer for each in self._transcripts for answer in each.answers]
        typed = ["\n".join(map(self._clean, strings_in(plain([*each.acts])))) for each in every]
        later = ("\n".join(typed[number:]) for number in range(len(typed)))
        for turn, transcript in zip(self.evidence.turns, self._transcripts, strict=True):
            loaded = {load.skill for load in turn.reply.skills_loaded or ()}
            yield RecordedTurn(
                step=turn.step,
                message=self._clean(turn.message),
                improvised=turn.improvised,
                loaded=tuple(sorted(loaded)),
                stopped=turn.reply.ending == "stopped",
                usage=turn.reply.usage if self.scenario.budget else None,
                answers=tuple(self._answer(each, next(later)) for each in transcript.answers),
            )

    def _answer(self, answer: Answer, typed_later: str) -> RecordedAnswer:
        shown = [self._clean(self._host.wire.unwrapped(text)) for text in answer.shown]
        acts = (
            replace(
                act, say=act.say and self._clean(act.say), args=map_strings(act.args, self._clean)
            )
            for act in answer.acts
        )
        return RecordedAnswer(
            agent=None if answer.task is None else self._blind.summary(self._clean(answer.task)),
            shown=tuple(map(self._varying.summary, shown)),
            reuses=tuple(self._reused(shown, typed_later)),
            acts=tuple(acts),
        )

    def _reused(self, shown: Sequence[str], typed_later: str) -> Iterator[Reused]:
        met, taken = Counter[str](), set[str]()
        for before, value in reversed(
            [pair for text in shown for pair in self._blind.values(text)]
        ):
            if len(value) >= _SHORTEST_REUSED and value not in taken and value in typed_later:
                taken.add(value)
                yield Reused(value, before, met[before])
            met[before] += 1

    def _given(self) -> Iterator[tuple[str, str]]:
        """Yield a digest of each thing that shapes the model's answers and is in no answer."""
        for name, text in self._given_texts():
            if text:
                yield name, short_digest(self._clean(text))

    def _given_texts(self) -> Iterator[tuple[str, str]]:
        scenario, case, first = self.scenario, self._case, self._transcripts[0]
        for name, description in sorted(first.descriptions.items()):
            yield f"the description of `{name}`", f"{name}: {description}"
        for step in scenario.steps:
            part = (step.goal, step.persona, step.facts, step.speaker, step.max_turns, step.until)
            wishes = [*part[:-1], step.until and (step.until.name, step.until.args)]
            yield f"the speaker's part in `{step.id}`", dumps(wishes) * bool(step.improvised_turns)
        yield "the scenario's `tools`", " ".join(sorted(scenario.tools))
        yield "the scenario's `invoke`", "true" * scenario.invoke
        for mock in scenario.mocks:
            if mock.kind == "mcp":
                yield f"the tools of the mock `{mock.name}`", dumps(mock.settings.get("tools"))
        if scenario.subject and scenario.subject.kind == "instructions":
            yield "the instructions under test", case.arms[WITH] or ""
        for path, entry in self._blobs.tree(case.fixture).items():
            if _is_instructions(path, self._host.info.name):
                yield f"the fixture's {path}", content(entry) or ""
        if package := case.packages.get(WITH):
            tree = self._blobs.tree(package.files)
            for path in package.parts:
                yield f"the plugin's {path}", (content(tree[path]) or "") * path.endswith(".md")

    def _authored_lines(self, typed: str) -> Iterator[str]:
        """Yield the lines of the user's files that the model may have read, and canned replies."""
        case, package = self._case, self._case.packages.get(WITH)
        trees = (case.arms[WITH], package.files if package else None, *case.other_skills.values())
        for digest in filter(None, trees):
            yield from self._lines_in(self._blobs.tree(digest), typed, (".md",))
        yield from self._lines_in(self._blobs.tree(case.fixture), typed, ())
        canned = {mock.name for mock in self.scenario.mocks if "command" not in mock.settings}
        for call in (call for turn in self.evidence.turns for call in turn.mock_calls):
            yield from map(bare, (call.reply or "").splitlines() if call.mock in canned else ())

    def _lines_in(self, tree: Tree, typed: str, always: Collection[str]) -> Iterator[str]:
        for path, entry in tree.items():
            wanted = path.endswith(tuple(always)) or posixpath.basename(path) in typed
            if wanted and (digest := content(entry)) and self._blobs.has(digest):
                text = decode(self._blobs.read(digest)[:_LARGEST_AUTHORED])
                yield from map(bare, self._places.hide(text).splitlines())


def _with_last_words(transcript: Transcript, turn: Turn) -> Transcript:
    """Fill in a last answer that the host did not record, from the reply that it printed."""
    if not transcript.answers or transcript.answers[-1].acts:
        return transcript
    *answers, last = transcript.answers
    if turn.reply.ending == "completed":
        answers.append(replace(last, acts=(Act(say=turn.reply.text),)))
    return replace(transcript, answers=tuple(answers))


def _without_output(turn: Turn) -> Turn:
    calls = turn.reply.calls and tuple(replace(call, result="") for call in turn.reply.calls)
    return replace(turn, reply=replace(turn.reply, calls=calls))


def _is_instructions(path: str, host: str) -> bool:
    info = HOSTS[host]
    names = (info.instructions, "AGENTS.md")
    is_rule = path.startswith(f"{info.folders[0]}/rules/")
    return is_rule or posixpath.basename(path) in names
