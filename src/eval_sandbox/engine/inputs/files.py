"""Reads the user's skills, fixtures and programs into the store, each once."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path

from eval_sandbox.engine.inputs.digests import scenario_digest
from eval_sandbox.engine.inputs.git import git
from eval_sandbox.engine.inputs.programs import programs_of
from eval_sandbox.engine.inputs.used_files import UsedFiles, is_program, is_stray
from eval_sandbox.model.errors import InputError
from eval_sandbox.model.hosts import HOST_FOLDERS, INSTRUCTION_FILES
from eval_sandbox.model.record import digest, digest_of
from eval_sandbox.model.scenario import Placed, Scenario, Skill, Subject
from eval_sandbox.model.tree import FOLDER, Tree, content, file_entry, parents
from eval_sandbox.sandbox.files import attributes, git_links
from eval_sandbox.sandbox.files.attributes import Attributes
from eval_sandbox.sandbox.files.snapshot import hash_file
from eval_sandbox.sandbox.originals import FolderReader, own_files
from eval_sandbox.store.blobs import Blobs
from eval_sandbox.store.runs import RunStore

_LARGEST_HASHED = 16 << 20


class _InMemory(Blobs):
    """Writes nothing, for choosing and previewing a run. That reads subjects, but no fixture."""

    def __init__(self) -> None:
        super().__init__(Path(os.devnull))
        self._contents: dict[str, bytes] = {}

    def put(self, data: bytes) -> str:
        self._contents[name := digest(data)] = data
        return name

    def read(self, digest: str) -> bytes:
        return self._contents[digest]


class InputFiles:
    def __init__(
        self, store: RunStore | None, scenarios: Sequence[Scenario], used: UsedFiles | None = None
    ) -> None:
        """No fixture or skill will hold the answers of any of `scenarios`.

        Without a `store`, nothing is written to disk.
        """
        # It imports the readers of files, which `aes resume` does not need.
        from eval_sandbox.engine.inputs.subjects import SubjectReader

        self.blobs, self.used = store.blobs if store else _InMemory(), used or UsedFiles()
        self.answers = {path for scenario in scenarios for path in answers_of(scenario)}
        self.reader = FolderReader(
            self.blobs.put, self.answers | ({str(store.out)} if store else set())
        )
        self.subjects = SubjectReader(self.blobs, self.reader, scenarios, self.used.deleted_in)
        self._digests: dict[object, str] = {}
        self._attributes: dict[object, Attributes] = {}
        self._histories: dict[object, bool] = {}

    def skill(self, skill: Skill) -> str:
        return self.subjects.skill(skill.path)

    def other_skills(self, scenario: Scenario) -> dict[str, str]:
        others = (*scenario.supporting_skills, *scenario.distractor_skills)
        return {skill.name: self.skill(skill) for skill in others}

    def hidden(self, scenario: Scenario) -> str:
        """Store what only verifiers get."""
        folder = self._folder(scenario.hidden, ())
        return self._without_strays(self._with_placed_files(folder, scenario.hidden_files))

    def programs(self, scenario: Scenario) -> dict[str, str]:
        return {path: self._file(path) for path in programs_of(scenario)}

    def companions(self, scenario: Scenario) -> dict[str, str]:
        """Store the helpers of the scenario's programs, and the data beside them."""
        programs = programs_of(scenario)
        folders = set(map(os.path.dirname, programs))
        return {
            path: self._file(path)
            for path in self.used.by(programs)
            if path != scenario.source and os.path.isfile(path)
            if os.path.dirname(path) in folders or is_program(path)
        }

    def scenario_digest(self, scenario: Scenario) -> str:
        hidden = self.hidden(scenario) if scenario.hidden_paths else None
        named = [hidden, self.other_skills(scenario), sorted(self.companions(scenario).values())]
        return scenario_digest(scenario, self.programs(scenario), named)

    def fixture_digest(self, scenario: Scenario) -> str:
        """Hash the fixture without stray files. Workspaces keep them: a task may be to tidy up."""
        contents = self._without_strays(self.fixture(scenario))
        # Times are no input, since each checkout has others.
        modes = attributes.unusual_modes(self.fixture_attributes(scenario))
        modes = {path: mode for path, mode in modes.items() if not is_stray(path)}
        return digest_of([contents, modes]) if modes else contents

    def fixture(self, scenario: Scenario) -> str:
        """Store the fixture, with the scenario's `files` laid over it."""
        key = scenario.fixture, self.left_out(scenario), scenario.files
        if key not in self._digests:
            self._digests[key] = self._with_placed_files(self._folder(*key[:2]), scenario.files)
        return self._digests[key]

    def fixture_attributes(self, scenario: Scenario) -> Attributes:
        """Read the modes and times of the fixture and of the scenario's `files`."""
        key = self.fixture(scenario), scenario.fixture, scenario.files
        if key not in self._attributes:
            tree = self.blobs.tree(key[0])
            found = attributes.read(scenario.fixture, tree) if scenario.fixture else {}
            for placed in scenario.files:
                found.pop(placed.at, None)
                if placed.content is None:
                    found |= attributes.read(placed.source, tree, placed.at.removesuffix("."))
            self._attributes[key] = found
        return self._attributes[key]

    def left_out(self, scenario: Scenario) -> tuple[str, ...]:
        """List what the fixture holds that the Doer must not get: answers, and the subject."""
        if scenario.fixture is None:
            return ()
        root = os.path.realpath(scenario.fixture)
        found = self.reader.answers_in(root)
        source = Path(os.path.realpath(scenario.source))
        if source.is_relative_to(root):  # scenarios that lie together often share their answers
            found += [str(path.relative_to(root)) for path in _scenarios_beside(source)]
        for path in self._copies_in(root, scenario):
            if path.startswith(f"{root}/") and os.path.lexists(path):
                found.append(path[len(root) + 1 :])
        in_history = (
            found and os.path.exists(f"{root}/.git") and self._in_history(root, tuple(found))
        )
        if in_history or self._shares_history_with_answers(root, scenario):
            found.append(".git")
        return tuple(sorted(set(found)))

    def _copies_in(self, root: str, scenario: Scenario) -> Iterator[str]:
        """Yield where a fixture may hold what we install.

        Such a copy would load in place of ours, and in the arm that should go without.
        """
        subject, installed = scenario.subject, installed_by(scenario)
        yield from (os.path.realpath(each.path) for each in installed)
        package = subject and self.subjects.stored(subject, scenario.standalone, None).package
        names = {each.name for each in installed} | set(package.skills if package else ())
        yield from (f"{root}/{folder}/skills/{name}" for folder in HOST_FOLDERS for name in names)
        if subject and package and subject.kind == "plugin":  # the fixture may be the plugin
            yield from (os.path.realpath(f"{subject.path}/{f}") for f in package.skills.values())
        if subject and subject.kind == "instructions":
            yield from (f"{root}/{name}" for name in INSTRUCTION_FILES)

    def _shares_history_with_answers(self, root: str, scenario: Scenario) -> bool:
        """Tell whether `root` is a git worktree of the repository that holds the answers."""
        own, shared = git_links.repository_behind(f"{root}/.git") or (root, root)
        main = os.path.dirname(shared)
        skills = (os.path.realpath(skill.path) for skill in installed_by(scenario))
        paths = [path for path in (*answers_of(scenario), *skills) if path.startswith(f"{main}/")]
        inside = tuple(os.path.relpath(path, main) for path in paths)
        return own != shared and bool(inside) and self._in_history(main, inside)

    def _in_history(self, root: str, paths: tuple[str, ...]) -> bool:
        """Tell whether the fixture's own git history would reveal these paths."""
        if (root, paths) not in self._histories:
            literal = ["--", *(f":(literal){path}" for path in paths)]
            questions = (["ls-files"], ["log", "--all", "-1", "--format=%H"])
            answers = (git(Path(root), *question, *literal) for question in questions)
            self._histories[root, paths] = any(answer.stdout for answer in answers)
        return self._histories[root, paths]

    def _with_placed_files(self, digest: str, files: Sequence[Placed]) -> str:
        if not files:
            return digest
        tree = dict(self.blobs.tree(digest))
        for placed in files:
            tree.update(dict.fromkeys(parents(placed.at), FOLDER))
            if placed.content is not None:
                data = placed.content.encode()
                tree[placed.at] = file_entry(self.blobs.put(data), executable=False)
                continue
            if not os.path.isdir(placed.source):
                tree[placed.at] = self.reader.file(placed.source)
                continue
            source = os.path.realpath(placed.source)
            below = self.reader.folder(source, self.reader.answers_in(source))
            if placed.at != ".":
                below = {placed.at: FOLDER} | {f"{placed.at}/{p}": e for p, e in below.items()}
            tree.update(below)
        return self.blobs.put_tree(tree)

    def _folder(self, path: str | None, left_out: tuple[str, ...]) -> str:
        if (path, left_out) not in self._digests:
            if path and not os.path.isdir(path):
                raise InputError("this folder is not there", path)
            tree = self.reader.folder(path, left_out) if path else {}
            self._digests[path, left_out] = self.blobs.put_tree(tree)
        return self._digests[path, left_out]

    def _file(self, path: str) -> str:
        if path not in self._digests:
            self._digests[path] = content(self.reader.file(path)) or ""
        return self._digests[path]

    def _without_strays(self, digest: str) -> str:
        if digest not in self._digests:
            whole = self.blobs.tree(digest)
            tree: Tree = {path: entry for path, entry in whole.items() if not is_stray(path)}
            self._digests[digest] = digest if len(tree) == len(whole) else self.blobs.put_tree(tree)
        return self._digests[digest]


def digest_of_files(paths: Iterable[str]) -> str:
    """Hash files by name and content, without storing them. What is large counts by its size."""
    return digest_of(sorted((os.path.basename(path), _fingerprint(path)) for path in paths))


def _fingerprint(path: str) -> str:
    try:
        if os.path.isdir(path):
            files = (f"{above}/{name}" for above, _, names in os.walk(path) for name in names)
            kept = (file for file in files if os.path.isfile(file) and not is_stray(file))
            return digest_of(sorted((file[len(path) :], os.path.getsize(file)) for file in kept))
        size = os.path.getsize(path)
        return hash_file(path) if size <= _LARGEST_HASHED and os.path.isfile(path) else str(size)
    except OSError:
        return "unreadable"


def installed_by(scenario: Scenario) -> list[Skill | Subject]:
    """List the subject, if there is one, and the skills that are installed beside it."""
    every = (scenario.subject, *scenario.supporting_skills, *scenario.distractor_skills)
    return [each for each in every if each]


@lru_cache(maxsize=64)
def _scenarios_beside(source: Path) -> list[Path]:
    from eval_sandbox.formats.suite import find_test_files

    return [path for path in find_test_files(source.parent) if path.parent == source.parent]


def answers_of(scenario: Scenario) -> list[str]:
    """List the real paths of the files that would give the scenario's answer away."""
    paths = [
        scenario.source,
        *scenario.other_sources,
        *own_files(chain(scenario.solution, *scenario.bad_solutions)),
        *scenario.hidden_paths,
    ]
    return [os.path.realpath(path) for path in paths]
