"""The kinds of image that a Judge can be shown."""

import re

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")

_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


def image_type(data: bytes) -> str | None:
    """Tell an image's media type from its content: the APIs refuse a JPEG that is called a PNG."""
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, data)), None)
