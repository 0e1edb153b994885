"""Finds skills whose descriptions are so alike that a model may load one for the other.

Descriptions are compared by the cosine of their TF-IDF vectors: shared words count, and rare ones
count most. That is a hint. Only a run of trigger tests shows what a model does.
"""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from eval_sandbox.lint.rules import Finding, finding
from eval_sandbox.lint.skill_file import SkillFile
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.record import Record
from eval_sandbox.model.text import listing, one_line

LEAST_SIMILARITY = 0.3
"""The similarity from which a skill is listed as a rival."""
_NOTED_SIMILARITY = 0.5
"""The similarity from which a rival is also a finding."""
_MOST_HOLDERS = 25
"""How many skills are compared for sharing one word. The cap keeps the work linear."""
_MOST_RIVALS = 3
_WORD = r"[\u3040-\u9fff]{2}|[^\W_\u3040-\u9fff]{2,}"
"""Its wide ranges are slow to compile, so that is left until it is used."""
_FILLER = lazy_regex(
    "an|and|any|are|as|asks?|asked|at|be|by|can|do|for|from|has|helps?|if|in|including|into|is|it"
    "|its|like|mentions?|needs?|not|of|on|or|requests?|says?|should|skills?|such|that|the|their"
    "|them|this|to|triggers?|use[ds]?|users?|using|wants?|what|when|whenever|with|you|your"
)
_EXCLUSION = lazy_regex(r"\b(?:do not|don't|not for|never)\b.*?(?:\.\s|$)", re.DOTALL)


class Rival(Record, frozen=True):
    name: str
    path: str
    similarity: float
    """From 0 to 1."""
    shared: tuple[str, ...]
    """The words that weigh most in both descriptions."""


def rivals_by_skill(skills: Iterable[SkillFile]) -> dict[str, list[Rival]]:
    """Map a skill's folder to its closest rivals. Copies of one skill are no rivals."""
    offered = [each for each in skills if each.text_of("description") and not each.is_user_only]
    if len(offered) < 2:
        return {}
    vectors = _vectors([_words(skill) for skill in offered])
    holders: dict[str, list[int]] = defaultdict(list)
    for index, vector in enumerate(vectors):
        for word in vector:
            holders[word].append(index)
    found: dict[str, list[Rival]] = {}
    for skill, vector in zip(offered, vectors, strict=True):
        partial: Counter[int] = Counter()
        for word in sorted(vector, key=vector.__getitem__, reverse=True)[:12]:
            partial.update(holders[word][:_MOST_HOLDERS])
        rivals = {
            offered[index].name: rival
            for index, _ in reversed(partial.most_common(10))
            if (rival := _compare(skill, vector, offered[index], vectors[index]))
        }
        if rivals:
            found[skill.folder] = sorted(rivals.values(), key=lambda r: -r.similarity)[
                :_MOST_RIVALS
            ]
    return found


def rivalry_findings(skill: SkillFile, rivals: list[Rival]) -> Iterator[Finding]:
    rivals = [rival for rival in rivals if rival.similarity >= _NOTED_SIMILARITY]
    if rivals and skill.fields:
        named = listing([f"`{one_line(rival.name)}`" for rival in rivals])
        message = f"The description is close to that of {named} ({', '.join(rivals[0].shared)})."
        mend = "Say in each which requests are the other's. `distractor_skills` tests it."
        line = skill.fields["description"].line
        yield finding("descriptions-compete", skill.path, line, message, mend)


def namesake_findings(skills: Iterable[SkillFile]) -> Iterator[Finding]:
    """Report two skills with one name in one folder. In two folders, they may never meet."""
    first: dict[tuple[str, str], SkillFile] = {}
    for skill in sorted(skills, key=lambda each: os.path.basename(each.folder) != each.name):
        other = first.setdefault((os.path.dirname(skill.folder), skill.name), skill)
        if other is not skill and skill.fields and "name" in skill.fields:
            folder = os.path.basename(other.folder)
            message = f"The skill beside this one, in `{folder}`, is named `{skill.name}` too."
            line = skill.fields["name"].line
            yield finding("name-duplicate", skill.path, line, message, "Rename one of them.")


def _words(skill: SkillFile) -> set[str]:
    text = _EXCLUSION.sub(
        "", f"{skill.text_of('description')} {skill.text_of('when_to_use')}".lower()
    )
    words = (word for word in re.findall(_WORD, text) if not _FILLER.fullmatch(word))
    return {re.sub(r"(?<=\w\w[^sui])s$", "", word) for word in words}


def _vectors(texts: list[set[str]]) -> list[dict[str, float]]:
    """Weigh each word by its rarity, and scale each text to length 1."""
    counts = Counter(word for words in texts for word in words)
    vectors = []
    for words in texts:
        # The added 20 keeps shared words heavy in a repository of only a few skills.
        weights = {word: math.log(1 + (len(texts) + 20) / counts[word]) for word in sorted(words)}
        length = math.hypot(*weights.values())
        vectors.append({word: weight / length for word, weight in weights.items()})
    return vectors


def _compare(
    skill: SkillFile, vector: dict[str, float], other: SkillFile, theirs: dict[str, float]
) -> Rival | None:
    shared = {word: weight * theirs[word] for word, weight in vector.items() if word in theirs}
    similarity = sum(shared.values())
    if skill.name == other.name or similarity < LEAST_SIMILARITY:
        return None
    if _points_to(skill, other) or _points_to(other, skill):
        return None
    heaviest = sorted(shared, key=shared.__getitem__, reverse=True)[:5]
    return Rival(other.name, other.folder, round(similarity, 2), tuple(heaviest))


def _points_to(skill: SkillFile, other: SkillFile) -> bool:
    """Say whether a description already sends some requests to the other skill, by its name."""
    name = re.escape(other.name)
    pointer = rf"\b(?:use|see|prefer|instead of) (?:the )?[`/]?(?:[\w-]+:)?{name}(?![\w-])"
    text = skill.text_of("description")
    return other.name in text and re.search(pointer, text, re.IGNORECASE) is not None
