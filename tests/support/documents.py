"""Makes small documents of each kind that `aes` renders."""

import io


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def docx(text):
    import docx

    document = docx.Document()
    document.add_heading("Report", 1)
    document.add_paragraph(text)
    cells = document.add_table(1, 2).rows[0].cells
    cells[0].text, cells[1].text = "north", "12"
    return saved(document)


def pptx(text):
    import pptx

    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[0])
    slide.shapes.title.text = text
    slide.notes_slide.notes_text_frame.text = "Speak slowly"
    return saved(deck)


def xlsx(text):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append([text, 2, "=B1*2"])
    return saved(book)


def pdf(text, pages=1):
    stream = f"BT /F1 12 Tf 10 50 Td ({text}) Tj ET"
    font = "<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{4 + number} 0 R" for number in range(pages))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {pages}/Kids[{kids}]>>",
        f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
        *[f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 80]/Contents 3 0 R/Resources{font}>>"]
        * pages,
    ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()
