"""Starts each host against the stub model, side by side, with the skills installed."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from eval_sandbox.analysis.xray.probe import PROMPT, Probe, Target
from eval_sandbox.analysis.xray.records import HostXray
from eval_sandbox.analysis.xray.skills import (
    are_namesakes,
    folder_name,
    users_skills,
    without_namesakes,
)
from eval_sandbox.model.errors import InputError, did_you_mean
from eval_sandbox.model.hosts import EXAMPLE_HOST, HOSTS, in_words
from eval_sandbox.model.moves import InstalledSkill, Move, Reply
from eval_sandbox.model.paths import NEVER_SEARCHED, skill_file
from eval_sandbox.model.record import replace
from eval_sandbox.model.sandboxes import BackendName
from eval_sandbox.model.scenario import Skill
from eval_sandbox.players.hosts import host_player, program
from eval_sandbox.players.hosts.player import CliPlayer
from eval_sandbox.players.hosts.shown.compare import read_skill_text
from eval_sandbox.sandbox import folders, process
from eval_sandbox.sandbox.sandbox import Policy, Sandbox
from eval_sandbox.stub_model.server import StubModel

_SECONDS, _SECONDS_PER_SKILL = 120, 5
_NEW_REPOSITORY = "git init -q && git commit -q --allow-empty -m Start"


def chosen_agents(named: Sequence[str]) -> list[str]:
    """Check the hosts that the user named. With none named, return all that are installed."""
    for host in (agent.partition(":")[0] for agent in named):
        if host not in HOSTS:
            mend = did_you_mean(host, HOSTS) or f"Use {in_words(HOSTS, 'or')}."
            raise InputError(f"`{host}` is not a host CLI.", mend=mend)
    if agents := list(dict.fromkeys(named or filter(program.find, HOSTS))):
        return agents
    raise InputError(
        f"No host CLI is installed: none of {in_words(HOSTS, 'or')} is on PATH.",
        mend=f"Install one, as with `npm install -g {HOSTS[EXAMPLE_HOST].package}`. "
        "It needs no login for this.",
    )


def xray(
    skills: Sequence[Skill],
    agents: Sequence[str],
    backend: BackendName,
    beside: Sequence[Skill] = (),
    *,
    mine: bool = False,
) -> list[HostXray]:
    """Examine `skills` on each host, with `beside`, and under `mine` the user's own, installed."""
    # One host to a core, slow ones first: more at once would only hold up the slowest.
    in_order = sorted(agents, key=lambda agent: not HOSTS[agent.partition(":")[0]].starts_slowly)
    with ThreadPoolExecutor(max(2, os.cpu_count() or 0)) as pool:
        try:
            runs = {a: pool.submit(_on_host, a, skills, beside, mine, backend) for a in in_order}
            return [runs[agent].result() for agent in agents]
        except BaseException:
            process.interrupt.set()  # ends the other hosts
            raise


def _on_host(
    agent: str, skills: Sequence[Skill], beside: Sequence[Skill], mine: bool, backend: BackendName
) -> HostXray:
    name, _, model = agent.partition(":")
    player = host_player(agent, name, model or None)
    result = HostXray(agent, player.describe().version)
    if mine:
        beside = [*beside, *users_skills(player.host.users_skill_folders())]
    for group in without_namesakes(skills):
        others = [other for other in beside if not any(are_namesakes(other, s) for s in group)]
        probe, reply = _look(player, group, next(iter(without_namesakes(others)), []), backend)
        unfinished = not all(target.done for target in probe.targets)
        result = replace(
            result,
            model=reply.model,
            listed=max(result.listed, len(probe.listed or ())),
            skills=(*result.skills, *probe.results()),
            notes=reply.notes,
            trouble=(reply.detail or "It stopped early.") if unfinished else result.trouble,
        )
    return result


def _look(
    player: CliPlayer, skills: Sequence[Skill], others: Sequence[Skill], backend: BackendName
) -> tuple[Probe, Reply]:
    """Run the host once."""
    sandbox = Sandbox(Sandbox.new_root("xray-"), Policy(backend, network=False))
    try:
        sandbox.create()
        installed = [_install(player, sandbox, skill) for skill in (*skills, *others)]
        targets = [
            Target(skill, copy, written)
            for skill, copy in zip(skills, installed, strict=False)
            if (written := read_skill_text(skill.path))
        ]
        if any("git " in target.written.body and "!" in target.written.body for target in targets):
            sandbox.run(["sh", "-c", _NEW_REPOSITORY])  # for a skill that runs git as it loads
        probe = Probe(player.host.wire, targets)
        with StubModel(probe.respond) as stub:
            player.host.use_endpoint(stub.url)
            if not sandbox.confined:
                _refuse_the_network(sandbox, stub.url)
            seconds = _SECONDS + _SECONDS_PER_SKILL * len(skills)
            move = Move("xray", "doer", PROMPT, seconds, skills=tuple(installed))
            return probe, player.play(move, sandbox)
    finally:
        sandbox.close()
        folders.remove(sandbox.root)


def _install(player: CliPlayer, sandbox: Sandbox, skill: Skill) -> InstalledSkill:
    """Copy a skill as its author has it: under its folder's name, and with its links."""
    copy = sandbox.root / player.places().skills[0] / folder_name(skill)
    shutil.copytree(skill.path, copy, True, shutil.ignore_patterns(*NEVER_SEARCHED, "evals"))
    if (file := skill_file(Path(skill.path))) and file.is_symlink():
        (copy / file.name).unlink()
        (copy / file.name).symlink_to(shutil.copy(file, sandbox.home / f"{copy.name}.md"))
    return InstalledSkill(copy.name, (str(copy),))


def _refuse_the_network(sandbox: Sandbox, stub_url: str) -> None:
    """Name the stub as the proxy. It forwards nothing, so a host reaches no other server."""
    proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), stub_url)
    for name, value in {**proxies, "NO_PROXY": "127.0.0.1"}.items():
        sandbox.env[name] = sandbox.env[name.lower()] = value
