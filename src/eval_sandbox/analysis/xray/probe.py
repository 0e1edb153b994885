"""The stub model's part in an X-ray: it reads the list of skills, then loads each one in turn."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

from eval_sandbox.analysis.xray.records import SkillXray, Tokens
from eval_sandbox.model.moves import BodyShown, InstalledSkill, LineRange
from eval_sandbox.model.scenario import Skill
from eval_sandbox.model.text import line_ranges, one_line
from eval_sandbox.players.hosts.shown import compare
from eval_sandbox.players.hosts.shown.wire import Listed, Wire
from eval_sandbox.stub_model.messages import Act, Request, Say, strings_in

PROMPT = "Show which skills reach you."
_BYTES_PER_TOKEN = 4
_QUOTED = 60


@dataclass
class Target:
    """One skill under the X-ray, and what the host has sent of it."""

    skill: Skill
    installed: InstalledSkill
    written: compare.SkillText
    entry: Listed | None = None
    sent: list[str] = field(default_factory=list)
    """The texts that were new in the requests after its load."""
    result: str = ""
    """What the host answered to the load."""
    done: bool = False


class Probe:
    def __init__(self, wire: Wire, targets: Sequence[Target]) -> None:
        self.wire, self.targets = wire, targets
        self.listed: list[Listed] | None = None
        self._loading: Target | None = None
        self._seen: set[str] = set()
        self._lock = threading.Lock()

    def respond(self, request: Request) -> list[Act]:
        """Note what is new in the request, and load the next skill.

        One load per answer, as a model would do it, so that no skill crowds out another.
        """
        with self._lock:
            new = [text for text in strings_in(request.body) if text not in self._seen]
            self._seen.update(new)
            if self._loading:
                self._loading.sent += new
            if not any(PROMPT in prompt for prompt in request.prompts):
                return [Say("Done.")]  # a sub-agent, which gets the body of a forked skill
            if self._loading:
                self._loading.done, self._loading.result = True, "".join(request.results[-1:])
            if self.listed is None:
                self._read_list(list(strings_in(request.body)))
            self._loading = next((target for target in self.targets if not target.done), None)
            if self._loading and self._loading.entry:
                return [self.wire.load_call(self._loading.entry, request)]
            return [Say("Done.")]

    def results(self) -> list[SkillXray]:
        return [self._examine(target) for target in self.targets if target.done]

    def _read_list(self, sent: Sequence[str]) -> None:
        self.listed = self.wire.skill_list(sent)
        for target in self.targets:
            name, folders = target.installed.name, target.installed.folders
            target.entry = compare.entry_of(target.written, name, folders, self.listed)
            target.done = target.entry is None

    def _examine(self, target: Target) -> SkillXray:
        written, entry = target.written, target.entry
        description, missing = compare.compare_description(written, entry)
        as_sent = {self.wire.unwrapped(text): text for text in target.sent}
        body, lines = compare.compare_body(written, as_sent)
        holders = [as_sent[text] for text in compare.holding_some_of(written, as_sent)]
        if entry is None:
            lost = ["The whole skill: it is not in the model's list of skills."]
        else:
            lost = [] if description == "whole" else [_lost_description(entry, missing, written)]
            lost += _lost_body(target, body, lines)
        tokens = Tokens(_tokens(entry.text if entry else ""), max(map(_tokens, holders), default=0))
        name, path = target.skill.name, target.skill.path
        return SkillXray(
            name, path, bool(entry), description, body, tokens, tuple(lost), tuple(lines)
        )


def _tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // _BYTES_PER_TOKEN)


def _quoted(text: str, limit: int = _QUOTED) -> str:
    return f'"{one_line(text, limit)}"'


def _lost_description(entry: Listed, missing: str, written: compare.SkillText) -> str:
    if not written.description:
        return "The description: the frontmatter gives none."
    if not entry.description:
        return "The description: the model sees only the skill's name."
    if len(missing) >= len(written.description):
        return f"The description: the model sees {_quoted(entry.description)} in its place."
    return f"The description's last {len(missing):,} characters: {_quoted(missing, 120)}"


def _lost_body(target: Target, body: BodyShown, ranges: Sequence[LineRange]) -> list[str]:
    if body == "not-loaded":
        return [f"The body: the host answered the load with {_quoted(target.result, 300)}"]
    lines = dict(enumerate(target.written.body.split("\n"), target.written.body_line))
    return [
        f"SKILL.md {line_ranges([(first, last)])}: "
        + " to ".join(_quoted(lines[number]) for number in dict.fromkeys((first, last)))
        for first, last in ranges
    ]
