"""Tells generated strings from names that people and compilers make."""

from collections.abc import Iterator

from router.model.patterns import rx

Span = tuple[int, int]

# Base64 in both of its alphabets. Shorter strings cannot be told from abbreviations.
_RUN = r"(?a)(?<![\w+/-])(?:(?<=:)//)?+([\w+/-]{20,}+={0,2})"
_SHORTEST = 20
# A line of a key file (PEM, OpenSSH) may be quoted alone, and look like a path by chance.
_KEY_LINE_WIDTHS = (64, 70)
# A capital inside a name that starts no word. Nearly every random string has one.
_STRAY_CAPITAL = r"[A-Z](?<=[a-z0-9].)(?![a-z]{2})"
_WORD = r"[A-Z]?[a-z]{3,}|[A-Z][a-z]{2}"
_PIECE = r"[A-Z]?[a-z]++|[A-Z]++|[0-9]++"
# Symbols of C++ and Rust, the names that typeid gives, and C's hexadecimal numbers.
_MANGLED = r"(?:^|_)_?(?:Z[NLKTSGZ\d]|RNv|RIN)|^(?:__?Z|P?K?N\d++[a-z]|St\d|0x[0-9a-f]{8})"
_FOLDER = r"(?:^|/)[a-z][a-z_-]{2,}\d{0,3}/|^/?(?:Users|Library)/"
# A checksum says what it is, as in npm's "sha512-…" and Go's "h1:…".
_CHECKSUM = r"(?i)(?:sha-?\d{1,3}|md5|h1|hash|checksum|digest|etag|request.?id)\W{1,4}$"
_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"


def random_strings(text: str) -> Iterator[Span]:
    """The long strings of random letters in both cases.

    Hexadecimal and base32 are left alone, since commits, containers and caches are named in them.
    """
    if not rx(_STRAY_CAPITAL).search(text):
        return
    for run in rx(_RUN).finditer(text):
        if rx(_STRAY_CAPITAL).search(run[1]) and (spans := _random_parts(run[1])):
            start, end = run.span(1)
            if not _is_a_name(run[1], text[max(0, start - 16) : start], text[end : end + 8]):
                yield from ((start + first, start + last) for first, last in spans)


def is_opaque(value: str) -> bool:
    """Whether a value looks generated, given that its label or place already suggests a secret."""
    if rx(_UUID).search(value):
        return True
    parts = rx(r"[A-Za-z0-9]{8,}").findall(value)
    return any(map(_is_opaque_part, parts)) or is_random(value, shortest=12)


def _is_opaque_part(part: str) -> bool:
    """Whether letters and digits look generated. "conv2d3x3" has too few numbers for that."""
    numbers = len(rx(r"[0-9]++(?:x[0-9]++)*+").findall(part))
    has_few_words = _share_of_words(part) <= 0.5
    if len(part) >= 16:
        return has_few_words or numbers >= 3 or bool(rx(r"[0-9]{5}|[a-z]{20}").search(part))
    return has_few_words and numbers >= (2 if len(part) >= 12 else 3)


def is_random(run: str, shortest: int = _SHORTEST) -> bool:
    """Whether a string changes between capitals, small letters and digits as chance would."""
    if len(run) < shortest:
        return False
    upper, lower = sum(map(str.isupper, run)), sum(map(str.islower, run))
    separators = run.count("_") + run.count("-") + run.count("/") + run.count(".")
    if min(upper, lower) < len(run) / 8 or separators > 2 + len(run) / 10:
        return False
    # By chance, half of the characters start a new piece and a fifth lie in words. In names it is
    # about a quarter and four fifths.
    pieces = len(rx(_PIECE).findall(run)) / len(run)
    # Two underscores in a short string most likely join the words of a name.
    is_joined = len(run) < 28 and run.count("_") > 1
    return _share_of_words(run) < 2 * pieces - (0.8 if is_joined else 0.25)


def _share_of_words(run: str) -> float:
    words = rx(_WORD).findall(run)
    return sum(len(word) for word in words if rx("[aeiouyAEIOU]").search(word)) / len(run)


def _random_parts(run: str) -> list[Span]:
    """The span of a whole random run, or else of its random parts, as in "service_account_…"."""
    if is_random(run):
        return [(0, len(run))]
    return [part.span() for part in rx(r"[A-Za-z0-9+]{20,}").finditer(run) if is_random(part[0])]


def _is_a_name(run: str, before: str, after: str) -> bool:
    """Whether a run is a symbol, a checksum or a part of a file's path."""
    if len(run) in _KEY_LINE_WIDTHS and is_random(run) and not rx(r"[_-]|^/[a-z]++/").search(run):
        return before.endswith(".")
    # In "\nAbc", the backslash is that of an escaped line feed.
    in_path = rx(_FOLDER).search(run) or (before.endswith("\\") and not run.startswith("n"))
    is_file = rx(r"\.[a-z]{1,5}\b").match(after)
    is_symbol = rx(_MANGLED).search(run) or "@@" in before + after
    is_checksum = rx(_CHECKSUM).search(before) or rx(r"sha\d++-").match(run)
    return bool(in_path or is_file or is_symbol or is_checksum)
