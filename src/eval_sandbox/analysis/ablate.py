"""Measures what each section of a skill adds, in one run with an arm that lacks each."""

import contextlib
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from eval_sandbox.analysis import answers
from eval_sandbox.analysis.lift import Contrast, Pairing, comparisons, lift, scores_of
from eval_sandbox.analysis.records import LiftVerdict
from eval_sandbox.analysis.sections import Section, sections_of, without
from eval_sandbox.analysis.tally import grouped
from eval_sandbox.engine.inputs.prepare import Variants
from eval_sandbox.formats.documents import read_bytes, read_text
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.paths import skill_file
from eval_sandbox.model.record import Record, digest
from eval_sandbox.model.run import WITH, RunResult
from eval_sandbox.model.scenario import Scenario, Subject
from eval_sandbox.model.tree import FOLDER, content, file_entry
from eval_sandbox.sandbox import folders
from eval_sandbox.sandbox.originals import FolderReader
from eval_sandbox.stats.design import ALPHA, trials_needed
from eval_sandbox.stats.holm import holm
from eval_sandbox.stats.rates import Interval
from eval_sandbox.store.blobs import Blobs

MOST_SECTIONS = 100


class Cut(Record, frozen=True):
    """A skill that is to be ablated."""

    skill: Subject
    file: str
    sections: tuple[Section, ...]
    scenarios: int

    @property
    def trials_needed(self) -> int:
        return trials_needed(self.scenarios, sequential=False, comparisons=len(self.sections))


class Earning(Record, frozen=True):
    """The whole skill minus the skill without one section."""

    section: Section
    arm: str
    verdict: LiftVerdict
    reason: str
    delta: float | None
    score_delta: float | None
    interval: Interval
    """Of `delta`, and not corrected."""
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
    sections: tuple[Earning, ...]


def arm_without(section: Section) -> str:
    words = re.sub(r"\W+", "-", section.title.lower())[:30].strip("-")
    return f"no-{words}-L{section.line}"


def plan(scenarios: Sequence[Scenario]) -> list[Cut]:
    counts = Counter(scenario.subject for scenario in scenarios if scenario.subject)
    cuts = []
    for skill, count in counts.items():
        file = skill_file(Path(skill.path)) or Path(skill.path, "SKILL.md")
        if sum(other.name == skill.name for other in counts) > 1:
            message = f"several skills are named `{skill.name}`"
            raise InputError(message, file, mend="Ablate one at a time.")
        read_text(file)  # refuses, with the line, what cannot be decoded
        sections = sections_of(read_bytes(file))
        if not sections:
            raise InputError("this skill has no text to take out", file)
        if len(sections) > MOST_SECTIONS:
            message = f"it has {len(sections):,} sections, over the limit of {MOST_SECTIONS}"
            raise InputError(message, file, mend="Each one is an arm of the run: merge some.")
        cuts.append(Cut(skill, str(file), tuple(sections), count))
    return cuts


@contextlib.contextmanager
def variants(cuts: Sequence[Cut]) -> Iterator[Variants]:
    """Write temporary copies of each skill, each lacking one section, for a run to start from."""
    files: dict[str, bytes] = {}

    def keep(data: bytes) -> str:
        files[key := digest(data)] = data
        return key

    arms: dict[str, dict[str, Path]] = {}
    with tempfile.TemporaryDirectory(prefix="aes-ablate-") as temporary:
        for number, cut in enumerate(cuts):
            tree, file = FolderReader(keep).folder(cut.skill.path, [".git"]), Path(cut.file)
            for section in cut.sections:
                shorter = file_entry(keep(without(read_bytes(file), section)), executable=False)
                root = f"{number}-{section.line}"
                copy = {f"{root}/{p}": e for p, e in (tree | {file.name: shorter}).items()}
                folders.write(temporary, {root: FOLDER, **copy}, files.get)
                arms.setdefault(arm_without(section), {})[cut.skill.name] = Path(temporary, root)
        yield arms


def ablations(run_result: RunResult, blobs: Blobs) -> list[Ablation]:
    """Compute a stored run's ablations. A run of another kind has none."""
    found = []
    all_pairings = comparisons(run_result)
    for (skill, agent), own in grouped(all_pairings, lambda key: key[:2]).items():
        stored = run_result.run.cases[all_pairings[own[0]][0].case].arms[WITH]
        sections = {arm_without(s): s for s in sections_of(_skill_text(blobs, stored))}
        pairings = {key: all_pairings[key] for key in own if key.arm in sections}
        if skill and pairings:
            found.append(_ablation(run_result, skill, agent, pairings, sections))
    return found


def _skill_text(blobs: Blobs, skill: str | None) -> bytes:
    tree = blobs.tree(skill) if skill else {}
    found = next((content(tree[name]) for name in sorted(tree) if name.lower() == "skill.md"), None)
    return blobs.read(found) if found else b""


def _ablation(
    run_result: RunResult,
    skill: str,
    agent: str,
    pairings: Mapping[Contrast, Sequence[Pairing]],
    sections: Mapping[str, Section],
) -> Ablation:
    keys = sorted(pairings, key=lambda key: sections[key.arm].line)
    lifts = [lift(run_result, key, pairings[key]) for key in keys]
    earnings = []
    for key, alone, adjusted in zip(keys, lifts, holm([one.p for one in lifts]), strict=True):
        verdict, reason = alone.verdict, alone.reason
        if verdict != "cannot-tell" and adjusted > ALPHA:
            verdict = "cannot-tell"
            reason = f"Among {len(keys)} sections, chance could give one such result."
        elif verdict != "cannot-tell":
            # Errors must leave the verdict standing at the corrected level too.
            level = alone.p * (ALPHA / adjusted) if adjusted else ALPHA / len(keys)
            answer, _ = answers.on_these_scenarios(scores_of(run_result, pairings[key]), level)
            verdict, reason = answer.verdict, answer.reason
        earnings.append(
            Earning(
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
    return Ablation(skill, agent, lifts[0].with_side.rate.value, tuple(earnings))
