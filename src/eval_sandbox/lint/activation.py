"""Checks that hosts will offer the skill, and that a model can tell when to load it."""

import os
import re
import unicodedata
from collections.abc import Iterator

from eval_sandbox.lint.rules import Finding, finding
from eval_sandbox.lint.skill_file import Field, SkillFile
from eval_sandbox.model.errors import did_you_mean
from eval_sandbox.model.hosts import CLAUDE_KEYS, HOSTS, handling
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.text import one_line

SPEC_KEYS = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")
MOST_NAME = 64
MOST_DESCRIPTION = 1024
MOST_COMPATIBILITY = 500

# Wording is matched in lower case. Each list leaves out words that other languages share.
_ENGLISH = lazy_regex("the|and|with|when|this|that|from|into|your?|use|using|or|of|to|for|helps")
_FOREIGN = lazy_regex(
    "der|das|und|mit|wenn|oder|eine?|les|des|et|pour|avec|quand|une|el|los|las|para|con|cuando"
    "|una|il|che|quando|com|um|uma|het|een|voor|van|och|att|nie|jest|na|.*[^a-z].*"
)
_TRIGGER = lazy_regex(
    r"\b(?:when|whenever|trigger\w*|activat\w+|invok\w+|applies (?:to|if)|if (?:the user|you|asked)"
    r"|(?:use|used|useful|load|apply)(?: it| only| proactively)?"
    r" (?:this|for|to|before|after|during|while|on|in|if|at|as|with|any|by|whe\w+)|proactively"
    r"|(?:ideal|best|perfect|great|intended|suitable|suited|good) for|asks? (?:to|for|about)"
    r"|(?:says?|types?|mentions?)(?=:? [\"'“`])"
    r"|(?:run|call|read|consult)(?: this| it)? (?:before|after|first)"
    r"|(?:before|after|while) (?!(?:every|any|some|no)thing)\w{2,}ing"
    r"|keywords?|use cases?(?=:)|use(?=:)|for (?:any|all|every|questions|requests|tasks|users))\b"
)
_BOUNDARY = lazy_regex(
    r"\b(?:not|don['’]?t|doesn['’]t|never|avoid|skip|only|except|unless|instead|rather|exclud\w+"
    r"|out of scope|prefer)\b|\bfor\b[^.]{0,120}(?:\b(?:see|use) +(?:the +)?[`\w]+[-:/@]|→)"
    r"|\buse (?!it|this|only|proactively)(?:`[\w:-]+`|[\w:-]+(?= for)) (?:for|when|if)\b|不[适要用]"
)
_GENERIC = lazy_regex(
    r"\b(?:help(?:s|ing|er)?|various|any kind of|stuff|things|github workflows?)\b"
)


def activation_findings(skill: SkillFile) -> Iterator[Finding]:
    if skill.fields is not None:
        yield from _name(skill, skill.fields)
        yield from _description(skill, skill.fields)
        yield from _other_keys(skill, skill.fields)


def _misspelt(key: str, fields: dict[str, Field]) -> str | None:
    for other in fields:
        if other != key and did_you_mean(other.lower(), [key]) and other not in CLAUDE_KEYS:
            return f"Rename `{other}` to `{key}`."
    return None


def _name(skill: SkillFile, fields: dict[str, Field]) -> Iterator[Finding]:
    folder = os.path.basename(skill.folder)
    field = fields.get("name")
    if (
        field is None
        or field.value is None
        or (isinstance(field.value, str) and not field.value.strip())
    ):
        message = "The name is empty." if field else "The frontmatter has no `name`."
        if not field and "name" not in map(str.lower, fields):
            message = f"{handling('no-name')}: it has no `name`."
        mend = _misspelt("name", fields) or f"Add `name: {_slug(folder)}`."
        yield finding("name-missing", skill.path, field.line if field else 1, message, mend)
        return
    name = unicodedata.normalize("NFKC", skill.text_of("name"))
    mend = f"Write `name: {_slug(name or folder)}`."
    if not name:
        message = f"YAML does not read the name `{one_line(field.written)}` as text."
        yield finding("name-format", skill.path, field.line, message, "Put it in quotes.")
    elif len(name) > MOST_NAME:
        message = f"{handling('long-name')}: its name has {len(name)} characters."
        yield finding("name-format", skill.path, field.line, message, f"Keep it to {MOST_NAME}.")
    elif name != _slug(name):
        message = f"The name `{name}` is not lower-case letters and digits with single hyphens."
        yield finding("name-format", skill.path, field.line, message, mend)
    for host in HOSTS.values():
        if name in host.reserved_names:
            message = f"{host.title} drops this skill, unless it is in a plugin: it has a `{name}`."
            yield finding("name-reserved", skill.path, field.line, message, "Rename it.")
    # A folder that is just `skill`, as beside a scenario, is a source that is installed by name.
    if name and unicodedata.normalize("NFKC", folder) not in (name, "skill"):
        message = f"The name `{one_line(name)}` is not the folder's, `{folder}`."
        mend = "Rename one of them: some hosts list a skill by its folder, some by its name."
        yield finding("name-differs-from-folder", skill.path, field.line, message, mend)


def _slug(name: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", name.lower())) or "my-skill"


def _description(skill: SkillFile, fields: dict[str, Field]) -> Iterator[Finding]:
    field, text = fields.get("description"), skill.text_of("description")
    if field is None or not text:
        mend = _misspelt("description", fields) or "Say what the skill does and when to use it."
        if field is None and "description" in map(str.lower, fields):
            message = "The frontmatter has no `description`, in lower case."
        elif field is None:
            message = f"{handling('no-description')}: it has no `description`."
        elif field.value is None or isinstance(field.value, str):
            message = f"{handling('empty-description')}: its description is empty."
        else:
            message, mend = "YAML does not read the description as text.", "Put it in quotes."
        yield finding("description-missing", skill.path, field.line if field else 1, message, mend)
        return
    if len(text) > MOST_DESCRIPTION:
        cuts = "".join(
            f" {host.title} cuts it at {host.description_limit:,}."
            for host in HOSTS.values()
            if len(text) > (host.description_limit or len(text))
        )
        message = f"The description has {len(text):,} characters.{cuts}"
        mend = f"Shorten it to {MOST_DESCRIPTION:,}, and move the rest to the body."
        yield finding("description-too-long", skill.path, field.line, message, mend)
    if field.plain and (comment := re.search(r"\s(#.*)", field.written)):
        message = f"{handling('comment')} at ` #`: `{one_line(comment[1], 40)}` is a YAML comment."
        yield finding("description-cut", skill.path, field.line, message, "Put it all in quotes.")
    if "---" in text:
        message = f"{handling('dashes')} at `---`, which it takes for the end of the frontmatter."
        yield finding("description-cut", skill.path, field.line, message, "Use another dash.")
    if not skill.is_user_only:
        yield from _wording(skill, field, f"{text} {skill.text_of('when_to_use')}".lower())


def _wording(skill: SkillFile, field: Field, text: str) -> Iterator[Finding]:
    words = re.findall(r"[^\W\d_]+", text)
    foreign = sum(bool(_FOREIGN.fullmatch(word)) for word in words)
    if foreign and foreign >= sum(bool(_ENGLISH.fullmatch(word)) for word in words):
        return
    mend = "Add the requests that call for it: `Use when the user asks to …`."
    if len(text) <= 80 and _GENERIC.search(text):
        message = "The description is too generic for a model to choose this skill by."
        yield finding("description-vague", skill.path, field.line, message, mend)
    elif not _TRIGGER.search(text) and not skill.text_of("when_to_use"):
        message = "The description does not say when to use the skill."
        yield finding("description-no-trigger", skill.path, field.line, message, mend)
    elif not _BOUNDARY.search(text):
        message = "The description does not say when to leave the skill alone."
        mend = "If it loads too often, name the nearest requests that are not for it."
        yield finding("description-no-boundary", skill.path, field.line, message, mend)


def _other_keys(skill: SkillFile, fields: dict[str, Field]) -> Iterator[Finding]:
    if extra := [key for key in fields if key not in SPEC_KEYS]:
        listed = one_line(", ".join(f"`{key}`" for key in extra), 300)
        message = f"Not in the specification, so strict validators refuse the skill: {listed}."
        own = [key for key in extra if key not in CLAUDE_KEYS]
        hints = (did_you_mean(key, SPEC_KEYS) for key in own if len(key) > 7)
        mend = next(filter(None, hints), None) or (
            "Move keys of your own under `metadata`."
            if own
            else "Claude Code reads these. If you need them, turn this rule `off` in aes.yaml."
        )
        line = fields[extra[0]].line
        yield finding("non-spec-keys", skill.path, line, message, mend, " ".join(sorted(extra)))
    if skill.is_user_only:
        message = f"{handling('disable-model-invocation')}."
        mend = "For Codex, set `policy.allow_implicit_invocation: false` in agents/openai.yaml."
        line = fields["disable-model-invocation"].line
        yield finding("model-invocation", skill.path, line, message, mend)
    if "paths" in fields and fields["paths"].value:
        message = f"{handling('paths')} until it has read a file that `paths` names."
        mend = "Remove `paths` if a request alone should load the skill."
        yield finding("model-invocation", skill.path, fields["paths"].line, message, mend)
    for key, field in fields.items():
        if form := _wanted_form(key, field.value):
            message = f"The specification wants `{key}` to be {form}."
            mend = "Rewrite it so, for the clients that hold to that."
            yield finding("field-format", skill.path, field.line, message, mend)


def _wanted_form(key: str, value: object) -> str | None:
    """Name the form that the specification wants for a key, if the value has another."""
    if key == "compatibility" and not (
        isinstance(value, str) and 0 < len(value) <= MOST_COMPATIBILITY
    ):
        return f"text of 1 to {MOST_COMPATIBILITY} characters"
    if key == "metadata" and not (
        isinstance(value, dict) and all(isinstance(item, str) for item in value.values())
    ):
        return "a mapping whose values are text"
    if key == "allowed-tools" and not isinstance(value, str):
        return "one line of tools, with spaces between them"
    return None
