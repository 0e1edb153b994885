"""Reads what surrounds a Vally stimulus: its environment, `.vally.yaml` and parameters."""

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eval_sandbox.formats.commands import absolute
from eval_sandbox.formats.foreign.imported import refuse_keys
from eval_sandbox.formats.foreign.inputs import PlacedFiles
from eval_sandbox.formats.foreign.ownership import skills_in, skills_named
from eval_sandbox.formats.foreign.servers import SERVERS, read_servers
from eval_sandbox.formats.parsing.documents import read_document
from eval_sandbox.formats.parsing.schema import (
    ANYTHING,
    TEXT,
    TEXTS,
    WORDS,
    mapping_of,
    read_mapping,
    shipped,
)
from eval_sandbox.formats.parsing.tree import Map, Position, Seq, bare
from eval_sandbox.formats.source import Source
from eval_sandbox.formats.verifiers import report_missing
from eval_sandbox.model.lazy_regex import lazy_regex
from eval_sandbox.model.scenario import Mock, Placed, Skill
from eval_sandbox.model.text import one_line

KEYS = ("environment", "agent_environment", "grading_environment")
_FILES = {
    "type": "array",
    "items": mapping_of({"src": WORDS, "dest": WORDS, "content": TEXT}, "dest", others=True),
}
_ENVIRONMENT = mapping_of(
    {
        "skills": TEXTS,
        "files": _FILES,
        "commands": TEXTS,
        "commandTimeout": ANYTHING,
        "env": shipped("scenario")["properties"]["env"],
        "git": mapping_of(dict.fromkeys(("url", "source", "ref"), WORDS), others=True),
        "mcpServers": SERVERS,
    },
    others=True,
)
_CHECK_OUT = (
    "git update-ref --no-deref HEAD {} && git read-tree HEAD"
    " && git ls-files -dz | git checkout-index -z --stdin"
)
"""Checks out a commit, but keeps the files that the test has laid over it."""
_PARAMETER = lazy_regex(r"\$\$\{|\$\{([A-Za-z_]\w*)(?:=([^}]*))?\}")


def read_settings(source: Source) -> Map:
    """Read the nearest `.vally.yaml`. Its position tells where its paths start."""
    for folder in source.folders_above():
        if os.path.isfile(path := folder / ".vally.yaml"):
            document = read_document(path)
            return document if isinstance(document, Map) else Map(Position(str(path)))
    return Map(source.position)


def read_parameters(settings: Map, source: Source) -> dict[str, Any]:
    """Return the project's parameters, with those of the file beside this one over them."""
    beside = source.path.with_suffix(".params.yaml")
    own = read_document(source.beside(beside).path) if os.path.isfile(beside) else None
    tables = [each.get("params") for each in (settings, own) if isinstance(each, Map)]
    return {name: each[name] for each in tables if isinstance(each, Map) for name in each}


def fill_in(value: Any, parameters: dict[str, Any], position: Position, source: Source) -> Any:
    """Copy a value, with each `${NAME}` or `${NAME=default}` in its texts replaced."""

    def filled(match: re.Match[str]) -> str:
        given = parameters.get(match[1], match[2]) if match[1] else "${"
        if isinstance(given, list):
            source.problems.unsupported(position, f"The parameter `{match[1]}` has several values.")
        return match[0] if given is None else str(given)

    if isinstance(value, Map):
        mapping = value.without()
        mapping.update(
            {k: fill_in(item, parameters, value.at(k), source) for k, item in value.items()}
        )
        return mapping
    if isinstance(value, Seq):
        sequence = Seq(value.position)
        for item, place in value.entries():
            sequence.put(fill_in(item, parameters, place, source), place)
        return sequence
    return _PARAMETER.sub(filled, value) if isinstance(value, str) else value


@dataclass
class Environment:
    """The environments of a file and of one stimulus, joined."""

    source: Source
    settings: Map
    inputs: PlacedFiles
    skills: list[Skill] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    servers: dict[str, Mock] = field(default_factory=dict)
    graders_files: list[Map] = field(default_factory=list)
    git: Map | None = None
    checkout: list[str] = field(default_factory=list)
    """The set-up lines that fill the workspace from `git`."""

    def add(self, holder: Map) -> None:
        problems = self.source.problems
        if holder.get("grading_environment"):
            schema = mapping_of({"files": _FILES}, others=True)
            written, position = holder["grading_environment"], holder.at("grading_environment")
            self.graders_files += read_mapping(written, schema, position, "it", problems).get(
                "files", ()
            )
        key = "agent_environment" if "agent_environment" in holder else "environment"
        written, position = holder.get(key), holder.at(key)
        if isinstance(written, str):
            named = self.settings.get("environments")
            if not isinstance(named, Map) or written not in named:
                problems.add(position, f"`.vally.yaml` has no environment `{one_line(written)}`.")
                return
            written, position = named[written], named.at(written)
        if written is not None:
            self._add(read_mapping(written, _ENVIRONMENT, position, f"`{key}`", problems))

    def _add(self, fields: Map) -> None:
        problems = self.source.problems
        bases = list(dict.fromkeys([Path(fields.position.file).parent, self.source.base]))
        refuse_keys(fields, dict.fromkeys(fields.without(*_ENVIRONMENT["properties"])), problems)
        for written, position in fields.entries("skills"):
            self._add_skills(written, bases[0], position)
        for file in fields.get("files", ()):
            if file.get("dest_root", "workdir") != "workdir":
                problems.unsupported(
                    file.at("dest_root"), "Files outside the workspace are not supported."
                )
            elif "content" in file:
                self.inputs.add_text(file.get("dest", "."), file["content"], file.position)
            elif "src" in file:
                self.inputs.add(file["src"], bases, file.get("dest", "."), file.position)
            else:
                problems.add(file.position, "The file has no `src`.")
        if "git" in fields:
            self.git = fields["git"]
        self.setup += fields.get("commands", ())
        self.variables.update(bare(fields.get("env", {})))
        # Vally is started in the folder of its settings.
        top = Path(self.settings.position.file).parent
        for server in read_servers(fields.get("mcpServers", {}), bases[0], top, self.source):
            self.servers[server.name] = server

    def _add_skills(self, written: str, base: Path, position: Position) -> None:
        path = absolute(written, base)
        folder = path.parent if path.name.lower() == "skill.md" else path
        found = skills_in(folder, self.source) or skills_named(written, self.source)[:1]
        if not found:
            report_missing("skill", written, base, position, self.source.problems)
        self.skills += found

    def add_repository(self) -> None:
        """Make the workspace a checkout of the last `git` that was given."""
        if (git := self.git) is None:
            return
        ref = git.get("ref", "HEAD")
        if "url" in git:
            depth = ["--depth", "1"] if git.get("shallow") is True else []
            fetch = shlex.join(["git", "fetch", "-q", *depth, "--", git["url"], ref])
            self.checkout = [f"git init -q . && {fetch}", _CHECK_OUT.format("FETCH_HEAD^0")]
        elif "source" not in git:
            self.source.problems.add(git.position, "`git` needs `url` or `source`.")
        elif self._is_fit_for_a_worktree(git):
            self.inputs.add(f"{git['source']}/.git", [self.source.base], ".git", git.at("source"))
            self.checkout = [_CHECK_OUT.format(shlex.quote(f"{ref}^0"))]

    def _is_fit_for_a_worktree(self, git: Map) -> bool:
        """Tell whether `source` is a clone whose whole history the Doer may have, or report."""
        problems, written = self.source.problems, one_line(git["source"])
        folder = absolute(git["source"], self.source.base)
        if os.path.isdir(folder) and self.source.path.resolve().is_relative_to(folder.resolve()):
            message = f"A worktree of `{written}` would hand the Doer this test and its answers."
            problems.unsupported(git.at("source"), message, "Name the inputs under `files`.")
        elif not os.path.isdir(folder / ".git"):
            message = f"There is no clone at `{written}` to make the worktree from."
            problems.add(git.at("source"), message, "Clone the repository there.")
        else:
            return True
        return False

    def hidden_files(self) -> tuple[Placed, ...]:
        """Return the files of `grading_environment`, which only verifiers get."""
        files = PlacedFiles(self.source)
        for file in self.graders_files:
            if "src" in file:
                files.add(file["src"], [self.source.base], file.get("dest", "."), file.position)
            else:
                self.source.problems.add(file.position, "The file has no `src`.")
        return files.placed
