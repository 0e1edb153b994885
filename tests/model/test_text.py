import pytest

from eval_sandbox.model.text import decode
from eval_sandbox.sandbox.changes import as_text

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_unicode_encoding_gives_the_same_text(encoding):
    """Pins `json.detect_encoding`, which the standard library does not document."""
    data = "Grüße, 世界\n".encode(encoding)
    assert decode(data, "strict") == as_text(data) == "Grüße, 世界\n"


def test_bad_bytes_are_replaced_or_refused():
    data = "café".encode("cp1252")
    assert decode(data) == as_text(data) == "caf\ufffd"
    with pytest.raises(UnicodeDecodeError):
        decode(data, "strict")


@pytest.mark.parametrize("data", [b"\x89PNG\0\0", b"\0\0\0\x18ftypmp42", b"\0asm\1\0\0\0"])
def test_a_binary_file_is_not_text(data):
    assert as_text(data) is None
