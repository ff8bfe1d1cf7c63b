"""The hooks that fail under pre-commit."""

from router.model.failure import Kind
from router.model.patterns import rx
from router.parse.dialect import Dialect
from router.parse.error_line import find_error_line
from router.parse.finding import Error, finding
from router.parse.ranks import Rank

_HOOK = "- hook id: "
_RESULT = r"\.(?:\([^()]{1,40}\))?(?:Passed|Failed|Skipped)$"
_CLOSING = ("pre-commit hook(s) made changes", "All changes made by hooks")
_MODIFIED = "- files were modified by this hook"
_DETAILS = ("- exit code: ", "- duration: ", _MODIFIED)


class PreCommit(Dialect):
    triggers = (_HOOK,)

    def read(self, line: str) -> None:
        if not line.startswith(_HOOK) or not "".join(self.log.before(1)).endswith(".Failed"):
            return
        # Whatever a hook runs, its failure is the author's, so no other dialect sees its output.
        printed = self.log.take(_ends_hook)
        output = [text for text in printed if not text.startswith(_DETAILS)]
        error = find_error_line(output)
        hook, said = line.removeprefix(_HOOK), error.finding if error else None
        place = said.place if said else None
        text = ": ".join(filter(None, (said.error_type, said.message))) if said else ""
        if _MODIFIED in printed and not (error and error.rank >= Rank.ERROR):
            message = f"{hook} changed files\n{text}"
        else:
            message = f"{hook}: {text or 'the hook found a problem'}"
        self.results.report(finding(Kind.LINT, Error(message), place=place, excerpt=output))


def _ends_hook(line: str) -> bool:
    return line.startswith(_CLOSING) or bool(rx(_RESULT).search(line[-60:]))
