"""The identity of an error, which failures with the same error share.

Causes are stored in ledgers on pull requests. A change to what they are computed from makes every
open failure look new, so a release that changes it must raise `READING` in model/ledger.py.
"""

from collections.abc import Callable, Sequence
from hashlib import blake2s
from re import Match

from router.model.patterns import rx

# A first line that ends in a colon is hashed with the lines after it, this many in all.
INTRODUCED_LINES = 3

# The values of a printed tensor, of any shape and over any number of lines.
_VALUES = r"(?<![\w\]])\[(?:[\[\]\s,.\d+-]++|(?<=[\d.])[ej]|(?:nan|inf|True|False)\b)++"
_PATH_PART = r"[\w.@+~#=-]"
_TEMPORARY_FOLDER = r"_?te?mp|var/folders|dev/shm|pytest-of-[\w.-]++"
_UNIT = r"(?: ?(?:[nuµm]?s|sec(?:ond)?s?|min(?:ute)?s?|[mh]|[KMGT]i?B|bytes)\b)?"
# A part of a name that is long enough to be random. Python's `tempfile` adds eight characters.
_GENERATED = r"(?<=[_.-])(?:[a-z\d_]{8}\b|[A-Za-z\d]{8,}+)|\b(?:[a-z\d]{8}\b|[A-Za-z\d]{16,}+)"
# Neighbours that words seldom have: a letter and a digit, a capital that starts no word, or two
# consonants.
_ODD_PAIR = (
    r"\d(?=[A-Za-z])|[A-Za-z](?=\d)|[a-z](?=[A-Z](?![a-z]{2}))"
    r"|(?i:([bcdfghjkpqtvwxz])(?!\1)(?=[bcdfgjkmnpqvwxz])|[jqvxz](?=[hlrs])|[lmnrs](?=[jqxz]))"
)
# The numbers that people put in names: small counts, and sizes.
_ROUND = r"(?:[1-48]|16|32|56|64|128|224|256|512|1024|2048|4096)(?!\d)"
# A data type, a shape or a quantisation scheme.
_FORMAT = (
    r"(?i:e\dm\d|\dx\d|(?:int|float|fp|bf|[fiu])(?:16|32|64)|(?:int|fp|sym|q)[48]"
    r"|[a-z]{3}[123]d(?![a-z])|\d[aw]\d++[aw])"
)
# Abbreviations look random too, and they tell errors apart. A random name that passes for one only
# splits a cause, while a real name that is left out lets one error excuse another.
_ABBREVIATION = (
    # One letter case and only round numbers: sdpa_bwd, nchw2nhwc, m16n8k32
    rf"^(?:[a-z_]|{_ROUND})++$|^(?:[A-Z]|{_ROUND})++$"
    # A product and its model: stm32f407, yolov5s6, imxrt700
    rf"|^(?:[a-z]{{3,}}|[A-Z]{{3,}}|[A-Z][a-z]{{2,}})(?:{_ROUND}|(?<=[vV])\d|\d{{3}})"
    rf"|{_FORMAT}"
)
# The eight characters that `tempfile` adds before any extension, and the six with which mkstemp(3)
# ends a name. A source file is named by a person.
_TEMPORARY = (
    r"(?<=[/_.-])[a-z\d_]{8}(?=\.(?!(?:[ch](?:c|pp|u)?|py|rs|go|[jt]s)\b)[a-z]\w{0,10}$|$)"
    r"|(?<=[.-])(?=[a-z\d]{0,5}[A-Z])(?=[A-Z\d]{0,5}[a-z])[A-Za-z\d]{6}$"
)
_FILE = rf"(?<!{_PATH_PART})(?:(?<=/){_PATH_PART}++(?!/)|[\w-]++\.[a-z]\w{{0,4}}(?![\w.(/]))"
# A word with a number or a version (resnet50, qwen2_vl, lcnet_v3), or sizes (m16n8k32).
_MODEL = (
    rf"[a-z]{{3,}}(?:{_ROUND}|(?<=v)\d|\d\d0?\b|\d{{3}})(?:_|$|[a-z]\d*+$|[a-z]{{3}})|.*_v\d"
    rf"|(?:[a-z]{_ROUND})++$"
)
# Kubernetes ends a pod's name in characters that spell no word (apimachinery, util/rand).
_POD = "[bcdfghj-np-tv-xz24-9]"


def _unless_a_word(name: Match[str]) -> str:
    """Replaces a random-looking name with "#", and keeps a word or an abbreviation."""
    text = name[0]
    if rx(_ABBREVIATION).search(text):
        return text
    return "#" if 5 * len(rx(_ODD_PAIR).findall(text)) >= 2 * (len(text) - 1) else text


def _without_random_end(file: Match[str]) -> str:
    """Replaces the random end of a file's name with "#".

    Temporary files are common, so this asks for less evidence than `_unless_a_word` does.
    """
    found = rx(_TEMPORARY).search(text := f"/{file[0]}")
    if not found or rx(_FORMAT).search(found[0]) or rx(_MODEL).match(found[0]):
        return file[0]
    # Without a digit or a capital, it may well be an abbreviation: sdpa_bwd.
    least = 5 if rx(r"[a-z_]++").fullmatch(found[0]) else 2
    is_random = len(rx(_ODD_PAIR).findall(found[0])) >= least
    return f"{text[1 : found.start()]}#{text[found.end() :]}" if is_random else file[0]


# Each row holds a string that every match contains, a pattern, and the pattern's replacement.
# Some patterns put their look-behind after their first character, which makes the search faster.
_NOISE: tuple[tuple[str, str, str | Callable[[Match[str]], str]], ...] = (
    ("crashed while", r"worker '\w+' crashed while running .*", "worker crashed"),
    # These differ between versions of Python, PyTorch and the compilers.
    ("id you mean", r"[.;]? [Dd]id you mean.*", ""),
    ("schema = ", r": schema = .{0,1000}? -> (?:\([^()]*+(?:\(\w!?\)[^()]*+)*+\)|\S++)", ""),
    ("[-W", r" \[-W[^\]]{0,200}\]", ""),
    ("\\", r"\\++", "/"),
    # What the ExecuTorch runtime, glog and logcat put before a message.
    ("]", r"^(?:[EFW] ?[\d:. ]*+)?\[?[\w:/.-]{1,200}?\.\w{1,3}:\d++[^\]]{0,99}\] ", ""),
    ("/", rf"(?i)(?:/private)?/(?:{_TEMPORARY_FOLDER})/[^\s'\":,)\]]*+", "/TMP"),
    ("tmp", r"\btmp(?:\w{6,}+|\.[A-Za-z\d]{10}\b)", "TMP"),
    ("-", r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", "#"),
    ("", _FILE, _without_random_end),
    # A path keeps its last part: the rest depends on the runner.
    ("/", rf"(?<!{_PATH_PART})(?:[A-Za-z]:)?{_PATH_PART}*+/(?:{_PATH_PART}*+/)*+", ""),
    ("0x", r"\b0x[0-9a-fA-F]{5,}+", "#"),
    ("-", rf"-{_POD}{{8,10}}-{_POD}{{5}}\b", "-#"),
    ("pod", rf"(\bpods?[ /]\W?[a-z\d-]{{1,60}}-){_POD}{{5}}\b", r"\1#"),
    # A hash, which may be joined to a word if it is long.
    ("", r"[0-9a-f]{16,}+|[0-9A-F]{16,}+", "#"),
    ("", r"[0-9a-f](?<![^\W_].)(?:(?<=\d)|(?=[a-f]{0,63}\d))[0-9a-f]{6,}+(?![^\W_])", "#"),
    ("T", r"\d{4}-\d\d-\d\dT[\d:.]++Z?", "#"),
    ("", _GENERATED, _unless_a_word),
    ("", r"\d{6,}+", "#"),
    # The numbers of processes and workers, and the names of GitHub's machines.
    ("", r"\b(pid|gw|rank|worker|fv-az)\d++\b|\b(runnervm)\w{5}\b", r"\1\2"),
    # The counter in a node's name, such as aten_add_tensor_3.
    ("_", r"(?:_(?:\d++|#)){1,4}+(?!\w)", ""),
    # Digits inside a word (int8, conv2d) and short error codes (0x14) are kept.
    ("", rf"\d(?<!\w\d)(?!(?<=0)x)\d*+(?:\.\d*+)*+(?:e[+-]?\d++)?{_UNIT}(?!\w)", "#"),
    ("-#", "-#", "#"),
    ("#", r"#(?:[, ]++#)++", "#"),
)
_QUOTES = str.maketrans("\u2018\u2019`", "'''")


def cause_of(error_type: str | None, message: str | None, operators: Sequence[str]) -> str:
    """A hash of an error's type, headline and operators, without what varies between runs."""
    text = message or ""
    if "[" in text:
        text = rx(r",\s++grad_fn=<\w++>").sub("", rx(_VALUES).sub(_without_values, text))
    text = _headline(text)
    # Operators may be printed as a set, whose order changes from run to run.
    for name in sorted(operators, key=len, reverse=True):
        text = text.replace(name, "OP")
    for hint, pattern, replacement in _NOISE:
        if hint in text:
            text = rx(pattern).sub(replacement, text)
    short_type = (error_type or "").rpartition(".")[2]
    parts = [short_type, " ".join(text.translate(_QUOTES).split()), *sorted(operators)]
    return blake2s("\n".join(parts).encode(errors="replace"), digest_size=6).hexdigest()


def _without_values(values: Match[str]) -> str:
    """Replaces a tensor's printed values with "[#]", also where pytest cut them short."""
    inside, bracket, rest = values[0].rpartition("]")
    if bracket and rx(r"[\w.]").search(inside) and not rx(r"\[ [\d, ]++").fullmatch(inside):
        # Its dtype may follow on the same line or on the next.
        return "[#], " if rest.strip() == "," else f"[#]{rest}"
    return "[#]" if not bracket and "..." in rest else values[0]


def _headline(message: str) -> str:
    """The first line, with the next few if it only introduces them."""
    lines = [line.strip() for line in message.split("\n", 8)[:8] if line.strip()]
    introduces = lines and lines[0].endswith(":")
    return " ".join(lines[: INTRODUCED_LINES if introduces else 1])[:1000]
