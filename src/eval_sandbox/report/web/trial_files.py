"""Lists the files that the page offers of a trial, and loads each for drawing."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.evidence import Evidence
from eval_sandbox.model.run import Trial
from eval_sandbox.model.scenario import WHOLE_TRIAL
from eval_sandbox.rendering import can_render, render
from eval_sandbox.report.overview import Overview
from eval_sandbox.report.web.previews import DRAWN_BY_THE_PAGE, document, preview, suffix_of
from eval_sandbox.store.blobs import Blobs
from eval_sandbox.store.outputs import outputs_of


class TrialFile(NamedTuple):
    path: str
    digest: str | None
    size: int
    step: str = WHOLE_TRIAL
    shown: bool = False
    """The scenario names it under `show`."""
    left_out: str | None = None
    """Why its content was not kept."""

    @property
    def part(self) -> str:
        """The name of its content in the page. It holds the suffix, which decides the drawing."""
        return f"file-{self.digest}{suffix_of(self.path).encode(errors='replace').hex()}"

    @property
    def needs_rendering(self) -> bool:
        return suffix_of(self.path) not in DRAWN_BY_THE_PAGE and can_render(b"", self.path)

    def listed(self) -> dict[str, Any]:
        return {**self._asdict(), "part": self.part}


def files_of(view: Overview, trial: Trial, evidence: Evidence | None) -> list[TrialFile]:
    """List the `show` files, then the other outputs, with by-products last."""
    files: dict[tuple[str, str | None], TrialFile] = {
        (file.path, file.digest): TrialFile(file.path, file.digest, file.size, step.id, True)
        for step in (evidence.steps if evidence else ())
        for file in step.shown
    }
    byproducts = {change.path for change in trial.changes if change.byproduct}
    with contextlib.suppress(InputError, OSError):  # a damaged store still shows its verdicts
        outputs = outputs_of(view.store, view.run.id, trial)
        for each in sorted(outputs, key=lambda output: output.path in byproducts):
            file = TrialFile(each.path, each.digest, each.size, left_out=each.left_out)
            files.setdefault((each.path, each.digest), file)
    return list(files.values())


def content_of(
    blobs: Blobs, file: TrialFile, *, install: bool, clean: Callable[[str], str] | None = None
) -> dict[str, Any]:
    """Prepare a file for the page. `clean` rewrites the text that is shown of it."""
    try:
        content = blobs.read(file.digest or "")
    except (InputError, OSError):
        return {"kind": "lost", "trouble": "Its stored copy is damaged. `aes verify` says how."}
    if file.needs_rendering and can_render(content, file.path):
        return document(content, render(content, file.path, install=install), clean or str)
    return preview(content, file.path, clean or str)
