#!/usr/bin/env python3
"""Build a Tidewater deck from an outline on stdin. Usage: build_deck.py OUT.pptx"""

import sys
import zipfile
from xml.sax.saxutils import escape

NAVY, CORAL, SAND = "12304F", "E8604C", "FAF5EB"
TYPEFACE = "Georgia"
FOOTER = "Tidewater · Across, on time"
WIDTH, HEIGHT, MARGIN = 12192000, 6858000, 762000

OOXML = "http://schemas.openxmlformats.org"
RELATION = f"{OOXML}/officeDocument/2006/relationships"
NAMESPACES = (
    f'xmlns:a="{OOXML}/drawingml/2006/main" xmlns:r="{RELATION}" '
    f'xmlns:p="{OOXML}/presentationml/2006/main"'
)
MASTER = "ppt/slideMasters/slideMaster1.xml"
LAYOUT = "ppt/slideLayouts/slideLayout1.xml"
THEME = "ppt/theme/theme1.xml"
ACCENTS = [f"accent{number}" for number in range(1, 7)]


def read_outline(text):
    slides = []
    for number, line in enumerate(text.splitlines(), 1):
        mark, _, words = line.strip().partition(" ")
        if mark in ("#", "##") and 0 < len(words) <= 60:
            slides.append((words, []))
        elif mark == "-" and slides and len(slides[-1][1]) < 4 and 0 < len(words) <= 80:
            slides[-1][1].append(words)
        elif mark:
            sys.exit(
                f"Line {number}: expected `## a title` of up to 60 characters, "
                "or one of its four `- lines` of up to 80."
            )
    return slides or sys.exit("The outline is empty.")


def fill(colour):
    return f'<a:solidFill><a:srgbClr val="{colour}"/></a:solidFill>'


def paragraph(text, points, colour, bullet=False):
    style = (
        '<a:pPr marL="360000" indent="-360000"><a:spcBef><a:spcPts val="1400"/></a:spcBef>'
        '<a:buChar char="•"/></a:pPr>'
        if bullet
        else '<a:pPr algn="l"><a:buNone/></a:pPr>'
    )
    return (
        f'<a:p>{style}<a:r><a:rPr sz="{points * 100}">{fill(colour)}'
        f'<a:latin typeface="{TYPEFACE}"/></a:rPr><a:t>{escape(text)}</a:t></a:r></a:p>'
    )


def shape(number, name, top, height, paragraphs="", placeholder="", paint=""):
    return (
        f'<p:sp><p:nvSpPr><p:cNvPr id="{number}" name="{name}"/><p:cNvSpPr/>'
        f"<p:nvPr>{placeholder}</p:nvPr></p:nvSpPr>"
        f'<p:spPr><a:xfrm><a:off x="{MARGIN}" y="{top}"/>'
        f'<a:ext cx="{WIDTH - 2 * MARGIN}" cy="{height}"/></a:xfrm>'
        f'<a:prstGeom prst="rect"><a:avLst/></a:prstGeom>{paint}</p:spPr>'
        f'<p:txBody><a:bodyPr lIns="0"/>{paragraphs or "<a:p/>"}</p:txBody></p:sp>'
    )


def canvas(background, top, title="", body="", extras=""):
    title_shape = shape(2, "Title", top, 760000, title, '<p:ph type="title"/>')
    body_shape = shape(3, "Body", top + 1000000, 2900000, body, '<p:ph type="body" idx="1"/>')
    return (
        f"<p:cSld><p:bg><p:bgPr>{fill(background)}<a:effectLst/></p:bgPr></p:bg><p:spTree>"
        '<p:nvGrpSpPr><p:cNvPr id="1" name=""/><p:cNvGrpSpPr/><p:nvPr/></p:nvGrpSpPr><p:grpSpPr/>'
        f"{title_shape}{body_shape}{extras}</p:spTree></p:cSld>"
    )


def slide(title, lines, first):
    background, ink, top = (NAVY, SAND, 2200000) if first else (SAND, NAVY, 600000)
    body = "".join(paragraph(line, 24, ink, bullet=not first) for line in lines)
    rule = shape(4, "Rule", top + 800000, 38100, paint=fill(CORAL))
    footer = shape(5, "Footer", HEIGHT - 640000, 360000, paragraph(FOOTER, 12, ink))
    heading = paragraph(title, 40 if first else 28, ink)
    return f"<p:sld {NAMESPACES}>{canvas(background, top, heading, body, rule + footer)}</p:sld>"


def theme():
    colours = {"dk1": NAVY, "lt1": SAND, "dk2": NAVY, "lt2": SAND}
    colours.update(dict.fromkeys([*ACCENTS, "hlink", "folHlink"], CORAL))
    scheme = "".join(f'<a:{k}><a:srgbClr val="{v}"/></a:{k}>' for k, v in colours.items())
    font = f'<a:latin typeface="{TYPEFACE}"/><a:ea typeface=""/><a:cs typeface=""/>'
    # The format demands three of each style.
    fills, lines = fill(NAVY) * 3, f"<a:ln>{fill(NAVY)}</a:ln>" * 3
    effects = "<a:effectStyle><a:effectLst/></a:effectStyle>" * 3
    return (
        f'<a:theme {NAMESPACES} name="Tidewater"><a:themeElements>'
        f'<a:clrScheme name="Tidewater">{scheme}</a:clrScheme><a:fontScheme name="Tidewater">'
        f"<a:majorFont>{font}</a:majorFont><a:minorFont>{font}</a:minorFont></a:fontScheme>"
        f'<a:fmtScheme name="Tidewater"><a:fillStyleLst>{fills}</a:fillStyleLst>'
        f"<a:lnStyleLst>{lines}</a:lnStyleLst><a:effectStyleLst>{effects}</a:effectStyleLst>"
        f"<a:bgFillStyleLst>{fills}</a:bgFillStyleLst></a:fmtScheme></a:themeElements></a:theme>"
    )


def master():
    same = " ".join(f'{name}="{name}"' for name in [*ACCENTS, "hlink", "folHlink"])
    return (
        f"<p:sldMaster {NAMESPACES}>{canvas(SAND, 600000)}"
        f'<p:clrMap bg1="lt1" tx1="dk1" bg2="lt2" tx2="dk2" {same}/><p:sldLayoutIdLst>'
        '<p:sldLayoutId id="2147483649" r:id="rId1"/></p:sldLayoutIdLst></p:sldMaster>'
    )


def presentation(count):
    ids = "".join(f'<p:sldId id="{256 + n}" r:id="rId{3 + n}"/>' for n in range(count))
    return (
        f"<p:presentation {NAMESPACES}><p:sldMasterIdLst>"
        '<p:sldMasterId id="2147483648" r:id="rId1"/></p:sldMasterIdLst>'
        f'<p:sldIdLst>{ids}</p:sldIdLst><p:sldSz cx="{WIDTH}" cy="{HEIGHT}"/>'
        f'<p:notesSz cx="{HEIGHT}" cy="{WIDTH}"/></p:presentation>'
    )


def relationships(links):
    items = "".join(
        f'<Relationship Id="rId{number}" Type="{RELATION}/{kind}" Target="/{target}"/>'
        for number, (kind, target) in enumerate(links, 1)
    )
    return f'<Relationships xmlns="{OOXML}/package/2006/relationships">{items}</Relationships>'


def package(slides):
    """Each file of the deck, as its name and its XML."""
    names = [f"ppt/slides/slide{number}.xml" for number in range(1, len(slides) + 1)]
    links = [("slideMaster", MASTER), ("theme", THEME), *(("slide", name) for name in names)]
    layout = f"<p:sldLayout {NAMESPACES}>{canvas(SAND, 600000)}</p:sldLayout>"
    parts = [
        (
            "ppt/presentation.xml",
            "presentationml.presentation.main",
            presentation(len(names)),
            links,
        ),
        (MASTER, "presentationml.slideMaster", master(), [("slideLayout", LAYOUT), links[1]]),
        (LAYOUT, "presentationml.slideLayout", layout, links[:1]),
        (THEME, "theme", theme(), []),
    ]
    for index, (title, lines) in enumerate(slides):
        xml = slide(title, lines, first=index == 0)
        parts.append((names[index], "presentationml.slide", xml, [("slideLayout", LAYOUT)]))
    vendor = "application/vnd.openxmlformats"
    types = f'<Default Extension="rels" ContentType="{vendor}-package.relationships+xml"/>'
    for name, kind, _, _ in parts:
        types += f'<Override PartName="/{name}" ContentType="{vendor}-officedocument.{kind}+xml"/>'
    yield (
        "[Content_Types].xml",
        f'<Types xmlns="{OOXML}/package/2006/content-types">{types}</Types>',
    )
    yield "_rels/.rels", relationships([("officeDocument", "ppt/presentation.xml")])
    for name, _, xml, related in parts:
        yield name, xml
        if related:
            folder, _, file = name.rpartition("/")
            yield f"{folder}/_rels/{file}.rels", relationships(related)


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    slides = read_outline(sys.stdin.buffer.read().decode("utf-8-sig"))
    with zipfile.ZipFile(sys.argv[1], "w") as deck:
        for name, xml in package(slides):
            # A ZipInfo has a fixed date, so the same outline gives the same bytes.
            content = f'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n{xml}'
            deck.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    print(f"Wrote {len(slides)} slides to {sys.argv[1]}.")


if __name__ == "__main__":
    main()
