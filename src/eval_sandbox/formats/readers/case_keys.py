"""Tells what the keys of a case are for. Authors invent their own, so the words in a key decide."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from eval_sandbox.formats.format import mappings_in
from eval_sandbox.formats.parsing.tree import Map
from eval_sandbox.model.lazy_regex import lazy_regex

PROMPT_KEYS = (
    *("prompt", "question", "task", "query", "input"),
    *("user_prompt", "user_input", "user_message", "user_request", "request"),
)
TURN_KEYS = ("turns", "user_turns", "user_messages", "messages", "conversation")
TRIGGER_KEYS = ("should_trigger", "should_activate", "expect_trigger", "expected_trigger")
STATEMENT_KEYS = (
    *("assertions", "expectations", "expected_behavior", "expected_behaviour"),
    *("expected_behaviors", "expected_behaviours", "expected_outcomes"),
)
ANSWER_KEYS = ("expected_output", "ground_truth", "expected_outcome", "expected")
EXPECTATION_KEYS = frozenset({*STATEMENT_KEYS, *ANSWER_KEYS[:-1], *TRIGGER_KEYS, "expected_skill"})
SKILL_KEYS = ("skill_name", "skill", "skillName", "skills", "target_skill")
ROUTING_WORD = lazy_regex("trigger|rout(?:ing|er)|activation|discovery|selection", re.IGNORECASE)
_ROUTING_FOLDER = lazy_regex(r"(?:trigger(?:s|ing)?|routing|activation)(?:[-_](?:eval|test)s?)?")
NOBODY = lazy_regex(r"none|null|no[-_ ]skill|", re.IGNORECASE)
VERDICT = lazy_regex(
    r"(?:skill[-_ ])?(?:(?:should|must|positive)[-_ ]?)?"
    r"(?P<no>(?:no|not|non|anti|do[-_ ]not|negative)[-_ ]?)?"
    r"(?:trigger(?:ed)?|activated?|fire|load|invoke)(?:[-_ ]skill)?"
    r"|(?P<vague>true|yes|positive|(?P<negative>false|no|negative|skip))",
    re.IGNORECASE,
)
"""An answer that names no skill, and says only whether the file's own should load."""

_KNOWN = frozenset({*PROMPT_KEYS, *TURN_KEYS, *EXPECTATION_KEYS, "expected_skills"})
_LIKE_A_PROMPT = lazy_regex(
    r"(?:(?:user|test|eval|task|input|initial|trigger|example|sample|agent)_)?"
    r"(?:prompt|query|question|request|message|utterance|instruction|says|ask)(?:_text)?"
    r"|user|q|text|input_text|scenario|situation"
)
_LOADS = lazy_regex(
    r"(?:(?:should|expect(?:s|ed)?|must)_)?(?P<no>not_)?(?:to_)?(?:skill_)?(?:should_)?"
    r"(?:trigger(?:s|ed)?|activat(?:e[sd]?|ion)|invo(?:ked?|cation)|fires?|(?:use|load)_skill)"
    r"(?:_skill|_expected)?|should_load|expect(?:ed)?_skill"
)
_ANSWER = lazy_regex(r"(?:expect(?:s|ed|ation)?|want(?:s|ed)?)(?:_(?:result|outcome|behaviou?r))?")
_LABEL = lazy_regex(r"(?:\w+_)?(?:type|kind|category|label|group)")
_SURE_LABEL = lazy_regex(r"should|must|positive.trigger", re.IGNORECASE)
_AGAINST = lazy_regex(
    r"(?:^|_)(?:not|never|no|anti|avoids?|forbid\w*|prohibit\w*|disallow\w*|banned|unacceptable"
    r"|unexpected|unwanted|exclude[sd]?|absent)(?:_|$)"
    # With a word such as `expected` before it, a failure is what must happen.
    r"|^(?:(?:critical|fatal|hard|auto)_(?:errors|fail\w*)|fail(?:s|ures?|ing)?|reject_if|red_flags?)"
    r"(?:_|$)"
)
_DOUBLE_NEGATIVE = lazy_regex(r"(?:not|never)_(?:miss|omit|skip|forget|lose|drop|ignore|remove)")
_DEMAND = lazy_regex(
    r"(?:^|_)(?:expect|must|should|requir|assert|check|criteri|rubric|grader|verif|validat"
    r"|accept(?:ance)?(?:_|$)|invariant|(?:pass(?:es)?|success)_(?:if|when|cond|sig)|success$"
    r"|contains|includes|mentions|look_for|key_points|(?:ideal|reference|gold(?:en)?)_(?:ans|out|res))"
)
_ASIDE = lazy_regex(r"baseline|without|no_skill|(?:^|_)(?:notes?|why|reason|rationale)(?:_|$)")
"""Words of a key that explains the case, or says what happens without the skill."""
_SWITCH = lazy_regex(r"(?:requires?|needs)_\w+|\w+_(?:check|checked|verified|validated|only)")
"""With true or false, such a key says when or how the case is run, and nothing of its result."""
_FOR_GRADER = lazy_regex(
    r"(?:^|_)(?:judg(?:e|ing)|grad(?:er|ing)|scor(?:er|ing)|evaluat(?:or|ion)|reviewer|hidden|truth"
    r"|reference|solution|oracle|gold(?:en)?|ideal|correct)(?:_|$)|^answer(?:_|$)"
)
_MAY_DEMAND = lazy_regex(
    r"(?:human|manual|llm|qualitative|semantic|desired)_\w+|review_(?:questions|points)"
    r"|judge|grading|evaluation|observe|outcomes?|behaviou?rs|pass|ideal|oracle"
)
"""Keys that are demands when they hold sentences, and otherwise settings or labels."""
_SEEN = lazy_regex(
    r"(?:^|_)(?:contain|includ|exclud|mention|keyword|term|phrase|word|string|substring|text|section"
    r"|heading|topic|concept|point|pattern|signal|artifact|tool|command|action|behavio"
    r"|hand_?off|delegat)"
)
"""Words of a key whose items a Judge can look for, though they are no sentences."""
_SENTENCE = lazy_regex(r"\S\s+\S+\s+\S|[^\x00-\u2e7f]{4}")
_COMMAND = lazy_regex(
    r"(?:cd \S+ *(?:&&|;) *|! )*"
    r"(?:\./\S+|python3?|node|(?:ba)?sh|np[mx]|pytest|grep|uv|cargo|jq|\[|exit \d+"
    r"|go (?:test|vet|run|build)"
    # These start English sentences too.
    r"|(?:test|make|diff)(?= \S+ *$| -| .*[/|&$])) "
)


@lru_cache(maxsize=4096)
def spelt(key: str) -> str:
    """Write `expectedOutput` and `Expected-Output` as `expected_output`."""
    return "_".join(re.split(r"[-_ ]+|(?<=[a-z])(?=[A-Z])", key.strip())).lower()


def is_about_routing(path: Path) -> bool:
    """Tell whether a file's name, or its folder's, says that it tests which skill loads.

    Common words such as `expect` and `positive` then mean that.
    """
    return bool(ROUTING_WORD.search(path.stem) or _ROUTING_FOLDER.fullmatch(path.parent.name))


def is_comment(key: str) -> bool:
    """Tell whether the key is marked as JSON's authors mark their comments."""
    return key.startswith(("_", "//", "#", "$"))


def is_against(key: str) -> bool:
    """Tell whether the key lists what must not happen."""
    return bool(_AGAINST.search(spelt(key))) and not _DOUBLE_NEGATIVE.search(spelt(key))


def is_demand(key: str, value: Any = None) -> bool:
    """Tell whether the key says what must hold, or what must not."""
    plain = spelt(key)
    if is_comment(key) or (isinstance(value, bool) and _SWITCH.fullmatch(plain)):
        return False
    is_likely = _MAY_DEMAND.fullmatch(plain) and (holds_sentence(value) or _holds_demand(value))
    is_said = is_likely or _DEMAND.search(plain) or _AGAINST.search(plain)
    return bool(is_said) and not _ASIDE.search(plain)


def _holds_demand(value: Any) -> bool:
    return isinstance(value, dict) and any(
        is_demand(key) and isinstance(item, list) for key, item in value.items()
    )


def may_give_away(key: str) -> bool:
    """Tell whether the key may hold the answer, so that the Doer must not be shown it."""
    return is_comment(key) or is_demand(key) or bool(_FOR_GRADER.search(spelt(key)))


def holds_sentence(value: Any) -> bool:
    """Tell a statement, which a Judge can weigh, from a label or a command."""
    if isinstance(value, dict | list):
        return any(map(holds_sentence, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and bool(_SENTENCE.search(value)) and not _COMMAND.match(value)


def is_command(value: Any) -> bool:
    return isinstance(value, str) and bool(_COMMAND.match(f"{value} "))


def can_be_judged(key: str, value: Any) -> bool:
    """Tell whether a demand holds sentences, or words to look for."""
    inner = value.items() if isinstance(value, dict) else ()
    kinds = "_".join(spelt(str(item.get("type"))) for item in mappings_in(value))
    is_seen = value and _SEEN.search(f"{spelt(key)}_{kinds}")
    return bool(is_seen) or holds_sentence(value) or any(can_be_judged(*each) for each in inner)


def states_result(case: Any) -> bool:
    """Tell whether a case says what its result must be, in a way that a Judge can weigh."""
    items = case.items() if isinstance(case, dict) else ()
    return any(is_demand(key, value) and can_be_judged(key, value) for key, value in items)


def expects(case: dict[str, Any]) -> bool:
    is_wrapped = any(_wraps_assertions(key, case) for key in case)
    return is_wrapped or not EXPECTATION_KEYS.isdisjoint(map(spelt, case)) or states_result(case)


def prompt_key(case: Any) -> str | None:
    """Return the key of a case's prompt. A word like `text` counts only beside an expectation."""
    if not isinstance(case, dict):
        return None
    keys: dict[str, str] = {spelt(key): key for key in case}
    sure = [keys[key] for key in PROMPT_KEYS if key in keys]
    texts = [key for key in sure if isinstance(case[key], str) and case[key].strip()]
    if sure:
        return (texts or sure)[0]
    likely = [
        key for key in case if isinstance(case[key], str) and _LIKE_A_PROMPT.fullmatch(spelt(key))
    ]
    is_case = likely and (expects(case) or any(_loads(key, case) for key in case))
    return max(likely, key=lambda key: len(case[key])) if is_case else None


def has_prompt(case: Any) -> bool:
    if not isinstance(case, dict):
        return False
    if not case.keys().isdisjoint(("prompt_file", "prompt_path", "promptFile")):
        return True
    has_turns = "turns" in case or (not case.keys().isdisjoint(TURN_KEYS) and expects(case))
    return has_turns or prompt_key(case) is not None


def _loads(key: str, case: dict[str, Any]) -> re.Match[str] | None:
    return _LOADS.fullmatch(spelt(key)) if isinstance(case[key], bool) else None


def plain_case(case: Any, path: Path) -> Any:
    """Give a case's keys their usual names, and say in `should_trigger` whether the skill loads."""
    if not isinstance(case, Map):
        return case
    for key in [key for key in case if key not in _KNOWN and spelt(key) in _KNOWN]:
        case = case.renamed([key], spelt(key))
    case = _lifted(case).renamed(TRIGGER_KEYS, "should_trigger")
    if "should_trigger" in case:
        return case
    for key, value in case.items():
        if match := _loads(key, case):
            return _saying(case.without(key), value != bool(match["no"]), case, key)
        verdict = VERDICT.fullmatch(value) if isinstance(value, str) else None
        if verdict and not verdict["vague"] and _is_about_the_answer(key):
            return _saying(case.without(key), not verdict["no"], case, key)
    for key in filter(_LABEL.fullmatch, case):
        label = re.sub(r"(?i)^(trigger)[-_ ](positive|negative)$", r"\2_\1", str(case.get(key)))
        match = VERDICT.fullmatch(label) if isinstance(case.get(key), str) else None
        # Elsewhere `negative` may be a request to refuse, and `trigger` only a kind of test.
        is_sure = match and (match["no"] or _SURE_LABEL.match(label))
        if match and (is_sure or (is_about_routing(path) and not expects(case))):
            return _saying(case.without(), not (match["no"] or match["negative"]), case, key)
    return case


def _is_about_the_answer(key: str) -> bool:
    plain = spelt(key)
    return bool(_ANSWER.fullmatch(plain)) or plain.removeprefix("expected_") == "activation"


def _saying(copy: Map, should_trigger: bool, case: Map, key: str) -> Map:
    copy.put("should_trigger", should_trigger, case.at(key))
    return copy


def _wraps_assertions(key: str, case: dict[str, Any]) -> bool:
    inner = case[key]
    is_wrapper = isinstance(inner, Map) and list(inner) == ["assertions"]
    return is_wrapper and "assertions" not in case and is_demand(key, inner) and not is_against(key)


def _lifted(case: Map) -> Map:
    """Move up what `expect: {…}` says about which skill loads, and `oracle: {assertions: […]}`."""
    if outer := next((key for key in case if _wraps_assertions(key, case)), None):
        inner, case = case[outer], case.without(outer)
        case.put("assertions", inner["assertions"], inner.at("assertions"))
    for outer in [key for key in case if isinstance(case[key], Map) and spelt(key)[:6] == "expect"]:
        inner, case = case[outer], case.without()
        for key in inner:
            is_skill = key in ("skill", "skills") and not holds_sentence(inner[key])
            name = f"expected_{key}" if is_skill else key
            if (is_skill or _loads(key, inner)) and name not in case:
                case.put(name, inner[key], inner.at(key))
                case[outer] = case[outer].without(key)
    return case
