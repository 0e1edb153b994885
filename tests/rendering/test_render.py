import base64
import io
import socket
import tomllib
import zipfile

import pytest
from PIL import Image

from eval_sandbox import rendering
from eval_sandbox.rendering import libraries, render
from tests.support import documents
from tests.support.project import REPOSITORY

WORDS = "Sales rose by a fifth"
RED = (255, 0, 0)


def colours(picture):
    return {
        colour for _, colour in Image.open(io.BytesIO(picture)).convert("RGB").getcolors(1 << 22)
    }


def red_image(kind):
    Image.new("RGB", (40, 40), RED).save(file := io.BytesIO(), kind)
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("docx", f"[Heading 1] Report\n{WORDS}\nnorth | 12"),
        ("pptx", f"[slide 1]\n{WORDS}\n[notes] Speak slowly"),
        ("xlsx", f"[sheet Sheet]\n1: {WORDS} | 2 | =B1*2"),
        ("pdf", f"[page 1]\n{WORDS}"),
    ],
)
def test_a_document_gives_its_text(kind, expected):
    assert render(getattr(documents, kind)(WORDS), f"out/A.{kind.upper()}").text == expected


def test_a_long_pdf_has_all_its_text_and_says_which_pictures_it_lacks():
    rendered = render(documents.pdf(WORDS, pages=9), "no-suffix")
    assert (rendered.text.count(WORDS), len(rendered.pictures)) == (9, 8)
    assert rendered.cut == "only its first 8 pages are pictured"


def test_a_page_gets_its_inline_images_and_no_file_or_address(tmp_path):
    (tmp_path / "red.png").write_bytes(red_image("PNG"))

    def svg(address):
        links = f'href="{address}" xmlns:x="http://www.w3.org/1999/xlink" x:href="{address}"'
        size = 'width="40" height="40"'
        return f'<svg xmlns="http://www.w3.org/2000/svg" {size}><image {size} {links}/></svg>'

    def inline(kind, data):
        return f"data:{kind};base64,{base64.b64encode(data).decode()}"

    def page(*addresses):
        nested = [inline("image/svg+xml", svg(each).encode()) for each in addresses]
        tags = [f'<img src="{a}"><link rel=stylesheet href="{a}">' for a in (*addresses, *nested)]
        return "".join(tags).encode()

    own = inline("image/png", red_image("PNG"))
    assert RED in colours(render(page(own), "a.html").pictures[0])
    assert RED in colours(render(svg(own).encode(), "a.svg").pictures[0])
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/red.png"
        outside = (address, f"{tmp_path}/red.png", f"file://{tmp_path}/red.png")
        assert RED not in colours(render(page(*outside), "a.html").pictures[0])
        assert RED not in colours(render(svg(outside[2]).encode(), "a.svg").pictures[0])
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_page_in_utf_16_is_drawn_alike():
    plain, wide = (render("<h1>Héllo".encode(each), "a.html") for each in ("utf-8", "utf-16"))
    assert plain.pictures[0] == wide.pictures[0]


def test_an_image_that_models_do_not_take_becomes_a_png():
    assert colours(render(red_image("BMP"), "a.bmp").pictures[0]) == {RED}


def test_a_damaged_file_is_told_from_one_that_meets_a_limit(monkeypatch):
    damaged = render(b"just words", "a.docx")
    assert (damaged.damaged, damaged.trouble[:25]) == (True, "it cannot be read as DOCX")
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a", "a")
        archive.filelist[0].file_size = 1 << 30
    bomb = render(file.getvalue(), "a.xlsx")
    assert (bomb.damaged, bomb.trouble) == (False, "it unpacks to more than 256 MiB")
    monkeypatch.setattr(rendering, "SECONDS", 0)
    assert render(documents.pdf(WORDS), "a.pdf").trouble.startswith("rendering it took more")


def test_a_missing_library_comes_with_the_command_that_installs_it(monkeypatch, tmp_path):
    monkeypatch.setattr(libraries, "_is_installed", lambda _: False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv(libraries.NO_INSTALL, "1")
    rendered = render(b"", "a.docx", install=True)
    assert not rendered.damaged
    assert " install " in rendered.trouble
    assert rendered.trouble.endswith(" python-docx")


def test_the_extra_and_the_pins_hold_every_library():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    extra = {line.partition(">")[0] for line in project["optional-dependencies"]["documents"]}
    assert extra == {name for kind in rendering._KINDS.values() for name in kind.packages}
    pins = {line.partition(" ;")[0] for line in libraries.PINS.read_text().splitlines()}
    tested = (REPOSITORY / "requirements/test.txt").read_text()
    assert extra <= {pin.partition("=")[0] for pin in pins}
    assert [pin for pin in pins if pin not in tested] == []
