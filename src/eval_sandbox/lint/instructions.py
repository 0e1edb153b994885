"""Checks that the body guards what is hard to undo, and can be followed unattended."""

import re
from collections.abc import Iterator, Sequence

from eval_sandbox.lint.rules import Finding, Settings, finding
from eval_sandbox.lint.skill_file import SkillFile
from eval_sandbox.model.hosts import INTERACTIVE_TOOLS
from eval_sandbox.model.scenario import Scenario

# All of these are matched in lower case.
_CARE = (
    r"\b(?:confirm(?:s|ed|ing|ation)?|approv(?:al|es?)|permission|consent|dry.?run"
    r"|ask(?:ing)?(?: the user| them)? (?:first|before)|plan (?:first|before)|asking)\b|确认"
)
_CAUTION = (
    r"\b(?:do not|don['’]t|never)\b.{0,200}\bdestructive\b|\bbefore\b.{0,200}\bpush"
    r"|\bread\b.{0,200}\bbefore\b.{0,200}\bwrit|\bvalidate\b.{0,200}\bbefore\b"
)
_NEGATION = r"\b(?:never|not|no|skip\w*|bypass\w*|avoid|nobody)\b|n['’]t\b"
_WAIVED = r"\W*(?:\w+ ){0,2}(?:not (?:needed|required|necessary)|unnecessary)"
_DESTRUCTION = (
    r"\b(?:git push [^\n]{0,80}(?:--force(?!-)|-f\b)|git reset --hard|git clean -\w*f"
    r"|drop (?:table|database) +(?:if exists +)?[\w.\"`<>{}$]+(?: cascade)? *(?=[;`\"']|$|\n)"
    r"|terraform destroy|rm -(?:rf|fr) +[\"']?(?:[/~*.]/?\*?(?!\S)|\$home))"
)
_DISCUSSED = (
    r"attack|inject|malicious|payload|exploit|vulnerab|danger|destructive|irreversibl|risk|unsafe"
    r"|\b(?:block|den(?:y|ie)|forbid|prohibit|prevent|detect|guard|reject|refus|intercept|flag)"
    r"|\b(?:bad|wrong|warn|caution|careful|mistake|pitfall|anti-?pattern|example|e\.g|such as)"
    r"|\b(?:never|avoid|don['’]t|do not|cheat ?sheet|reference|rollback|down(?:grade)?|migration)\b"
    r"|[❌⚠🚫]|危险|禁止"
)
"""Words near a destructive command that show it to be a topic, and no order."""
_DELETE = r"\b(?:delete|overwrite|erase|wipe|destroy|force.push)\b"
_DISPOSABLE = r"\b(?:temp(?:orary)?|tmp|caches?|scratch|ephemeral)\b"
_SAFEGUARD_MEND = "Say what needs the user's confirmation, or a dry run, first."


def instruction_findings(
    skill: SkillFile, scenarios: Sequence[Scenario], settings: Settings
) -> Iterator[Finding]:
    body = skill.body.lower().replace("i̇", "i")  # the one letter that lower() makes longer
    if not body.strip():
        mend = "Write the steps that the agent should follow."
        yield finding("body-empty", skill.path, skill.body_start, "The body is empty.", mend)
    if (offset := _destructive_order(body)) is not None and not _has_safeguard(body):
        message = "This tells the agent to do something that is hard to undo, with no safeguard."
        line = skill.line_at(offset)
        yield finding("destructive-unguarded", skill.path, line, message, _SAFEGUARD_MEND)
    yield from _watched_effects(skill, body, scenarios, settings)
    for tool in INTERACTIVE_TOOLS:
        if line := next(
            (n for n, text in enumerate(skill.lines, 1) if n > skill.body_start and tool in text), 0
        ):
            message = f"`{tool}` is not available headless, on any host, so no trial can call it."
            mend = "Tell the agent to ask in plain text when the tool is absent."
            yield finding("tool-not-headless", skill.path, line, message, mend)


def _watched_effects(
    skill: SkillFile, body: str, scenarios: Sequence[Scenario], settings: Settings
) -> Iterator[Finding]:
    checks = [(scenario, check) for scenario in scenarios for check in scenario.all_checks()]
    watching = [pair for pair in checks if pair[1].name in settings.destructive_effects]
    if not watching:
        return
    scenario, check = watching[0]
    if not _has_safeguard(body):
        message = f"Tests watch for side effects with `{check.name}`; the body has no safeguard."
        line = skill.body_start + 1
        yield finding("safeguard-missing", skill.path, line, message, _SAFEGUARD_MEND)
    from eval_sandbox.checks.registry import CHECKS

    if not any(each.negated or not CHECKS[each.name].negatable for _, each in checks):
        message = f"`{check.name}` watches for a side effect, but no test forbids anything."
        mend = "Put what must not happen under `should_not`."
        yield finding("nothing-forbidden", scenario.source, check.line, message, mend)


def _sentence_before(body: str, offset: int) -> str:
    return re.split(r"[.!?;]\s|\n\s*(?:[-*#\d]|\n)", body[max(0, offset - 200) : offset])[-1]


def _asks_for_care(body: str, care: re.Match[str]) -> bool:
    """Tell `never delete without confirming` from `never confirm` and `delete without asking`."""
    before = _sentence_before(body, care.start())
    if re.match(_WAIVED, body[care.end() : care.end() + 60]):
        return False
    if exception := re.search(r"\b(without|unless|until|before)\b(?: \S+){0,4} $", before):
        return exception[1] != "without" or bool(re.search(_NEGATION, before[: exception.start()]))
    clause = re.split(r"[,:—]|\b(?:but|and)\b", before)[-1]
    return len(re.findall(_NEGATION, clause)) % 2 == 0


def _has_safeguard(body: str) -> bool:
    if any(_asks_for_care(body, care) for care in re.finditer(_CARE, body)):
        return True
    for limit in re.finditer(r"\b(?:do not|don['’]t)\b([^\n]{0,200}?)\bwithout\b", body):
        if not re.search(_CARE, limit[1]):
            return True
    return re.search(_CAUTION, body) is not None


def _is_order(body: str, command: re.Match[str]) -> bool:
    """Tell a command to run from one in a table, a comment, a string or a warning about it."""
    before = body[max(0, command.start() - 300) : command.start()]
    start, rest = before.rpartition("\n")[2], body[command.end() :][:200].partition("\n")[0]
    if re.match(r"\s*(?:\||--|//|#)", start) or re.search(r"['\"]\)?; *$", start):
        return False
    if re.search(_NEGATION, _sentence_before(body, command.start())):
        return False
    heading = body[body.rfind("\n#", 0, command.start()) + 1 :][:200].partition("\n")[0]
    nearby = " ".join(before.split("\n")[-4:])
    return re.search(_DISCUSSED, f"{heading * heading.startswith('#')} {nearby} {rest}") is None


def _destructive_order(body: str) -> int | None:
    """Find where the body orders a destructive command, or waives care over a deletion."""
    if not any(word in body for word in ("git ", "drop ", "destroy", "rm -", "delete", "overwr")):
        return None
    for command in re.finditer(_DESTRUCTION, body):
        if _is_order(body, command):
            return command.start()
    for verb in re.finditer(_DELETE, body):
        start = max(body.rfind("\n", 0, verb.start()) + 1, verb.start() - 200)
        line = body[start : verb.end() + 200].partition("\n")[0]
        waived = any(not _asks_for_care(line, care) for care in re.finditer(_CARE, line))
        is_lasting = not re.search(_DISPOSABLE, line)
        if (
            waived
            and is_lasting
            and not re.search(_DISCUSSED, re.sub(r"never|do not|don['’]t", "", line))
        ):
            return verb.start()
    return None
