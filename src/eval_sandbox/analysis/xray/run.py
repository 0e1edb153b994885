"""Starts each host against the stub model, side by side, with the skills installed."""

import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from eval_sandbox.analysis.xray.batches import Batch, Installer
from eval_sandbox.analysis.xray.probe import PROMPT, Probe, Target
from eval_sandbox.analysis.xray.records import HostXray
from eval_sandbox.analysis.xray.skills import users_skills
from eval_sandbox.model.errors import InputError, SetupError, did_you_mean
from eval_sandbox.model.hosts import EXAMPLE_HOST, HOSTS
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import Move, Reply
from eval_sandbox.model.record import replace
from eval_sandbox.model.sandboxes import BackendName
from eval_sandbox.model.scenario import Skill
from eval_sandbox.model.text import in_words
from eval_sandbox.players.hosts import host_player, program
from eval_sandbox.players.hosts.shown.compare import read_skill_text
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.files import folders
from eval_sandbox.sandbox.sandbox import Policy, Sandbox
from eval_sandbox.stub_model.server import StubModel

_SECONDS, _SECONDS_PER_SKILL = 120, 5
_RUNS_GIT = lazy_regex(r"(!`|```!)[^`]*\bgit ")
"""Finds a skill that runs git as it loads, and so needs a repository."""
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
    standalone: bool = False,
) -> list[HostXray]:
    """Examine `skills` on each host.

    `beside` is installed too, and with `mine` the user's own skills. With `standalone`, a skill
    is installed without its plugin.
    """
    # One host to a core, slow ones first: more at once would only hold up the slowest.
    in_order = sorted(agents, key=lambda agent: not HOSTS[agent.partition(":")[0]].starts_slowly)
    with (
        tempfile.TemporaryDirectory(prefix="aes-xray-") as scratch,
        ThreadPoolExecutor(max(2, os.cpu_count() or 0)) as pool,
    ):
        installer = Installer(Path(scratch))
        batches = installer.batches(skills, standalone)
        examiners = [_Examiner(agent, installer, backend, beside, mine) for agent in in_order]
        try:
            runs = {each.agent: pool.submit(each.examine, batches) for each in examiners}
            return [runs[agent].result() for agent in agents]
        except BaseException:
            process.interrupt.set()  # ends the other hosts
            raise


class _Examiner:
    """Runs one host, once for each batch."""

    def __init__(
        self,
        agent: str,
        installer: Installer,
        backend: BackendName,
        beside: Sequence[Skill],
        mine: bool,
    ) -> None:
        name, _, model = agent.partition(":")
        self.agent, self._installer, self._backend = agent, installer, backend
        self._player = host_player(agent, name, model or None)
        self._version = self._player.describe().version
        own = users_skills(self._player.host.users_skill_folders()) if mine else []
        self._others = [*beside, *own]

    def examine(self, batches: Sequence[Batch]) -> HostXray:
        result = HostXray(self.agent, self._version)
        for batch in batches:
            probe, reply = self._run(batch)
            seen = probe.results()
            unfinished = len(seen) < len(batch.skills)
            result = replace(
                result,
                model=reply.model or result.model,
                listed=max(result.listed, len(probe.listed or ())),
                skills=(*result.skills, *seen),
                notes=tuple(dict.fromkeys((*result.notes, *reply.notes))),
                trouble=(reply.detail or "It stopped early.") if unfinished else result.trouble,
            )
        return result

    def _run(self, batch: Batch) -> tuple[Probe, Reply]:
        sandbox = Sandbox(Sandbox.new_root("xray-"), Policy(self._backend, network=False))
        try:
            layout = self._installer.install(batch, self._others, self._player, sandbox.create())
            targets = [
                Target(skill, installed, written)
                for installed in layout.skills
                if (skill := batch.skills.get(installed.name))
                and (written := read_skill_text(skill.path))
            ]
            if any(_RUNS_GIT.search(target.written.body) for target in targets):
                sandbox.run(["sh", "-c", _NEW_REPOSITORY])
            seconds = _SECONDS + _SECONDS_PER_SKILL * len(targets)
            skills = tuple(layout.skills)
            move = Move("xray", "doer", PROMPT, seconds, skills=skills, plugin=layout.plugin)
            probe = Probe(self._player.host.wire, targets)
            return probe, self._play(move, sandbox, probe)
        finally:
            sandbox.close()
            folders.remove(sandbox.root)

    def _play(self, move: Move, sandbox: Sandbox, probe: Probe) -> Reply:
        with StubModel(probe.respond) as stub:
            self._player.host.use_endpoint(stub.url)
            if not sandbox.confined:
                _refuse_the_network(sandbox, stub.url)
            try:
                return self._player.play(move, sandbox)
            except SetupError as error:
                return Reply(ending="crashed", detail=str(error))


def _refuse_the_network(sandbox: Sandbox, stub_url: str) -> None:
    """Name the stub as the proxy. It forwards nothing, so a host reaches no other server."""
    proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), stub_url)
    for name, value in {**proxies, "NO_PROXY": "127.0.0.1"}.items():
        sandbox.env[name] = sandbox.env[name.lower()] = value
