"""Turns the files that a Judge is to see into text and pictures."""

import posixpath
from collections.abc import Sequence

from eval_sandbox.engine.trials.journal import Rendered, TrialJournal
from eval_sandbox.model.evidence import NotShown, Shown
from eval_sandbox.model.record import replace
from eval_sandbox.model.text import decode
from eval_sandbox.sandbox.secrets import Secrets
from eval_sandbox.store.blobs import Blobs

MOST_PICTURES = 20


class FileRenderer:
    """Renders each file once. The journal keeps the result, so a brief is the same on a resume."""

    def __init__(
        self, journal: TrialJournal, blobs: Blobs, secrets: Secrets, sees_images: bool
    ) -> None:
        self._journal, self._blobs, self._secrets = journal, blobs, secrets
        self._sees_images = sees_images

    def render(
        self, files: Sequence[Shown], only_recorded: bool = False, room: int = MOST_PICTURES
    ) -> tuple[tuple[Shown, ...], tuple[NotShown, ...]]:
        """Return the files with at most `room` pictures added, and what the Judge will miss."""
        shown, missed = [], []
        room -= sum(file.is_image for file in files)
        for file in files:
            made = self._rendered(file, only_recorded)
            pictures = made.pictures[: max(0, room)]
            room -= len(pictures)
            shown.append(replace(file, text=made.text, pictures=pictures))
            has_words = file.is_text or made.text is not None
            if made.trouble:
                reason = f"it was not rendered: {made.trouble}"
                missed.append(NotShown(file.path, reason, not (has_words or made.damaged)))
            elif pictures != made.pictures:
                reason = "the brief has no room for all its pictures"
                missed.append(NotShown(file.path, reason, ours=not has_words))
            elif made.cut:
                missed.append(NotShown(file.path, made.cut))
        return tuple(shown), tuple(missed)

    def texts(self, files: Sequence[Shown]) -> dict[str, str]:
        """Map each file's path to its own text, or to the text that was rendered of it."""
        digests = {file.path: file.digest if file.is_text else file.text for file in files}
        return {path: decode(self._blobs.read(each)) for path, each in digests.items() if each}

    def _rendered(self, file: Shown, only_recorded: bool) -> Rendered:
        from eval_sandbox.rendering import can_render, render

        key = f"{file.digest}{posixpath.splitext(file.path)[1]}/{self._sees_images}"
        if (recorded := self._journal.renderings.get(key)) is not None:
            return recorded
        if file.is_image or only_recorded:
            return Rendered()
        data = self._blobs.read(file.digest)
        if file.is_text and not can_render(data, file.path, as_text=not self._sees_images):
            return Rendered()
        done = render(data, file.path, pictures=self._sees_images, install=True)
        if done.trouble and not done.damaged:  # not recorded, so that a regrade tries again
            return Rendered(trouble=done.trouble)
        if not (done.trouble or done.text or done.pictures or self._sees_images or file.is_text):
            return Rendered(trouble="it has no text, and the Judge cannot see images")
        text = None if done.text is None else self._secrets.redact(done.text)
        made = Rendered(
            None if text is None else self._blobs.put(text.encode(errors="replace")),
            tuple(map(self._blobs.put, done.pictures)),
            done.cut,
            done.trouble and self._secrets.redact(done.trouble),
            done.damaged,
        )
        return self._journal.renderings.add(made, key)
