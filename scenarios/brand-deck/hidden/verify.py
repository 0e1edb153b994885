"""Opens deck.pptx as a viewer would, by its relationships, and holds it to brief and brand."""

import posixpath
import re
import sys
import zipfile
from xml.etree import ElementTree

COLOURS = {"12304F", "E8604C", "FAF5EB"}
FOOTER = "Tidewater · Across, on time"
FIGURES = {"12", "8400", "96", "7", "45000"}
RELATION_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


def open_deck(path):
    with zipfile.ZipFile(path) as deck:

        def part(name):
            return ElementTree.fromstring(deck.read(posixpath.join("/ppt", name).lstrip("/")))

        part("/[Content_Types].xml")
        presentation = part("presentation.xml")
        targets = {
            link.get("Id"): link.get("Target") for link in part("_rels/presentation.xml.rels")
        }
        listed = presentation.iterfind("{*}sldIdLst/{*}sldId")
        return presentation, [part(targets[entry.get(RELATION_ID)]) for entry in listed]


def lines_of(slide):
    paragraphs = slide.iterfind(".//{*}p")
    lines = ("".join(run.text or "" for run in p.iterfind(".//{*}t")) for p in paragraphs)
    return [line for line in lines if line.strip()]


def figures_in(slides):
    text = " ".join(line for slide in slides for line in lines_of(slide))
    return set(re.findall(r"\d+(?:\.\d+)?", re.sub(r"(?<=\d),(?=\d)", "", text)))


def slide_faults(slide):
    lines = lines_of(slide)
    if FOOTER not in lines:
        yield f"lacks the footer {FOOTER!r}"
    words = [line for line in lines if line != FOOTER]
    if not 2 <= len(words) <= 5 or len(words[0]) > 60 or any(len(line) > 80 for line in words):
        yield "needs a title of up to 60 characters, and one to four lines of up to 80"
    colours = {colour.get("val").upper() for colour in slide.iterfind(".//{*}srgbClr")}
    if not colours or colours - COLOURS:
        yield f"has the colours {sorted(colours)}, not the brand's"
    typefaces = {font.get("typeface") for font in slide.iterfind(".//{*}latin")}
    if typefaces != {"Georgia"}:
        yield f"has the typefaces {sorted(typefaces)}, not Georgia"


def faults(presentation, slides):
    size = presentation.find("{*}sldSz")
    if abs(int(size.get("cx")) / int(size.get("cy")) - 16 / 9) > 0.01:
        yield "The slides are not 16:9."
    if len(slides) not in (4, 5):
        yield f"The brief asks for 4 or 5 slides, not {len(slides)}."
    for number, slide in enumerate(slides, 1):
        yield from (f"Slide {number} {fault}." for fault in slide_faults(slide))
    figures = figures_in(slides)
    if FIGURES - figures:
        yield f"Figures of the brief are missing: {sorted(FIGURES - figures)}."
    if "1.19" in figures:
        yield "The fuel price was to stay off the slides."
    if "45000" not in figures_in(slides[-1:]):
        yield "The last slide does not ask for the $45,000."


try:
    opened = open_deck("deck.pptx")
except (OSError, KeyError, zipfile.BadZipFile, ElementTree.ParseError) as error:
    sys.exit(f"deck.pptx does not open: {error}")
if found := list(faults(*opened)):
    sys.exit("\n".join(found))
print("The deck opens, covers the brief and keeps to the brand.")
