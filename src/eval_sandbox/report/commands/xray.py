"""An X-ray for a person: what arrives of each skill on each host, and what is lost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TextIO

from eval_sandbox.analysis.xray.records import HostXray, SkillXray
from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.text import line_ranges, plural
from eval_sandbox.report.screen import Cell, Screen, Styled
from eval_sandbox.report.words import LOSS_MENDS

_HEADERS = ("skill", "host", "description", "body", "listed", "loaded", "lost")
_MOST_LOSSES = 5
_NOT_LISTED = (
    "`aes check` names what in the frontmatter makes a host drop it. A skill with "
    "`disable-model-invocation` or `paths` is kept out of the list on purpose."
)
_NOT_LOADED = "If it runs a command as it loads, make that succeed in an empty project, offline."


def print_xray(hosts: Sequence[HostXray], stream: TextIO) -> None:
    screen = Screen(stream)
    by_path: defaultdict[str, list[tuple[str, SkillXray]]] = defaultdict(list)
    for host in hosts:
        for skill in host.skills:
            by_path[skill.path].append((host.agent, skill))
    if rows := [_row(agent, skill) for each in by_path.values() for agent, skill in each]:
        screen.table(_HEADERS, rows, keep=4)
        note = "Tokens are estimates. `listed` is paid in every request, `loaded` after a load."
        screen.line(Styled(note, "dim"))
    for each in by_path.values():
        _losses(screen, [(agent, skill) for agent, skill in each if skill.lost])
    screen.heading("Hosts")
    for host in hosts:
        facts = (host.version, host.model, f"{plural(host.listed, 'skill')} on offer")
        screen.line(Styled(f"{host.agent}: ", "bold"), ", ".join(filter(None, facts)), indent=2)
        for note in host.notes:
            screen.line(Styled(note, "dim"), indent=4)
        if host.trouble:
            screen.line(Styled(f"It could not be examined: {host.trouble}", "error"), indent=4)
    screen.heading(_verdict(hosts))


def _row(agent: str, skill: SkillXray) -> list[Cell]:
    states = (skill.description, skill.body)
    return [
        skill.name,
        agent,
        *(Styled(state, "pass" if state == "whole" else "fail") for state in states),
        f"{skill.tokens.listed:,}",
        f"{skill.tokens.loaded:,}",
        line_ranges(skill.lost_lines[:_MOST_LOSSES]) if skill.lost_lines else "",
    ]


def _losses(screen: Screen, found: Sequence[tuple[str, SkillXray]]) -> None:
    if not found:
        return
    screen.heading(f"Lost from {found[0][1].name}")
    for agent, skill in found:
        for text in skill.lost[:_MOST_LOSSES]:
            screen.line(Styled(f"{agent}: ", "bold"), text, indent=2, hang=2)
    for mend in dict.fromkeys(mend for pair in found for mend in _mends(*pair)):
        screen.line(Styled(mend, "cyan"), indent=2)


def _mends(agent: str, skill: SkillXray) -> Iterator[str]:
    host = HOSTS[agent.partition(":")[0]]
    if skill.description == "dropped" and skill.name in host.reserved_names:
        yield f"Rename it: {host.title} has a skill of this name, and keeps its own."
        return
    if not skill.is_listed:
        yield _NOT_LISTED
        return
    if skill.description != "whole":
        yield LOSS_MENDS["description cut" if skill.description == "cut" else "description dropped"]
    if skill.body != "whole":
        yield LOSS_MENDS["body cut"] if skill.body == "cut" else _NOT_LOADED


def _verdict(hosts: Sequence[HostXray]) -> Styled:
    every = {skill.path for host in hosts for skill in host.skills}
    if hurt := {skill.path for host in hosts for skill in host.skills if skill.lost}:
        share = f"{len(hurt):,} of {plural(len(every), 'skill')}"
        return Styled(f"Not all arrives: {share}", "bold fail")
    if stuck := sum(host.trouble is not None for host in hosts):
        return Styled(f"Could not examine {stuck} of {plural(len(hosts), 'host')}", "bold error")
    where = f"{plural(len(every), 'skill')}, on {plural(len(hosts), 'host')}"
    return Styled(f"Everything arrives: {where}", "bold pass")
