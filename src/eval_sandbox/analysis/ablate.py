"""Measures what each section of a subject adds, in one run with an arm that lacks each."""

import contextlib
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from eval_sandbox.analysis import answers
from eval_sandbox.analysis.lift import Contrast, Pairing, comparisons, lift, scores_of
from eval_sandbox.analysis.records import LiftVerdict
from eval_sandbox.analysis.sections import Section, parts_of, sections_of, without
from eval_sandbox.analysis.tally import grouped
from eval_sandbox.engine.inputs.prepare import Variants
from eval_sandbox.engine.inputs.subjects import SubjectReader
from eval_sandbox.formats.parsing.text_files import read_bytes, read_text
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.package import StoredSubject
from eval_sandbox.model.paths import skill_file, within
from eval_sandbox.model.record import Record, digest_of
from eval_sandbox.model.run import WITH, RunResult
from eval_sandbox.model.scenario import Scenario, Subject
from eval_sandbox.model.tree import Tree, content, file_entry
from eval_sandbox.sandbox.files import folders
from eval_sandbox.sandbox.originals import FolderReader
from eval_sandbox.stats.design import ALPHA, trials_needed
from eval_sandbox.stats.holm import holm
from eval_sandbox.stats.rates import Interval
from eval_sandbox.store.blobs import Blobs

MOST_SECTIONS = 100
_KINDS = {"skill": "skill", "plugin": "plugin", "instructions": "file"}


class Target(Record, frozen=True):
    """A subject, with the sections that are to be left out one at a time."""

    skill: Subject
    file: str
    sections: tuple[Section, ...]
    scenarios: int

    @property
    def trials_needed(self) -> int:
        return trials_needed(self.scenarios, sequential=False, comparisons=len(self.sections))


class SectionEffect(Record, frozen=True):
    """How much better the whole subject did than the subject without one section."""

    section: Section
    arm: str
    verdict: LiftVerdict
    reason: str
    delta: float | None
    score_delta: float | None
    interval: Interval
    """The interval of `delta`, not corrected for the number of sections."""
    p: float
    adjusted_p: float
    """By Holm's method, over the skill's sections."""
    tokens_delta: float | None
    """How many more tokens the Doer used per trial with the section."""
    errors: int


class Ablation(Record, frozen=True):
    skill: str
    agent: str
    pass_rate: float | None
    """With the whole skill."""
    sections: tuple[SectionEffect, ...]


def arm_without(section: Section) -> str:
    if section.path:  # two paths may have the same words, so a digest tells them apart
        words = re.sub(r"\W+", "-", section.path.lower())[-30:].strip("-")
        return f"no-{words}-{digest_of(section.path)[:4]}"
    words = re.sub(r"\W+", "-", section.title.lower())[:30].strip("-")
    return f"no-{words}-L{section.line}"


def plan(scenarios: Sequence[Scenario]) -> list[Target]:
    counts = Counter(scenario.subject for scenario in scenarios if scenario.subject)
    targets = []
    for subject, count in counts.items():
        file, what = _text_file(subject), _KINDS[subject.kind]
        if subject.kind == "plugin":
            with _stored(subject, scenarios) as (stored, blobs):
                sections = _sections(subject, stored, blobs)
        else:
            read_text(file)  # refuses, with the line, what cannot be decoded
            sections = sections_of(read_bytes(file))
        if not sections:
            raise InputError(f"this {what} has no text to take out", file)
        if len(sections) > MOST_SECTIONS:
            message = f"it has {len(sections):,} sections, over the limit of {MOST_SECTIONS}"
            raise InputError(message, file, mend="Each one is an arm of the run: merge some.")
        targets.append(Target(subject, str(file), tuple(sections), count))
    return targets


def _text_file(subject: Subject) -> Path:
    path = Path(subject.path)
    return (skill_file(path) or path / "SKILL.md") if subject.kind == "skill" else path


@contextlib.contextmanager
def _stored(
    subject: Subject, scenarios: Sequence[Scenario]
) -> Iterator[tuple[StoredSubject, Blobs]]:
    """Read the subject as a run would, into a store that lasts for the block."""
    with tempfile.TemporaryDirectory(prefix="aes-ablate-") as temporary:
        blobs = Blobs(Path(temporary))
        reader = SubjectReader(blobs, FolderReader(blobs.put), scenarios)
        yield reader.stored(subject, True, None), blobs


@contextlib.contextmanager
def variants(targets: Sequence[Target]) -> Iterator[Variants]:
    """Write temporary copies of each subject, each lacking one section, for a run to start from."""
    arms: dict[str, dict[str, Path]] = {}
    with tempfile.TemporaryDirectory(prefix="aes-ablate-") as temporary:
        for number, target in enumerate(targets):
            with _stored(target.skill, ()) as (stored, blobs):
                for section in target.sections:
                    copy = Path(temporary, f"{number}-{arm_without(section)}")
                    copy.mkdir()
                    tree = _lacking(section, target, blobs.tree(stored.digest or ""), blobs)
                    folders.write(copy, tree, blobs.read)
                    if target.skill.kind == "instructions":
                        copy /= Path(target.file).name
                    arms.setdefault(arm_without(section), {})[target.skill.key] = copy
        yield arms


def _lacking(section: Section, target: Target, tree: Tree, blobs: Blobs) -> Tree:
    if part := section.path:
        return {path: entry for path, entry in tree.items() if not within(path, part)}
    shorter = blobs.put(without(read_bytes(Path(target.file)), section))
    return tree | {Path(target.file).name: file_entry(shorter, executable=False)}


def ablations(run_result: RunResult, blobs: Blobs) -> list[Ablation]:
    """Compute a stored run's ablations. A run of another kind has none."""
    found = []
    all_pairings = comparisons(run_result)
    for (skill, agent), own in grouped(all_pairings, lambda key: key[:2]).items():
        case = run_result.run.cases[all_pairings[own[0]][0].case]
        subject, stored = (
            case.scenario.subject,
            StoredSubject(case.arms[WITH], case.packages.get(WITH)),
        )
        sections = {arm_without(s): s for s in _sections(subject, stored, blobs)} if subject else {}
        pairings = {key: all_pairings[key] for key in own if key.arm in sections}
        if skill and pairings:
            found.append(_ablation(run_result, skill, agent, pairings, sections))
    return found


def _sections(subject: Subject, stored: StoredSubject, blobs: Blobs) -> list[Section]:
    if subject.kind == "plugin" and stored.package:
        return parts_of(stored.package, blobs)
    tree = blobs.tree(stored.digest) if stored.digest else {}
    main = "skill.md" if subject.kind == "skill" else Path(subject.path).name.lower()
    found = next((content(tree[name]) for name in sorted(tree) if name.lower() == main), None)
    return sections_of(blobs.read(found)) if found else []


def _ablation(
    run_result: RunResult,
    skill: str,
    agent: str,
    pairings: Mapping[Contrast, Sequence[Pairing]],
    sections: Mapping[str, Section],
) -> Ablation:
    keys = sorted(pairings, key=lambda key: sections[key.arm].line)
    lifts = [lift(run_result, key, pairings[key]) for key in keys]
    effects = []
    for key, alone, adjusted in zip(keys, lifts, holm([one.p for one in lifts]), strict=True):
        verdict, reason = alone.verdict, alone.reason
        if verdict != "cannot-tell" and adjusted > ALPHA:
            verdict = "cannot-tell"
            reason = f"Among {len(keys)} sections, chance could give one such result."
        elif verdict != "cannot-tell":
            # The verdict must also hold at the corrected level with errors counted against it.
            level = alone.p * (ALPHA / adjusted) if adjusted else ALPHA / len(keys)
            answer, _ = answers.on_these_scenarios(scores_of(run_result, pairings[key]), level)
            verdict, reason = answer.verdict, answer.reason
        effects.append(
            SectionEffect(
                sections[key.arm],
                key.arm,
                verdict,
                reason,
                alone.delta,
                alone.score_delta,
                alone.interval,
                alone.p,
                adjusted,
                alone.tokens_delta,
                alone.other_side.errors,
            )
        )
    return Ablation(skill, agent, lifts[0].with_side.rate.value, tuple(effects))
