"""Skill loads that show as MCP calls or as a program's arguments: Promptfoo's `skillEvidence`."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import SkillLoad, ToolCall
from eval_sandbox.players.hosts.streams.loose import Table, string, strings, table

_URI = r"^skill://(?P<skill>[^/]+)/SKILL\.md$"
_TOOL = r"^load_(?P<skill>[\w-]+)_skill$"
_JAVASCRIPT_GROUP = lazy_regex(r"\(\?<(?=\w)")
_LONGEST = 1000


class SkillEvidence:
    def __init__(self, settings: Table | None = None) -> None:
        resource, tool = table(settings, "mcpResource"), table(settings, "mcpTool")
        self.native = table(settings, "nativeArgs")
        self.uri_paths = strings(resource.get("uriArgPaths")) or ["uri"]
        self.uri_patterns = _compiled(strings(resource.get("uriPatterns")) or [_URI])
        self.tool_patterns = _compiled(strings(tool.get("toolPatterns")) or [_TOOL])

    def skill_of(self, call: ToolCall) -> str | None:
        places = (path.split(".") for path in self.uri_paths)
        uris = [string(table(call.args, *place[:-1]).get(place[-1])) for place in places]
        if uri := next(filter(None, uris), None):
            return _captured(self.uri_patterns, uri)
        name = _captured(self.tool_patterns, call.tool)
        return name and name.replace("_", "-")

    def declared(self, args: Sequence[str], provider: str, default: Table) -> Iterator[SkillLoad]:
        """Yield the skill loads that the user's settings infer from a program's arguments."""
        rule = self.native or default
        every, some = set(strings(rule.get("whenArgs"))), set(strings(rule.get("whenAnyArgs")))
        if not rule or not every <= set(args) or (some and some.isdisjoint(args)):
            return
        flags = strings(rule.get("skillPathFlags")) or ["--skill"]
        for flag, value in pairwise(args):
            if flag in flags:
                path = posixpath.normpath(value).removesuffix("/SKILL.md").removesuffix(".md")
                yield SkillLoad(
                    posixpath.basename(path),
                    provider=string(rule.get("provider")) or provider,
                    server=string(rule.get("server")) or None,
                    source=string(rule.get("source")) or flag,
                )


def _compiled(patterns: list[str]) -> list[re.Pattern[str]]:
    try:
        return [re.compile(_JAVASCRIPT_GROUP.sub("(?P<", p), re.IGNORECASE) for p in patterns]
    except re.error as error:
        raise InputError(
            f"`skillEvidence` has a pattern that is not valid, `{error.pattern!s}`: {error.msg}."
        ) from error


def _captured(patterns: list[re.Pattern[str]], text: str) -> str | None:
    for pattern in patterns:
        if pattern.groups and (found := pattern.search(text[:_LONGEST])):
            return found.groupdict().get("skill") or found[1]
    return None
