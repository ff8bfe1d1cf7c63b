"""Ranks the lines of any program's output by how likely each is to state its error."""

from collections.abc import Iterator, Sequence
from enum import IntEnum, auto

from msgspec import Struct

from router.model.patterns import rx
from router.parse.cursor import ERROR_MARK
from router.parse.operators import is_harmless, operator_errors
from router.parse.tools import tool_error
from router.parse.wrappers import is_wrapper


class Rank(IntEnum):
    """What a line says, from least to most."""

    # Something failed, or the details are elsewhere.
    WRAPPER = auto()
    ORDINARY = auto()
    WARNING = auto()
    # What the reader should do.
    ADVICE = auto()
    # Prose with a word such as "cannot" or "missing".
    COMPLAINT = auto()
    # The shell's note that a program was killed.
    SIGNAL = auto()
    # A line in the form of an error message.
    ERROR = auto()
    # An error that blames an operator.
    OPERATOR = auto()


class RankedLine(Struct, frozen=True):
    rank: Rank
    index: int
    text: str
    # The width of the space before the text, or between its level and the rest.
    indent: int
    # It is the first line after a new command's trace or a tool's good verdict.
    starts_anew: bool


RANKED_CHARS = 600
# A line shows its form at its start.
_FORM_CHARS = 300

# How tools end a run that passed.
GOOD_VERDICT = (
    r"(?:\[INFO\] )?BUILD SUCCESS|\*\* [A-Z ]{1,20}SUCCEEDED|test result: ok\."
    r"|Tests: ++(?:\d++ (?:skipped|todo), )*+\d++ passed"
    r"|\[  PASSED  \] |(?:=++ )?\d++ passed\b|\s*+congratulations :\)"
    r"|(?:test cases|assertions): ++\d++ \|(?: ++\d++ passed \|)? ++\d++ failed as expected"
)
# Lines that never state an error, whatever words they hold.
NOISE = (
    # Rules, container ids, and a shell's or the runner's own lines
    r"(?:\[[A-Z]++\]|npm error|npm ERR!)?[\W_]*+$|={5}(?!=*+ no tests ran)|[0-9a-f]{64}$",
    r"\++ |\$ |\[command\]",
    r"##\[|::(?:group|endgroup|debug)|travis_|\[Pipeline\] ",
    r"Cleaning up orphan|Terminate orphan|Node(?:\.js)? v?\d",
    # Stack frames
    r'Traceback \(|File "|raise \w|throw new \w',
    r"at \S.*(?:\)|:\d++)(?: \{| ~?\[\S++)?$|\.\.\. \d++ more",
    r"frame #\d|#\d++ ++0x|#\d++ /\S++ \S",
    r"(?:from )?\S+:\d++:in [`'][^']*+'$",
    # Source that a compiler quotes
    r"(?:> *+)?\d*+ *+[|\u2502]",
    # Progress
    r"\[ *+\d++(?:%|/[\d,]++)\] |Progress \(|(?:\[INFO\] )?Download(?:ing|ed)\b",
    r"g?make\S*+ (?:Leaving|Entering)|> \S+@\d|yarn run v|npm notice",
    # The statistics of `time`, Maven and compiler caches
    r"(?:real|user|sys)\s++\d|\[INFO\] (?:Total time|Finished at|Final Memory):",
    r"(?:Cache|Compil\w++|Non-\w++|Average|Forced|Failed distributed|Unsupported compiler) "
    r"[\w /+()-]{0,50}?\s\s\d|Cache location|Version \(client\)|Max cache size|Use direct/",
    # Errors that their programs carry on after
    r"ERROR: pip's dependency resolver",
    r"sudo: (?:unable to resolve host|setrlimit)|debconf: ",
    r"Failed to (?:parse and )?upload",
)
# The forms of an error message.
ERROR_FORMS = (
    # An exception
    r"(?:^|[\s\]:])(?:\w++\.)*+(?:[A-Z]\w{0,60}?)?(?:Error|Exception)(?: \[\w++\])?: ",
    r"^(?:Caused by: )?(?:[a-z]\w*+\.)++[A-Z]\w*?(?:Error|Exception)$|^Exception in thread",
    r"what\(\): |uncaught exception|panicked at |\((?:\w++::)*+[A-Z]\w*?Error\)$",
    # A level
    r"(?i:(?:^|[\s\[:(])(?:fatal|error|panic)(?:\[\w++\]| [A-Z]*+\d++)?(?:\]|[:!](?!:)))",
    r"\b(?:ERROR|FATAL|CRITICAL|ERR!|ERR_[A-Z]|CONFLICT)|^(?:npm )?error\s|^::error|^E: ",
    r"^[EF](?:\d{4} | (?:[\d:.]++ |\[)executorch)",
    r"^(?:FAIL|REGRESSION):? |\bFAILED\b|^not ok |^\[?[\u00d7\u2716-\u2718\u274c]",
    # A position in a file
    r"^(?:[A-Z]:)?[^\s:]+\.[A-Za-z]{1,10}:\d++(?::\d++)?:? ++\S",
    # A check
    r"[Aa]ssert(?:ion)?\b.{0,200}? failed|Check failed|Sanitizer: ",
    r"^g?make\S*+ \*\*\* |^curl: \(\d",
)
COMPLAINTS = (
    r"errors?|fail(?:ed|ures?|s)?|fatal|fault",
    r"cannot|unable|\w+n't|(?:could|does|did|is|are|was|were|can|must) not",
    r"not (?:found|met|set|supported|allowed|permitted|recognized)",
    r"no (?:such|matching|module|tests ran)",
    r"denied|refus(?:ed|ing)|rejected|forbidden|unauthorized",
    r"missing|undefined|unbound|unresolved|unmet",
    r"bad|invalid|illegal|malformed|unknown|unexpected|unrecognized|unsupported|broken",
    r"mismatch(?:e[ds])?|incompatible|conflicts?|differs?|outdated|out of \w++",
    r"regress(?:ed|ions?)|exceed(?:ed|s)|too \w++|timed out|must|violations?|vulnerabilit(?:y|ies)",
)
# A complaint's word counts only on its own, not in a name such as "error-ex" or "src/errors.c".
_COMPLAINT = rf"(?ai)(?<![\w/.-])(?:{'|'.join(COMPLAINTS)})(?![\w/(-]|\.\w)"
# How Unix tools complain: their name, a colon and the complaint.
_PROGRAM = r"[a-z/.][\w/.+-]{1,200}(?: \(\w++\))?: "
_SIGNAL = (
    r"Segmentation fault|core dumped|Bus error|Illegal instruction|\b(?:Killed|Aborted)(?! \w)"
)
_SUCCESS = (
    r"(?ai)^(?:successfully |[\u2713\u2714\u221a\u2705]|ok\s|pass(?:ed)?\b)"
    r"|(?:\.\.\. ?|\s)(?:ok|passed|skipped)(?: *+\[ *+\d++%\])?$"
    r"|\b(?:0|no|without) (?:\w++ )?(?:errors?|fail\w++|vulnerabilities|violations)\b"
    r"|\b(?:errors?|fail\w++)[:= ]++0\b|^[\w ]++: ++0$"
)
_WARNING = (
    r"(?ai)^\W{0,3}(?:npm )?warn|\bwarn(?:ing)?\b(?:\]|:| +[-\[|\u2022] |  )|\wWarning: |^W\d{4}"
)
_QUIET_LEVELS = ("[INFO]", "INFO", "info ", "[DEBUG]", "DEBUG")
_NOT_FINAL = r"(?ai)retrying|will retry|before retry|\bignor(?:ed|ing)\b|\(ignored\)"
# The level that a tool puts before each line of a long message.
_LEVEL = r"\[(?:ERROR|error|FATAL|INFO|WARNING|warn)\]|npm (?:ERR!|error)|(?:ERROR|[Ee]rror):?(?= )"
_POINTER = (
    r"(?i)(?:\[help \d\] )?https?://\S++$|(?:for (?:more|further)|to see |learn more|read more)"
    r"|(?:info )?(?:see|visit|consult) |(?:note|hint|help|tip|usage): |a complete log of this run"
)
_ADVICE = (
    r"(?:[Pp]lease|Try|Run|Re-?run|Use|Make sure|If you|You (?:can|may|might|need|should)"
    r"|After \w+ing|To [a-z]++) "
)
# npm lists the facts of a failure, one a line, and closes a failed script with a page of advice.
_NPM_FACT = (
    r"npm (?:ERR!|error) (?:code|errno|syscall|path|workspace|location|command(?! failed:)|signal) "
)
_NPM_SCRIPT_FAILED = r"npm (?:ERR!|error) (?:code ELIFECYCLE|Lifecycle script|Test failed)"
# A tool may draw a bar beside its message. Quoted source has a number before it, and tables more.
_BAR = r"\s*+[|\u2502] (?=[A-Z][^|\u2502]*+$)"
# A line that only announces the error, which is on the lines below it.
_HEADING = r"(?i)(?:\d++\) )?(?:failure|error|fatal)(?: message)?:$"
_DIFF_START = r"diff --git |--- \S+\.\w++(?:\s|:before|$)|@@ -\d"


def rank_lines(lines: Sequence[str]) -> list[RankedLine]:
    """Ranks each line that is not noise. `lines` may have the runner's "##[error]" marks."""
    kept = list(_without_noise(lines))
    blaming = {line for line, _ in operator_errors("\n".join(text for _, text, _ in kept))}
    script_failed = any(rx(_NPM_SCRIPT_FAILED).match(x) for _, x, _ in kept if x[:4] == "npm ")
    ranked = []
    for index, text, starts_anew in kept:
        line = lines[index].removeprefix(ERROR_MARK)
        level = rx(_LEVEL).match(line)
        body = line[level.end() :] if level else line
        if text in blaming:
            rank = Rank.OPERATOR
        elif text.startswith("npm ") and level and (script_failed or rx(_NPM_FACT).match(text)):
            rank = Rank.WRAPPER
        elif index and rx(_HEADING).match(lines[index - 1].strip()) and not is_wrapper(text):
            rank = Rank.ERROR
        else:
            rank = _rank(text, body.strip(), marked=lines[index].startswith(ERROR_MARK))
        ranked.append(RankedLine(rank, index, text, len(body) - len(body.lstrip()), starts_anew))
    return ranked


def complains(text: str) -> bool:
    return bool(rx(_COMPLAINT).search(text[:RANKED_CHARS]))


def _without_noise(lines: Sequence[str]) -> Iterator[tuple[int, str, bool]]:
    """The index, text and `starts_anew` of each line that is not noise or quoted code."""
    in_diff = in_traceback = starts_anew = False
    for index, line in enumerate(lines):
        text = line.removeprefix(ERROR_MARK).strip()
        if bar := text[:1] in "|\u2502" and rx(_BAR).match(text):
            text = text[bar.end() :]
        # A diff and a traceback quote code, which may hold any words.
        quoted = in_diff and (line[:1] in " +-@\\" or line.startswith(("index ", "new file")))
        if quoted or (in_traceback and line.startswith("    ")):
            continue
        in_diff = line[:1] in "d-@" and bool(rx(_DIFF_START).match(line))
        in_traceback = line.startswith('  File "')
        if rx(GOOD_VERDICT).match(line) or line.startswith(("+ ", "++ ", "$ ")):
            starts_anew = True
        elif not (rx(_NOISE).match(text) or line.startswith("@@ ")):
            yield index, text, starts_anew
            starts_anew = False


def _rank(text: str, body: str, *, marked: bool) -> Rank:
    """The rank of one line. `body` is the text after a level such as "[ERROR]"."""
    if is_wrapper(text) or (not marked and rx(_POINTER).match(body)):
        return Rank.WRAPPER
    text = text[:_FORM_CHARS]
    if marked or tool_error(text):
        return Rank.ERROR
    if rx(_ADVICE).match(body):
        return Rank.ADVICE
    error = rx(_ERROR).search(text)
    warning = ("arn" in text or "ARN" in text or text[0] == "W") and rx(_WARNING).search(text)
    if warning and not (error and error.end() <= warning.start() and not error[0][-1].isalpha()):
        return Rank.WARNING
    if rx(_NOT_FINAL).search(text) or text.startswith(_QUIET_LEVELS) or ": note: " in text:
        return Rank.ORDINARY
    if rx(_SIGNAL).search(text) and not (error and error.start() == 0):
        return Rank.SIGNAL
    if error and not text.startswith(("\u2713", "\u2714")):
        return Rank.ERROR
    if rx(_DIFF_START).match(text):
        return Rank.COMPLAINT
    if not complains(text) or rx(_SUCCESS).search(text) or _is_skipped(text):
        return Rank.ADVICE if rx(rf"\. {_ADVICE}").search(text) else Rank.ORDINARY
    return Rank.ERROR if rx(_PROGRAM).match(text) else Rank.COMPLAINT


def _is_skipped(text: str) -> bool:
    """Whether a complaint is harmless. A rejected operator is, and a rejected push is not."""
    final = "rejected" in text and not rx(r"(?i)\b(?:op|operator|node|aten)").search(text)
    return not final and is_harmless(text)


_NOISE = "|".join(NOISE)
# A pattern that knows only ASCII letters is matched faster.
_ERROR = "(?a)" + "|".join(ERROR_FORMS)
