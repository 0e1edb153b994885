"""The program that reads one untrusted file from stdin, and prints its rendering as JSON.

It imports nothing of `aes`, and each library only when a file needs it.
"""

import base64
import contextlib
import io
import json
import resource
import sys
import zipfile
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

MOST_CHARACTERS = 1_000_000
MOST_PICTURES = 8
LONGEST_SIDE = 1400
"""Pixels."""
MOST_UNPACKED = 256 << 20
MOST_MEMORY = 2 << 30

_SCREEN = (1280, 1400)
"""The width and the height of one picture of a web page."""


class OverLimit(Exception):
    pass


class Picture(NamedTuple):
    """A page that is drawn only if it is wanted."""

    draw: Callable[[io.BytesIO], object]


Parts = Iterator[str | Picture]


def pdf(data: bytes) -> Parts:
    import pypdfium2

    for number, page in enumerate(pypdfium2.PdfDocument(data), 1):
        yield f"[page {number}]"
        yield page.get_textpage().get_text_bounded().replace("\r\n", "\n")

        def draw(file: io.BytesIO, page: Any = page) -> None:
            page.render(scale=LONGEST_SIDE / max(page.get_size())).to_pil().save(file, "PNG")

        yield Picture(draw)


def docx(data: bytes) -> Parts:
    import docx
    from docx.table import Table

    def blocks(container: Any) -> Iterator[str]:
        for block in container.iter_inner_content():
            if isinstance(block, Table):
                for row in block.rows:
                    yield " | ".join(" ".join(blocks(cell)) for cell in row.cells)
                continue
            # `block.text` would miss tracked insertions and text boxes.
            runs = block._p.xpath(".//w:r[not(ancestor::*[local-name()='Fallback'])]")
            if text := "".join(run.text for run in runs):
                style = block.style.name if block.style else "Normal"
                yield text if style == "Normal" else f"[{style}] {text}"

    document = docx.Document(_archive(data))
    yield from blocks(document)
    for section in document.sections:
        for label, part in (("header", section.header), ("footer", section.footer)):
            if not part.is_linked_to_previous:
                yield from (f"[{label}] {line}" for line in blocks(part))


def pptx(data: bytes) -> Parts:
    import pptx

    def words(shapes: Any) -> Iterator[str]:
        for shape in shapes:
            if hasattr(shape, "shapes"):
                yield from words(shape.shapes)
            elif shape.has_text_frame:
                yield shape.text_frame.text.replace("\v", "\n")
            elif getattr(shape, "has_table", False):
                yield from (" | ".join(c.text for c in row.cells) for row in shape.table.rows)
            elif getattr(shape, "has_chart", False):
                for plot in shape.chart.plots:
                    yield f"[chart] {' | '.join(map(str, plot.categories))}"
                    yield from (f"{s.name}: {' | '.join(map(str, s.values))}" for s in plot.series)
            else:
                yield f"[{shape.name}]"

    for number, slide in enumerate(pptx.Presentation(_archive(data)).slides, 1):
        yield f"[slide {number}]"
        yield from filter(None, words(slide.shapes))
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame):
            yield f"[notes] {notes.text}"


def xlsx(data: bytes) -> Parts:
    import openpyxl

    def cell(written: Any, computed: Any) -> str:
        if written is None or computed in (None, written):
            return "" if written is None else str(getattr(written, "text", written))
        return f"{computed} ({getattr(written, 'text', written)})"

    books = [
        openpyxl.load_workbook(_archive(data), read_only=True, data_only=values, keep_links=False)
        for values in (False, True)
    ]
    for sheets in zip(*(book.worksheets for book in books), strict=True):
        yield f"[sheet {sheets[0].title}]"
        for sheet in sheets:
            sheet.reset_dimensions()  # the size that a file declares may be wrong
        for number, rows in enumerate(zip(*(sheet.values for sheet in sheets), strict=True), 1):
            if any(value is not None for value in rows[0]):
                yield f"{number}: {' | '.join(map(cell, *rows))}"


def html(data: bytes) -> Parts:
    import plutoprint

    book = _laid_out(data.decode(json.detect_encoding(data), "replace").encode(), "text/html")
    width, height = _SCREEN
    whole = max(1, int(book.get_document_height()))
    for top in range(0, whole, height):

        def draw(file: io.BytesIO, top: int = top) -> None:
            canvas = plutoprint.ImageCanvas(width, min(height, whole - top))
            canvas.clear_surface(1, 1, 1, 1)
            canvas.translate(0, -top)
            book.render_document(canvas)
            canvas.write_to_png_stream(file)

        yield Picture(draw)


def svg(data: bytes) -> Parts:
    import plutoprint

    book = _laid_out(data, "image/svg+xml")
    width, height = max(1, book.get_document_width()), max(1, book.get_document_height())
    scale = min(4, LONGEST_SIDE / max(width, height))

    def draw(file: io.BytesIO) -> None:
        canvas = plutoprint.ImageCanvas(max(1, int(width * scale)), max(1, int(height * scale)))
        canvas.clear_surface(1, 1, 1, 1)
        canvas.scale(scale, scale)
        book.render_document(canvas)
        canvas.write_to_png_stream(file)

    yield Picture(draw)


def image(data: bytes) -> Parts:
    from PIL import Image

    # Pillow would hand other formats, such as EPS, to outside programs.
    opened = Image.open(io.BytesIO(data), formats=("BMP", "TIFF", "ICO", "AVIF"))
    opened.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    yield Picture(lambda file: opened.convert("RGBA").save(file, "PNG"))


CONVERTERS = {each.__name__: each for each in (pdf, docx, pptx, xlsx, html, svg, image)}


def _laid_out(data: bytes, media_type: str) -> Any:
    """Lay out a page as a screen would. No script runs, and only `data:` addresses load."""
    import plutoprint

    class InlineOnly(plutoprint.ResourceFetcher):
        def fetch_url(self, url: str) -> Any:
            inline = url.startswith("data:")
            return plutoprint.default_resource_fetcher.fetch_url(url) if inline else None

    size = plutoprint.PageSize(_SCREEN[0] * plutoprint.UNITS_PX, 800 * plutoprint.UNITS_PX)
    book = plutoprint.Book(size, plutoprint.PAGE_MARGINS_NONE, plutoprint.MEDIA_TYPE_SCREEN)
    book.custom_resource_fetcher = InlineOnly()
    book.load_data(data, media_type)
    return book


def _archive(data: bytes) -> io.BytesIO:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED:
            raise OverLimit(f"it unpacks to more than {MOST_UNPACKED >> 20} MiB")
    return io.BytesIO(data)


def gather(parts: Parts, wants_pictures: bool) -> dict[str, Any]:
    """Collect the parts up to the limits."""
    lines, pictures, room, cut = [], list[str](), MOST_CHARACTERS, None
    for part in parts:
        if isinstance(part, str):
            lines.append(part[:room])
            if (room := room - len(part) - 1) < 0:
                cut = f"its text is cut after {MOST_CHARACTERS:,} characters"
                break
        elif wants_pictures and len(pictures) < MOST_PICTURES:
            part.draw(file := io.BytesIO())
            pictures.append(base64.b64encode(file.getvalue()).decode())
        elif wants_pictures:
            cut = f"only its first {MOST_PICTURES} pages are pictured"
            if not lines:
                break
    return {
        "text": "\n".join(lines) if lines or not pictures else None,
        "pictures": pictures,
        "cut": cut,
    }


def main() -> None:
    converter, wants_pictures, seconds, paths = json.loads(sys.argv[1])
    sys.path[:0] = paths
    # The limit on processor time ends this process even if `aes` was killed.
    for limit, most in (
        (resource.RLIMIT_AS, MOST_MEMORY),
        (resource.RLIMIT_CPU, seconds),
        (resource.RLIMIT_CORE, 0),
    ):
        with contextlib.suppress(ValueError, OSError):  # macOS may refuse a limit on memory
            resource.setrlimit(limit, (most, most))
    try:
        answer = gather(CONVERTERS[converter](sys.stdin.buffer.read()), wants_pictures)
    except (OverLimit, MemoryError, RecursionError, ImportError) as error:
        answer = {"trouble": str(error) or "it needs too much memory", "damaged": False}
    except Exception as error:
        answer = {"trouble": f"it cannot be read as {converter.upper()}: {error}", "damaged": True}
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
