"""LLVM's lit, with FileCheck."""

from router.model.patterns import rx
from router.parse.dialect import Dialect
from router.parse.traces.lit import UNEXPECTED_PASS, lit_finding

# `ctest -V` numbers each line.
_RESULT = r"((?:\d++: )?)([A-Z]{4,12}+): ((?>\S.*? :: ).+?) \(\d++ of \d++(?:, [^()]*+)?\)$"
_HEADING = r"(Fail(?:ed|ing)|Unresolved|Timed Out|Unexpected(?:ly)? Pass\w++) Tests \(\d++\):$"
_BANNER = r"\*{4,20}+ TEST '((?>.+? :: ).+)' FAILED \*++$"
_END = "*" * 20
# Each failing result, by the start of its word or of its list's heading.
_VERDICTS = {
    "FAIL": "Failed",
    "UNRE": "Unresolved",
    "TIME": "Timeout",
    "XPAS": UNEXPECTED_PASS,
    "UNEX": UNEXPECTED_PASS,
}


class Lit(Dialect):
    triggers = (" :: ", " Tests (")

    def read(self, line: str) -> None:
        if found := rx(_RESULT).match(line):
            margin, word, test = found.groups()
            # With -a the output of passes and expected failures is printed too, errors and all.
            output = self._take_output(margin)
            if verdict := _VERDICTS.get(word[:4]):
                self._report(test, output, verdict)
            elif word == "PASS":
                self.results.passed("lit", test)
        elif found := rx(_BANNER).match(line):
            self._report(found[1], self.log.take(_END.__eq__), "Failed")
        elif found := rx(_HEADING).match(line):
            for entry in self.log.take(lambda text: " :: " not in text or text[:1] != " "):
                if not self.results.has_failed("lit", entry.strip()):
                    self._report(entry.strip(), [], _VERDICTS[found[1][:4].upper()])

    def _take_output(self, margin: str) -> list[str]:
        first = "".join(self.log.ahead(1)).removeprefix(margin)
        has_banner = rx(_BANNER).match(first)
        if not has_banner and not first.startswith(("Exit Code: ", "Script:")):
            return []
        lines = [text.removeprefix(margin) for text in self.log.take((margin + _END).__eq__)]
        return lines[1:] if has_banner else lines

    def _report(self, test: str, output: list[str], verdict: str) -> None:
        self.results.report(lit_finding(test, [] if verdict == "Timeout" else output, verdict))
