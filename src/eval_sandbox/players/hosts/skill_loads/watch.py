"""Tells from a host's calls which skills it loaded, and whose they were."""

import glob
import os
import posixpath
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from eval_sandbox.model.hosts import HOST_FOLDERS, HOSTS
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.moves import Move, SkillLoad, ToolCall
from eval_sandbox.model.paths import within
from eval_sandbox.model.shell import file_use, programs
from eval_sandbox.model.shell.command import UNKNOWN, WORKSPACE
from eval_sandbox.model.shell.reader import commands_of
from eval_sandbox.players.hosts.skill_loads.skill_evidence import SkillEvidence
from eval_sandbox.players.hosts.skill_loads.skill_text import IN_SKILLS, SkillText, head
from eval_sandbox.players.hosts.streams.loose import string
from eval_sandbox.sandbox.sandbox import Sandbox

_IN_SKILLS_FOLDER = lazy_regex(f"/{IN_SKILLS.pattern}([^/]+)")
_MENTION = lazy_regex(r"(?<![\w./~${}*@+-])[\w./~${}*@+-]*?SKILL\.md")
_LOOKING_TOOLS = frozenset({"Glob", "Grep", "LS"})
_MOST_LOADS = 1000


class Origin(NamedTuple):
    skill: str
    kind: Literal["installed", "given", "stray"]
    """`given`: it came with the fixture, the host itself or the player's own arguments."""


class SkillWatch:
    def __init__(
        self,
        move: Move,
        sandbox: Sandbox,
        provider: str,
        *,
        given: Sequence[str] = (),
        evidence: SkillEvidence | None = None,
    ) -> None:
        """`given` are the folders outside the sandbox from which the user lets skills load."""
        self.sandbox, self.provider, self.given = sandbox, provider, given
        self.evidence = evidence or SkillEvidence()
        self.wanted = move.stop_on_load
        self.installed = {skill.name: skill.folders for skill in move.skills}
        self._own_names = {n: s.name for s in move.skills for n in s.names or (s.name,)}
        self._plugin, self._withheld = move.plugin, move.withheld_skills
        self._host = next((host for host in HOSTS.values() if host.dialect == provider), None)
        self.workspaces = [str(sandbox.workspace)]
        """The workspace's path, and any other under which the host knows it, as in a container."""
        self.loads: dict[SkillLoad, None] = {}
        self.refusals: dict[str, str] = {}
        self.settled = False
        """The load that a trigger test waits for was seen."""
        first_copies = [folder for skill in move.skills for folder in skill.folders[:1]]
        self.text = SkillText(first_copies, sandbox.workspace, _other_documents(move))
        self._head = lru_cache(maxsize=64)(head)

    def add(self, load: SkillLoad) -> None:
        if len(self.loads) < _MOST_LOADS:
            self.loads[load] = None
        self.settled |= load.skill == self.wanted

    def load(self, origin: Origin, source: str) -> None:
        stray = origin.kind == "stray"
        self.add(SkillLoad(origin.skill, "native", self.provider, None, source, stray))

    def refuse(self, skill: str, reason: str) -> None:
        if len(self.refusals) < _MOST_LOADS:
            self.refusals[skill] = reason

    def text_of(self, skill: str) -> str:
        """Read the start of an installed skill's SKILL.md."""
        return "".join(self._head(f"{folder}/SKILL.md") for folder in self.installed[skill][:1])

    def own_name(self, name: str) -> str | None:
        """Return the installed skill that the host knows by this name, such as `plugin:skill`."""
        return self._own_names.get(name)

    def of_name(self, name: str) -> Origin:
        """Tell where a skill came from, when the host gave only its name."""
        if own := self.own_name(name):
            return Origin(own, "installed")
        if self._host and name in self._host.bundled_skills:
            return self._bundled(name)
        command = name.replace(":", "/")
        places = [f"{self.sandbox.workspace}/{folder}/skills/{name}" for folder in HOST_FOLDERS]
        places.append(f"{self.sandbox.workspace}/.claude/commands/{command}.md")
        if self._plugin:
            places.append(f"{self._plugin.folder}/commands/{command}.md")
        in_plugin = self._plugin and name.startswith(f"{self._plugin.name}:")
        known = in_plugin or self.given or any(map(os.path.exists, places))
        return Origin(name, "given" if known else "stray")

    def _bundled(self, name: str) -> Origin:
        """Name a bundled skill so that it cannot be taken for a skill of ours."""
        is_namesake = name in self.installed or name in self._withheld
        return Origin(f"{self._host.name}:{name}" if self._host and is_namesake else name, "given")

    def of_folder(self, folder: str, name: str = "") -> Origin:
        """Tell where a skill came from, when the host loaded or offered it from a folder."""
        origin = self.of_file(f"{folder}/SKILL.md")
        if origin and origin.kind == "installed":
            return origin
        name = name or posixpath.basename(folder)
        in_fixture = any(within(folder, workspace) for workspace in self.workspaces)
        if self._host and name in self._host.bundled_skills and not in_fixture:
            return self._bundled(name)
        return Origin(name, origin.kind if origin else "given")

    def of_file(self, written: str, cwd: str = "") -> Origin | None:
        """Find the skill that reading this file would load."""
        path = self._absolute(written, cwd)
        for name, folders in self.installed.items():
            if any(within(path, folder) for folder in folders):
                return Origin(name, "installed")
        found = _IN_SKILLS_FOLDER.search(path)
        if found and found[1] in self.installed and not os.path.exists(path[: found.end()]):
            return Origin(found[1], "installed")  # our copy, seen through another mount
        folder, file = posixpath.split(path)
        if file != "SKILL.md":
            return None
        name = posixpath.basename(folder)
        if found and found[1].startswith("."):  # a host unpacks its own skills in a hidden folder
            return self._bundled(name)
        if any(within(path, root) for root in (str(self.sandbox.root), *self.workspaces)):
            namesake = name in self.installed
            return Origin(name, "stray" if namesake else "given") if found else None
        if within(path, "/tmp") and os.path.exists(f"{self.sandbox.tmp}{path[4:]}"):
            return None  # the Doer's own draft: under bubblewrap, /tmp is the sandbox's own
        if any(within(path, given) for given in self.given):
            return Origin(name, "given")
        return Origin(name, "stray") if "/skills/" in path or os.path.exists(path) else None

    def only_loads(self, call: ToolCall, output: str) -> bool:
        """Note what a finished call loaded. True if all it did was read installed skills."""
        if call.command is not None:
            return self._command(call, call.command, output)
        if not call.failed and (name := self.evidence.skill_of(call)):
            self.add(SkillLoad(name, "mcp", self.provider, call.server, call.tool))
            return False
        path, names = string(call.args.get("path")), {call.tool, *call.portable}
        if call.failed or not _may_name_skill(path) or not (origin := self.of_file(path)):
            return False
        if "Read" in names:
            self.load(origin, call.tool)
        return origin.kind == "installed" and bool(names & {"Read", *_LOOKING_TOOLS})

    def _command(self, call: ToolCall, command: str, output: str) -> bool:
        if not _may_name_skill(command):
            return False
        missing = "No such file" in output
        clean = not call.failed and not missing and "||" not in command
        # What a substitution computes is evidence, even if only `echo` prints it.
        aimed, only_skills = False, "$(" not in command and "`" not in command
        for part in commands_of(command):
            prints, operands = file_use.only_prints(part), programs.operands(part)
            named = [word for word in (*operands, *part.inputs) if word != "]"]
            harmless = prints or file_use.only_looks(part)
            if (
                part.ran is False
                or file_use.is_idle(part)
                or (harmless and part.piped and not named)
            ):
                continue
            cwd = self._absolute(part.folder, "")
            if not harmless:
                only_skills = False
                for written in _MENTION.findall(" ".join([*part.words, part.code or ""])):
                    self._read(written, cwd, output, call.tool, clean=False)
                continue
            for written in named or ["."]:
                if prints:
                    sure = clean and (
                        os.path.exists(self._absolute(written, cwd)) or ">" not in command
                    )
                    origin = self._read(written, cwd, output, call.tool, clean=sure)
                else:
                    origin = self.of_file(written, cwd)
                aimed = True
                only_skills &= origin is not None and origin.kind == "installed"
        return aimed and only_skills

    def _read(self, written: str, cwd: str, output: str, tool: str, clean: bool) -> Origin | None:
        """Note a load if the command ended cleanly, or the file's text is in its output."""
        path = self._absolute(written, cwd)
        if written.endswith("SKILL.md") and not os.path.exists(path):
            # A glob, a variable, or a working folder that the stream does not show.
            heads = ((name, self.text_of(name)[:200].strip()) for name in self.installed)
            if shown := [Origin(name, "installed") for name, h in heads if h and h in output]:
                for each in shown:
                    self.load(each, tool)
                return shown[0]
            if "*" in written or "$" in path:
                return None
        origin = self.of_file(path)
        if origin is None:
            return None
        lines = (line.strip() for line in self._head(path).splitlines()[:50])
        if clean or any(len(line) >= 12 and line in output for line in lines):
            self.load(origin, tool)
            return origin
        return None

    def _absolute(self, path: str, cwd: str) -> str:
        path = path.replace(UNKNOWN, "$")
        for name, folder in (("~", str(self.sandbox.home)), (WORKSPACE, self.workspaces[0])):
            if within(path, name):
                path = folder + path[len(name) :]
        return posixpath.normpath(posixpath.join(cwd or self.workspaces[0], path))


def _other_documents(move: Move) -> list[str]:
    """List the instruction file, and the references that a plugin's skills share."""
    shared = glob.glob(f"{glob.escape(move.plugin.folder)}/references/*.md") if move.plugin else []
    return [*filter(None, [move.instructions]), *sorted(shared)]


def _may_name_skill(text: str) -> bool:
    return "skills/" in text or "SKILL.md" in text
