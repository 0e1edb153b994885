"""Runs every rule on the plugins and marketplaces that a search found."""

from collections.abc import Callable, Iterable
from pathlib import Path

from eval_sandbox.formats.plugin import is_plugin, read_plugin
from eval_sandbox.lint.disk import Disk
from eval_sandbox.lint.plugins.manifests import manifest_findings, read_marketplace
from eval_sandbox.lint.plugins.programs import program_findings
from eval_sandbox.lint.plugins.prompts import prompt_findings
from eval_sandbox.lint.rules import Finding, restated


def findings_by_plugin(
    folders: Iterable[str], is_excluded: Callable[[Path], bool], disk: Disk
) -> dict[str, list[Finding]]:
    """Map each plugin's or marketplace's folder to its findings.

    A plugin needs no manifest, so those that a marketplace lists are checked too.
    """
    found: dict[str, list[Finding]] = {}
    roots: list[Path] = []
    for folder in folders:
        found[folder], listed = read_marketplace(Path(folder), disk)
        roots += [*listed, Path(folder)] if is_plugin(Path(folder)) else listed
    for root in dict.fromkeys(root for root in roots if not is_excluded(root)):
        plugin = read_plugin(root)
        found.setdefault(str(root), []).extend(
            [
                *restated("plugin-file-invalid", plugin.problems, str(root)),
                *manifest_findings(plugin, disk),
                *program_findings(plugin, disk),
                *prompt_findings(plugin, disk),
            ]
        )
    return {
        folder: [each for each in own if not is_excluded(Path(each.file))]
        for folder, own in found.items()
    }
