"""Plays a move through a host CLI, or through a program that prints a host's events."""

import os
from collections.abc import Sequence
from pathlib import Path

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import Abilities, Move, PlayerInfo, Reply
from eval_sandbox.model.package import Package
from eval_sandbox.model.record import digest_of, dumps, replace
from eval_sandbox.model.scenario import PlayerSpec
from eval_sandbox.model.text import one_line
from eval_sandbox.players.base import Places, Player
from eval_sandbox.players.command import CommandPlayer, conversation, readable_for, turn_variables
from eval_sandbox.players.hosts import program
from eval_sandbox.players.hosts.addresses import model_addresses
from eval_sandbox.players.hosts.arguments import Arguments
from eval_sandbox.players.hosts.caches import HostCaches
from eval_sandbox.players.hosts.host import Host, Launch
from eval_sandbox.players.hosts.login import Loan
from eval_sandbox.players.hosts.shown.compare import read_skill_text
from eval_sandbox.players.hosts.shown.transcript import TRANSCRIPT, Transcript
from eval_sandbox.players.hosts.shown.trial import answers_so_far, skills_seen
from eval_sandbox.players.hosts.skill_loads.skill_evidence import SkillEvidence
from eval_sandbox.players.hosts.skill_loads.watch import SkillWatch
from eval_sandbox.players.hosts.streams.loose import string, table
from eval_sandbox.players.hosts.streams.parser import StreamParser
from eval_sandbox.players.hosts.streams.stub import StubParser
from eval_sandbox.sandbox.process import Finished
from eval_sandbox.sandbox.sandbox import Sandbox

KEPT_STREAM = 16 << 20
_LONGEST_ARGUMENT = 100_000
_SHAPES_ANSWERS = lazy_regex(r"(?i)_model$|effort|think|verbosity|output_tokens|base_url|provider$")
"""Names of the settings that choose the model or change how it answers. No key or login does."""


class CliPlayer(Player):
    def __init__(self, name: str, host: Host, spec: PlayerSpec, *, users_args: bool) -> None:
        self.name, self.host, self.spec, self.users_args = name, host, spec, users_args
        self.program = program.find(spec.command[0]) or spec.command[0]
        self.is_host = Path(spec.command[0]).name == host.info.name
        """False for a program of the user's own, whose arguments stay as they are."""
        self._caches = HostCaches(host, self.program)
        self.promptfoo = spec.settings.get("promptfoo") is True
        # Promptfoo itself lets a wrapper script use the user's login, so we do too.
        self.gets_login = self.is_host or (self.promptfoo and not spec.settings.get("isolatedHome"))
        self.evidence = SkillEvidence(table(spec.settings, "skillEvidence"))
        self.args = Arguments(spec.command[1:])
        self.notes = host.repair_arguments(self.args) if self.is_host else []
        self.named_paths = [a for a in self.args if os.path.isabs(a) and os.path.exists(a)]
        declared = self.evidence.declared(self.args, host.info.dialect, host.promptfoo_skill_rule)
        self.declared = list(declared) if self.promptfoo else []

    def describe(self) -> PlayerInfo:
        host, info, notes = self.host, self.host.info, list(self.notes)
        model = string(self.spec.settings.get("model")) or None
        if self.spec.command[0] == info.name and not program.find(info.name):
            raise InputError(
                f"{info.title} is not installed: `{info.name}` is not on PATH.",
                mend=f"Install it with `npm install -g {info.package}`.",
            )
        if self.is_host and program.find(self.program):
            version = program.version_of(host, self.program)
            model = self.args.value("--model", "-m") or model or host.users_model()
            if version and program.is_older(version, tested := info.tested_version):
                notes.append(
                    f"{info.title} {version} may lack flags that `aes` uses with {tested}. "
                    f"Update it with `npm install -g {info.package}`."
                )
            if key := host.overriding_key():
                notes.append(
                    f"{info.title} uses the key in {key}, and not your stored login, so this run "
                    f"is billed to that key. Unset {key} to use the login."
                )
            if not host.login_sign() and not self.spec.env:
                notes.append(f"{info.title} shows no sign of a login. {host.how_to_log_in}")
        else:
            version = CommandPlayer(self.name, self.spec.command, Path.cwd()).describe().version
        for load in self.declared:
            notes.append(
                f"`{load.skill}` counts as loaded because `{self.name}` passes it by flag."
            )
        abilities = Abilities(
            tools=True,
            skills=True,
            usage=True,
            cost=host.reports_cost,
            images=self.is_host,
            mcp=info.has_mcp or not self.is_host,
        )
        settings = host.users_settings() if self.gets_login else {}
        shaping = {name: str(v) for name, v in settings.items() if _SHAPES_ANSWERS.search(name)}
        inputs = {"model settings": digest_of(shaping)}
        return PlayerInfo(self.name, abilities, version, model, tuple(notes), inputs=inputs)

    def places(self) -> Places:
        if not self.is_host:
            return super().places()
        folders = self.host.info.skill_folders
        # There a package's files cannot be mistaken for the host's settings, or for the project's.
        shared = tuple(folder for folder in folders if folder == "home/.agents/skills")
        return Places(folders[:1], (f"workspace/{self.host.info.instructions}",), folders, shared)

    def plugin_folder(self, package: Package) -> str | None:
        return self.host.plugin_folder(package) if self.is_host and package.plugin else None

    def plugin_skill_names(self, plugin: str, skill: str, folder: str) -> tuple[str, ...]:
        return self.host.plugin_skill_names(plugin, skill, folder)

    def placeholders(self) -> tuple[str, ...]:
        return self.host.placeholders

    def play(self, move: Move, sandbox: Sandbox) -> Reply:
        try:
            launch = self._prepare(move, sandbox)
            parser = self._new_parser(launch)
            written = {skill.name: read_skill_text(skill.folders[0]) for skill in move.skills}
            earlier = answers_so_far(self.host.wire, sandbox) if launch.resumed else []
            finished = self._run(launch, parser)
        except InputError as error:
            return Reply(ending="login", detail=sandbox.secrets.redact(str(error)))
        except OSError as error:
            return Reply(ending="crashed", detail=f"`{self.name}` could not be set up: {error}")
        sandbox.attachments["stream.jsonl"] = finished.stdout
        if finished.stderr:
            sandbox.attachments["stderr.txt"] = finished.stderr
        reply = parser.reply(finished)
        if self.is_host and launch.doer:
            old = {answer.id for answer in earlier}
            answers = tuple(a for a in answers_so_far(self.host.wire, sandbox) if a.id not in old)
            loaded = {load.skill for load in reply.skills_loaded or ()}
            shown, listed = skills_seen(self.host.wire, sandbox, move.skills, written, loaded)
            transcript = Transcript(str(sandbox.root), listed, answers)
            sandbox.attachments[TRANSCRIPT] = dumps(transcript).encode()
            user_only = (s.name for s in move.skills if self.host.is_user_only(Path(s.folders[0])))
            reply = replace(reply, skills_shown=shown, skills_user_only=tuple(user_only))
        if self.is_host and reply.ending == "completed" and not (parser.answered or reply.usage):
            said = one_line(reply.text or finished.error_text, 300)
            detail = f"{self.host.info.title} ended without asking its model. {said}".strip()
            reply = replace(reply, ending="crashed", detail=detail)
        if reply.ending == "login" and self.gets_login:
            reply = replace(reply, detail=f"{reply.detail} {self.host.how_to_log_in}")
        return replace(reply, notes=tuple(launch.notes))

    def _prepare(self, move: Move, sandbox: Sandbox) -> Launch:
        remembers = self.is_host and "id" in move.session
        prompt = move.text if remembers else conversation(replace(move, invoke=None))
        if move.invoke:
            names = (skill.names for skill in move.skills if skill.name == move.invoke)
            prompt = self.host.invocation.format((*next(names, ()), move.invoke)[0]) + prompt
        launch = Launch(move, sandbox, prompt, Arguments(self.args), self.users_args, self.program)
        launch.readable += self.named_paths
        for server in move.mcp_servers:
            launch.readable += [word for word in server.command if os.path.isabs(word)]
        if self.is_host:
            self._caches.install(launch)
            self.host.set_up(launch)
            self.host.complete_arguments(launch)
            if launch.doer:
                launch.env |= self.host.wire.recording_variables(sandbox)
        else:
            if self.gets_login:
                self.host.set_up(launch)
            launch.args = Arguments(self.args)
            launch.env |= turn_variables(move)
            launch.readable += readable_for([self.program, *self.args], sandbox)
        if self.host.endpoint:
            launch.login = None
        passed = {name: os.environ[name] for name in self.spec.env if name in os.environ}
        launch.env = {**passed, **launch.env}
        sandbox.secrets.add_variables(launch.env)
        sandbox.secrets.add_random_looking(passed.values())
        return launch

    def _new_parser(self, launch: Launch) -> StreamParser:
        move, sandbox, kind = launch.move, launch.sandbox, self.host.parser
        if self.promptfoo and not self.is_host and kind.provider == StubParser.provider:
            kind = StubParser
        # A Promptfoo wrapper script brings its skills along itself, from wherever it likes.
        given = ["/"] if self.promptfoo and not self.is_host else self.named_paths
        given = [path for path in given if os.path.isdir(path) or path.endswith(".md")]
        skills = SkillWatch(move, sandbox, kind.provider, given=given, evidence=self.evidence)
        for load in self.declared:
            skills.add(load)
        parser = kind(move, sandbox, skills, launch.prompt)
        parser.own_sandbox = launch.own_sandbox
        return parser

    def _run(self, launch: Launch, parser: StreamParser) -> Finished:
        args, stdin = self._place_prompt(launch.args, launch.prompt)
        sandbox, timeout = launch.sandbox, launch.move.timeout
        loan = launch.login and Loan(launch.login, sandbox, timeout)

        def tick() -> bool:
            if loan:
                loan.sync(parser.answered)
            return parser.tick()

        try:
            if loan:
                loan.open()
            return sandbox.run(
                [self.program, *args],
                env=launch.env,
                stdin=stdin,
                timeout=timeout,
                keep=KEPT_STREAM,
                linger=launch.doer,
                reachable=model_addresses(self.host.info, launch),
                readable=launch.readable,
                on_line=parser.feed,
                on_tick=tick,
            )
        finally:
            if loan:
                loan.close(parser.answered)

    def _place_prompt(self, args: Sequence[str], prompt: str) -> tuple[Sequence[str], bytes]:
        """Return the arguments and stdin. Some Promptfoo adapters make the prompt an argument."""
        data = prompt.encode(errors="replace")
        is_own_adapter = self.spec.settings.get("adapter") in (None, self.host.info.dialect)
        as_argument = self.promptfoo and is_own_adapter and self.host.promptfoo_passes_prompt
        needs_stdin = len(data) > _LONGEST_ARGUMENT or prompt.startswith("-") or " " not in prompt
        if not as_argument or (self.is_host and needs_stdin):
            return args, data
        place = max((n for n, word in enumerate(args) if word == "-"), default=len(args))
        return [*args[:place], data.decode(), *args[place + 1 :]], b""
