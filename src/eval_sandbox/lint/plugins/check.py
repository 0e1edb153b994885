"""Runs every rule on the plugins and marketplaces that a search found."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from eval_sandbox.formats.plugin import Plugin, is_plugin, read_plugin
from eval_sandbox.lint.disk import Disk
from eval_sandbox.lint.plugins.manifests import manifest_findings, read_marketplace
from eval_sandbox.lint.plugins.programs import program_findings
from eval_sandbox.lint.plugins.prompts import prompt_findings
from eval_sandbox.lint.rules import Finding, finding, restated
from eval_sandbox.model.config import Config


def findings_by_plugin(
    folders: Mapping[str, str], config: Config, disk: Disk
) -> dict[str, list[Finding]]:
    """Map each plugin's or marketplace's folder to its findings.

    `folders` maps each to where its search began. A plugin needs no manifest, so those that a
    marketplace lists are checked too.
    """
    found: dict[str, list[Finding]] = {}
    checked = set()
    excluders = {start: config.excluder(start) for start in set(folders.values())}
    for folder, start in folders.items():
        is_excluded = excluders[start]
        own, roots = read_marketplace(Path(folder), disk)
        found.setdefault(folder, []).extend(each for each in own if not is_excluded(each.file))
        for root in [*roots, Path(folder)] if is_plugin(Path(folder)) else roots:
            if root not in checked and not is_excluded(root):
                checked.add(root)
                findings = _findings(read_plugin(root), disk)
                found.setdefault(str(root), []).extend(
                    f for f in findings if not is_excluded(f.file)
                )
    return found


def _findings(plugin: Plugin, disk: Disk) -> Iterator[Finding]:
    for problem in plugin.problems:
        if problem.file and not os.path.getsize(problem.file):
            mend = "No host can load it. Fill it in, or remove it."
            yield finding("plugin-file-empty", problem.file, 1, "The file is empty.", mend)
        else:
            yield from restated("plugin-file-invalid", [problem], str(plugin.root))
    yield from manifest_findings(plugin, disk)
    yield from program_findings(plugin, disk)
    yield from prompt_findings(plugin, disk)
