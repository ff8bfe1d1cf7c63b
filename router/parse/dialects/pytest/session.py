"""One run of pytest: joins each failed id to its section of the report."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import dropwhile, islice, takewhile

from msgspec.structs import replace

from router.model.failure import Finding, Kind, Place
from router.model.patterns import rx
from router.parse import limits
from router.parse.dialects.pytest import ids
from router.parse.dialects.pytest.crash import Crash
from router.parse.dialects.pytest.workers import collection_differences
from router.parse.finding import Error, finding
from router.parse.python_errors import python_error, typed_error

_PHASE = r"^(?:ERROR (?:at (?:setup|teardown) of|collecting) |\[doctest\] )"
# A subtest's message and values follow its test's name.
_SUBTEST = r"^([^\s\[]++) [\[(].*"
_CRASHED = r"worker '\w++' crashed while running ['\"](.+)['\"]"
_DOTS = r"(\S++) [.sxXFER]++(?: |$)"
_CRASHES_KEPT = 100
# Tests in different files may share a title. This many sections are searched for the right one.
_NAMESAKES = 20
_DEEPEST = 30


class PytestRun:
    def __init__(self, start: int) -> None:
        self.start = start
        # Each failed id, with the lines that the summary gives it.
        self.failed: dict[str, list[str]] = {}
        # How pytest described the tests that it picked.
        self.selection = ""
        # What came before a summary with no report.
        self.output = ""
        self._root = ""
        self.rerun: dict[str, None] = {}
        self.passed: set[str] = set()
        self.files_run: set[str] = set()
        self.crashes: deque[Crash] = deque(maxlen=_CRASHES_KEPT)
        self._sections: dict[str, deque[Error]] = defaultdict(deque)
        # The titles of the files that did not import, by their paths with no leading "../".
        self._files: dict[str, str] = {}
        self._only_teardown: set[str] = set()
        # The title of each section in the report's order, which has errors before failures.
        self._titles: list[str] = []
        self.errored: set[str] = set()
        self._first_attempts: dict[str, Error] = {}
        self._one_liners: list[Error] = []

    def __len__(self) -> int:
        return max(len(self.failed), len(self._sections))

    @property
    def no_rerun_helped(self) -> bool:
        """Whether tests were rerun and all still failed, so their first attempts add nothing."""
        return bool(self.rerun) and self.rerun.keys() <= self.failed.keys()

    def note_root(self, header: list[str]) -> None:
        roots = (rx(r"rootdir: (.+?)(?:, \w++:|$)").match(line) for line in header)
        self._root = next((found[1] for found in roots if found), "")

    def add_failure(self, test: str, summary: list[str] | None = None) -> None:
        # A test's own error comes before that of its teardown.
        self.failed[test] = self.failed.get(test) or summary or []

    def note_passes(self, progress: Iterable[str]) -> None:
        if len(self.passed) + len(self.files_run) >= limits.FAILURES:
            return
        for line in progress:
            said = ids.word_first(line) or ids.word_after(line) if "PASSED" in line else None
            if said and said[0] == "PASSED":
                self.passed.add(said[1])
            elif found := rx(_DOTS).match(line):
                self.files_run.add(found[1])

    def add_section(self, title: str, lines: list[str]) -> None:
        if found := next(filter(None, map(rx(_CRASHED).match, lines[:3])), None):
            self.failed[found[1]] = [found[0]]
            return
        error = python_error(lines) or Error("\n".join(x for x in lines if not x.startswith("[gw")))
        if error.error_type == "DocTestFailure":
            said = dropwhile(lambda line: not line.startswith("Expected"), lines)
            error = replace(error, message="\n".join(takewhile(str.strip, said)))
        # Made now, so that the captured output need not be kept.
        found_now = finding(Kind.TEST, error) if error.context else None
        if found_now:
            error = Error(found_now.message, found_now.error_type, found_now.frames)
        name = _name(title)
        sections = self._sections[name]
        if title.startswith("ERROR collecting"):
            self._files[name.replace("\\", "/").lstrip("./")] = name
        if title.startswith("ERROR at teardown"):
            if sections:
                return
            self._only_teardown.add(name)
        elif name in self._only_teardown:
            # Errors are printed before failures, but the test's own says more.
            self._only_teardown.remove(name)
            sections.clear()
        sections.append(error)
        self._titles.append(name)

    def add_first_attempt(self, title: str, lines: list[str]) -> None:
        if _name(title) not in self._first_attempts:
            self._first_attempts[_name(title)] = replace(
                python_error(lines) or Error(None), context=""
            )

    def add_one_liners(self, lines: list[str]) -> None:
        """Records the "file:line: error" lines that --tb=line prints in place of sections."""
        for line in lines:
            if found := rx(r"((?:[A-Za-z]:)?[^\s:]++):(\d{1,9}): (.+)").match(line):
                frames = (Place(found[1], int(found[2])),)
                self._one_liners.append(replace(typed_error(found[3]), frames=frames))

    def blame_crash(self) -> None:
        """Fails the test that was running at the last crash of a session that never ended."""
        crash = self.crashes[-1]
        # xdist survives a worker's crash, and has named the test itself.
        if crash.test and not any(rx(_CRASHED).match("".join(x[:1])) for x in self.failed.values()):
            self.add_failure(crash.test)
            self._sections[ids.title_of(crash.test)].append(crash.error)

    def findings(self, recovered: set[str]) -> Iterator[Finding]:
        named = set()
        in_order = iter(self._one_liners if len(self._one_liners) == len(self.failed) else ())
        headed = self._under_own_headings() if self._titles else {}
        for test, summary in self.failed.items():
            named.add(self._title(test))
            error = headed.get(test) or self._section(test) or next(in_order, None)
            error = error or self._said(test, summary)
            is_worker = rx(r"gw\d++").fullmatch(test)
            lines = (error.message or "").split("\n") if is_worker else ()
            yield from collection_differences(lines) or [self._finding(test, error)]
        for test in self.rerun:
            if test not in self.failed:
                error = self._first_attempts.get(ids.title_of(test), Error(None))
                yield self._finding(test, error, recovered=test in recovered)
        for title, errors in self._sections.items():
            if title not in named:
                yield from (self._finding(_id_from_frames(title, error), error) for error in errors)

    def _under_own_headings(self) -> dict[str, Error]:
        """Pairs failed ids with unmatched sections by order, as a plugin may use any title."""
        titles = {test: self._title(test) for test in self.failed}
        known = set(titles.values())
        tests = [test for test, title in titles.items() if title not in self._sections]
        headings = [title for title in self._titles if title not in known]
        if not len(tests) == len(headings) == sum(len(self._sections[x]) for x in set(headings)):
            return {}
        tests.sort(key=lambda test: test not in self.errored)
        return {test: self._sections[x].popleft() for test, x in zip(tests, headings, strict=True)}

    def _title(self, test: str) -> str:
        """The title of a test's section, allowing for a working folder that is not the root."""
        title = ids.title_of(test)
        if "::" in test or title in self._sections:
            return title
        parts = title.replace("\\", "/").split("/")[-_DEEPEST:]
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        return next(filter(None, map(self._files.get, tails)), title)

    def _section(self, test: str) -> Error | None:
        errors = self._sections.get(self._title(test))
        if not errors:
            return None
        path = ids.path_of(test)
        near = islice(errors, _NAMESAKES if len(errors) > 1 else 0)
        own = (e for e in near if any(frame.path.endswith(path) for frame in e.frames))
        error = next(own, errors[0])
        errors.remove(error)
        return error

    def _said(self, test: str, summary: list[str]) -> Error:
        text = "\n".join(summary).strip()
        if rx(_CRASHED).match(text):
            return self._crashed(test, text)
        error = python_error(summary) if len(summary) > 1 and "\nE  " in text else None
        return replace(error or typed_error(text), context=self.output if len(self) == 1 else "")

    def _crashed(self, test: str, text: str) -> Error:
        name = test.partition("[")[0].rpartition("::")[2]
        for crash in self.crashes:
            if any(frame.function == name for frame in crash.error.frames):
                return replace(crash.error, message=f"{text}\n{crash.error.message}")
        return Error(text)

    def _finding(self, test: str, error: Error, *, recovered: bool = False) -> Finding:
        path = ids.path_of(test)
        # An id with no test's name is a file or a folder that could not be collected.
        is_path = "::" in test or path.endswith(".py") or "/" in path
        if self._root and not rx(r"\.\.|[/\\]|\w:").match(path):
            path = f"{self._root}/{path}"
        place = Place(path) if is_path else None
        return finding(
            Kind.TEST, error, test=test, runner="pytest", place=place, recovered=recovered
        )


def _name(title: str) -> str:
    return rx(_SUBTEST).sub(r"\1", rx(_PHASE).sub("", title))


def _id_from_frames(title: str, error: Error) -> str:
    """A test's id from its title and traceback, for a run with no summary and no -v."""
    base = title.partition("[")[0]
    if base.endswith(".py") or not error.frames:
        return title
    name = base.rpartition(".")[2]
    own = [frame for frame in error.frames if frame.function == name]
    in_test_file = [
        frame for frame in error.frames if rx(r"test[^/\\]*+$").search(frame.path[-99:])
    ]
    frame = (own or in_test_file or error.frames)[0]
    return ids.id_of(frame.path, title)
