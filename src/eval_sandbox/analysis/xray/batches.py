"""Groups skills into host runs, and installs each group as its users have it."""

import os
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from eval_sandbox.engine.inputs.subjects import SubjectReader
from eval_sandbox.formats.plugin import plugin_of
from eval_sandbox.model.package import Package
from eval_sandbox.model.paths import skill_file
from eval_sandbox.model.scenario import Skill
from eval_sandbox.players.base import Player
from eval_sandbox.players.layout import Contents, Layout, lay_out
from eval_sandbox.sandbox.originals import FolderReader
from eval_sandbox.sandbox.sandbox import Sandbox
from eval_sandbox.store.blobs import Blobs


class Batch(NamedTuple):
    """The skills that one run of a host examines."""

    skills: dict[str, Skill]
    """By the name under which each is installed."""
    plugin: Package | None = None


class Installer:
    def __init__(self, scratch: Path) -> None:
        """The skills' files are stored in `scratch`, once for all hosts."""
        self._blobs = Blobs(scratch)
        self._subjects = SubjectReader(self._blobs, FolderReader(self._blobs.put), ())

    def batches(self, skills: Sequence[Skill], standalone: bool = False) -> list[Batch]:
        """Make one batch for each plugin, and as few as possible for the other skills."""
        packages: dict[str, Package] = {}
        shipped: defaultdict[str, dict[str, Skill]] = defaultdict(dict)
        loose = []
        for skill in skills:
            if not standalone and (plugin := plugin_of(Path(skill.path))):
                package = self._subjects.plugin(str(plugin.root), None, plugin.entry)
                folder = os.path.relpath(skill.path, plugin.root)
                if package.skills.get(skill.name) == folder:
                    packages[package.files], shipped[package.files][skill.name] = package, skill
                    continue
            self._subjects.skill(skill.path)  # refuses an unreadable skill before any host starts
            loose.append(skill)
        groups = ({folder_name(each): each for each in group} for group in without_namesakes(loose))
        return [*map(Batch, groups), *(Batch(shipped[key], packages[key]) for key in shipped)]

    def install(
        self, batch: Batch, others: Sequence[Skill], player: Player, sandbox: Sandbox
    ) -> Layout:
        """Install the batch, and each of `others` whose name is still free."""
        loose = {} if batch.plugin else dict(batch.skills)
        taken = {name for skill in batch.skills.values() for name in _names(skill)}
        taken |= set(batch.plugin.skills if batch.plugin else ())
        for skill in others:
            if taken.isdisjoint(_names(skill)):
                loose[folder_name(skill)] = skill
                taken |= _names(skill)
        contents = Contents(
            {name: self._blobs.tree(self._subjects.skill(s.path)) for name, s in loose.items()},
            batch.plugin,
            self._blobs.tree(batch.plugin.files) if batch.plugin else {},
            tested=tuple(batch.skills),
        )
        layout = lay_out(contents, player, sandbox, {}, self._blobs.read)
        layout.installation(sandbox, {}, self._blobs.read).install({})
        for installed in layout.skills:
            if installed.name in loose:
                _keep_link(loose[installed.name], Path(installed.folders[0]), sandbox)
        return layout


def folder_name(skill: Skill) -> str:
    """Return the name to install a skill under: its folder's, unless that is just `skill`."""
    name = os.path.basename(skill.path)
    return skill.name if name == "skill" else name


def without_namesakes(skills: Sequence[Skill]) -> list[list[Skill]]:
    """Split skills into groups in which no two share a name, since a host keeps only one."""
    groups: list[tuple[list[Skill], set[str]]] = []
    for skill in skills:
        free = (group for group in groups if group[1].isdisjoint(_names(skill)))
        if (group := next(free, None)) is None:
            groups.append(group := ([], set()))
        group[0].append(skill)
        group[1].update(_names(skill))
    return [members for members, _ in groups]


def _names(skill: Skill) -> set[str]:
    """Return both names of a skill: some hosts go by the frontmatter, some by the folder."""
    return {skill.name.lower(), folder_name(skill).lower()}


def _keep_link(skill: Skill, copy: Path, sandbox: Sandbox) -> None:
    """Make the copy's SKILL.md a link if the author's is one, since not every host follows it."""
    if (file := skill_file(Path(skill.path))) and file.is_symlink():
        (copy / file.name).unlink(missing_ok=True)
        (copy / file.name).symlink_to(shutil.copy(file, sandbox.home / f"{copy.name}.md"))
