"""The segments of a JPEG file."""

import re

_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd8\xff]")  # Neither a stuffed byte, a restart nor padding.
_END, _COMMENT, _APPLICATION = 0xD9, 0xFE, range(0xE0, 0xF0)
_COLOUR_SPACE_HEADERS = (b"\xff\xe0\x00\x10JFIF", b"\xff\xee\x00\x0eAdobe")  # At these lengths they hold nothing else.


def without_metadata(data: bytes) -> bytes:
    """The same compressed pixels with no tags, thumbnails, comments or appended files."""
    pieces, position = [], 0
    while (marker := _MARKER.search(data, position)) and (kind := marker[0][1]) != _END:
        start = marker.start()
        stop = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        private = (kind in _APPLICATION or kind == _COMMENT) and not data.startswith(_COLOUR_SPACE_HEADERS, start)
        pieces.append(data[position : start if private else stop])
        position = stop
    return b"".join([*pieces, data[position : marker.end() if marker else None]])
