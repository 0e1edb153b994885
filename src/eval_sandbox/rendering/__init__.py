"""Turns a file into text and pictures, for the Judge and for the report.

The file is an agent's, so it is hostile. A process of its own reads it, with limits on time and
memory, an empty environment, and libraries that are set to fetch nothing.
"""

import base64
import json
import posixpath
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from eval_sandbox.model.images import image_type
from eval_sandbox.model.record import Record
from eval_sandbox.model.text import one_line
from eval_sandbox.rendering.libraries import Unavailable, import_paths

LARGEST_FILE = 32 << 20
SECONDS = 60

_CONVERTERS = Path(__file__).with_name("converters.py")


class _Kind(NamedTuple):
    converter: str
    """A key of `converters.CONVERTERS`."""
    packages: tuple[str, ...]


_PDF = _Kind("pdf", ("pillow", "pypdfium2"))
_KINDS = {
    ".pdf": _PDF,
    ".docx": _Kind("docx", ("python-docx",)),
    ".pptx": _Kind("pptx", ("python-pptx",)),
    **dict.fromkeys((".xlsx", ".xlsm"), _Kind("xlsx", ("openpyxl",))),
    **dict.fromkeys((".html", ".htm"), _Kind("html", ("plutoprint",))),
    ".svg": _Kind("svg", ("plutoprint",)),
    **dict.fromkeys((".bmp", ".tif", ".tiff", ".ico", ".avif"), _Kind("image", ("pillow",))),
}


class Rendering(Record, frozen=True):
    text: str | None = None
    """A document's words. A file that is text itself, such as HTML or CSV, needs none."""
    pictures: tuple[bytes, ...] = ()
    """PNG images, one for each page."""
    cut: str | None = None
    """What a limit left out."""
    trouble: str | None = None
    """Why nothing was rendered."""
    damaged: bool = False
    """The trouble lies in the file, and not in a limit or a missing library."""


def can_render(data: bytes, name: str, *, as_text: bool = False) -> bool:
    """Tell whether `render` knows this kind of file. Plain text and web images need no help."""
    kind = _kind_of(data, name)
    return kind is not None and not (as_text and kind.converter in ("html", "svg", "image"))


def render(data: bytes, name: str, *, pictures: bool = True, install: bool = False) -> Rendering:
    """Render a file, or say why not. With `install`, a missing library is downloaded first."""
    kind = _kind_of(data, name)
    if kind is None:
        return Rendering(trouble="aes cannot render this kind of file")
    if len(data) > LARGEST_FILE:
        return Rendering(trouble=f"it is over the limit of {LARGEST_FILE >> 20} MiB")
    try:
        paths = import_paths(kind.packages, install)
        task = json.dumps([kind.converter, pictures, SECONDS, paths])
        done = subprocess.run(
            [sys.executable, "-I", str(_CONVERTERS), task],
            input=data,
            capture_output=True,
            timeout=SECONDS,
            env={},
            cwd="/",
        )
        answer = json.loads(done.stdout)
    except (Unavailable, OSError) as error:
        return Rendering(trouble=str(error))
    except subprocess.TimeoutExpired:
        return Rendering(trouble=f"rendering it took more than {SECONDS} seconds")
    except ValueError:
        return Rendering(trouble="the renderer crashed on it, or ran out of memory")
    if "trouble" in answer:
        return Rendering(trouble=one_line(answer["trouble"], 200), damaged=answer["damaged"])
    return Rendering(
        answer["text"], tuple(map(base64.b64decode, answer["pictures"])), answer["cut"]
    )


def _kind_of(data: bytes, name: str) -> _Kind | None:
    if image_type(data):
        return None
    return _PDF if data.startswith(b"%PDF-") else _KINDS.get(posixpath.splitext(name)[1].lower())
