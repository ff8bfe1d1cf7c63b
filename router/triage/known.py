"""Failures that the repository already knows: Dr. CI's issues and flaky rules."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import re2

from router.model.causes import error_text
from router.model.failure import Evidence, Failure, Problem
from router.model.github import Issue, Pull
from router.model.job_names import job_key
from router.rules.text import lines_of
from router.rules.words import matches_words

# Anyone can open an issue with such a title, but only a maintainer can label it.
UNSTABLE_LABEL = "unstable"
DISABLED_LABEL = "skipped"
SEV_LABEL = "ci: sev"
LABELS = (UNSTABLE_LABEL, DISABLED_LABEL, SEV_LABEL)

_DISABLED_TEST = re.compile(r"(\S+) \((?:[\w.]*\.)?(\w+)\)")
_PLATFORMS = re.compile(r"(?im)^\W{0,9}platforms?:(.*)$")
_FIXES = re.compile(
    r"(?i)\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):? (?:#|\S{1,200}/issues/)(\d+)"
)
# A whole part of the name, as in "unstable / test" or "test (cpu, unstable)". The job
# "test-unstable-api" merely tests something of that name.
_UNSTABLE = re.compile(r"(?i)(?:^| / |[(\[,] ?)unstable(?:$| / | \(|[)\],])")
_PLATFORM_NAMES = {"mac": "macos", "macos": "mac", "win": "windows", "windows": "win"}


class _RuleText(msgspec.Struct):
    name: str
    captures: list[str]


class FlakyRules:
    """The rules of `flaky-rules.json`, run by RE2 so that no pattern takes exponential time."""

    def __init__(self, data: bytes = b"[]", source: str = "", url: str | None = None) -> None:
        self.problems: list[Problem] = []
        self._url = url
        self._rules: list[tuple[int, Any, list[Any]]] = []
        try:
            texts = msgspec.json.decode("\n".join(lines_of(data)), type=list[_RuleText])
        except (msgspec.DecodeError, RecursionError) as error:
            fix = 'Make it JSON: a list of {"name": regex, "captures": [regex]}.'
            self.problems.append(Problem(source, f"no rule was read: {error}. {fix}"))
            return
        options = re2.Options()
        options.log_errors = False
        for number, text in enumerate(texts, 1):
            try:
                name, *captures = (re2.compile(p, options) for p in (text.name, *text.captures))
                self._rules.append((number, name, captures))
            except re2.error:
                fix = "Rewrite it without look-arounds or back-references."
                self.problems.append(Problem(source, f"rule {number} is not valid in RE2. {fix}"))

    def covering(self, failure: Failure, job: str) -> Evidence | None:
        error = error_text(failure)
        texts = (
            error,
            failure.message or "",
            failure.test or "",
            f"FAILED {failure.test} - {error}",
        )
        for number, name, captures in self._rules:
            if name.search(job) and all(any(map(capture.search, texts)) for capture in captures):
                return Evidence(f"flaky rule {number} covers it", self._url)
        return None


class KnownIssues:
    """The open issues and the rules by which maintainers have marked tests and jobs as bad."""

    def __init__(
        self, issues: Iterable[Issue], flaky: FlakyRules, pull: Pull | None = None
    ) -> None:
        self._flaky = flaky
        self._unstable: list[tuple[str, Issue]] = []
        self._disabled_jobs: list[tuple[str, Issue]] = []
        self._disabled_tests: dict[str, list[tuple[str, Issue]]] = defaultdict(list)
        self.sevs: list[Issue] = []
        # A pull request that claims to fix a test has to pass it.
        claimed = {int(number) for number in _FIXES.findall(pull.body or "")} if pull else set()
        for issue in {issue.number: issue for issue in issues if issue.state == "open"}.values():
            word, _, subject = issue.title.strip().partition(" ")
            if issue.has_label(SEV_LABEL):
                self.sevs.append(issue)
            if word == "UNSTABLE" and issue.has_label(UNSTABLE_LABEL):
                self._unstable.append((subject.strip(), issue))
            if (
                word == "DISABLED"
                and issue.has_label(DISABLED_LABEL)
                and issue.number not in claimed
            ):
                self._add_disabled(subject.strip(), issue)

    def _add_disabled(self, subject: str, issue: Issue) -> None:
        if subject.startswith("MULTIPLE"):
            tests = [_DISABLED_TEST.match(line.strip()) for line in (issue.body or "").splitlines()]
        elif " / " in subject:
            self._disabled_jobs.append((subject, issue))
            return
        else:
            tests = [_DISABLED_TEST.fullmatch(subject)]
            if tests[0] is None:
                scope, name = _split_test(subject)
                self._disabled_tests[name].append((scope, issue))
        for test in filter(None, tests):
            self._disabled_tests[test[1]].append((test[2].replace("__main__", ""), issue))

    def unstable(self, job: str) -> Evidence | None:
        if issue := _naming(self._unstable, job):
            return Evidence(f"issue {issue.number} marks the job unstable", issue.html_url)
        return Evidence("the job's name marks it unstable") if _UNSTABLE.search(job) else None

    def flaky(self, failure: Failure, job: str) -> Evidence | None:
        if issue := _naming(self._disabled_jobs, job) or self._disabling(failure.test or "", job):
            return Evidence(f"issue {issue.number} disables it", issue.html_url)
        return self._flaky.covering(failure, job)

    def _disabling(self, test: str, job: str) -> Issue | None:
        scope, name = _split_test(test)
        for candidate in dict.fromkeys([name, name.partition("[")[0]]):
            for wanted, issue in self._disabled_tests.get(candidate, ()):
                if (not wanted or matches_words([wanted], scope)) and _applies(issue, job):
                    return issue
        return None


def _split_test(test: str) -> tuple[str, str]:
    """Splits a test's id into its file and class, and its own name with its parameters."""
    head, bracket, parameters = test.partition("[")
    scope, _, name = head.rpartition("::" if "::" in head else ".")
    return scope, name + bracket + parameters


def _naming(issues: Sequence[tuple[str, Issue]], job: str) -> Issue | None:
    """The issue whose title names the job, by Dr. CI's rules.

    Dr. CI keeps only a job's first bracketed value, and also accepts a prefix of that name.
    """
    short = re.sub(r"\(([^,()]*),[^()]*\)", r"(\1)", job)
    for title, issue in issues:
        is_prefix = short.startswith(title) and short[len(title) :][:1] in ("", " ")
        if title and (is_prefix or job_key(title) == job_key(job)):
            return issue
    return None


def _applies(issue: Issue, job: str) -> bool:
    found = _PLATFORMS.search(issue.body or "")
    platforms = re.findall(r"\w+", found[1].lower()) if found else []
    aliases = [_PLATFORM_NAMES.get(platform, platform) for platform in platforms]
    return not platforms or matches_words([*platforms, *aliases], job)
