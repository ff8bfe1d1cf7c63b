"""Turns a file that a person saved into lines."""

from json import detect_encoding


def lines_of(data: bytes) -> list[str]:
    """UTF-8 or UTF-16, any line ends. A no-break space, as web pages paste it, is a space."""
    text = data.decode(detect_encoding(data), errors="replace")
    text = text.replace("\ufeff", "").replace("\xa0", " ").replace("\r\r\n", "\n")
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
