"""Decodes a text file into lines, whatever editor saved it."""

from json import detect_encoding


def lines_of(data: bytes) -> list[str]:
    """The lines of a file in UTF-8 or UTF-16, with any line ends.

    A no-break space, which comes with text pasted from a web page, becomes a plain space.
    """
    text = data.decode(detect_encoding(data), errors="replace")
    text = text.replace("\ufeff", "").replace("\xa0", " ").replace("\r\r\n", "\n")
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
