"""Reads the outside checks that the rules name, and what each says of its failure."""

from collections.abc import Callable, Sequence
from io import BytesIO

from msgspec.structs import replace

from router.attribute import Ownership
from router.model.diagnostics import Diagnostics
from router.model.errors import ForbiddenError
from router.model.failure import Finding, Kind, Parsed, Place, Problem
from router.model.github import CheckRun, seconds
from router.parse import parse_stream
from router.parse.finding import Error, finding, with_timeout
from router.rules import Rules
from router.rules.words import matches_words
from router.services.parallel import Once, each
from router.sources.kept import NO_RUN, Kept
from router.triage.bounds import bounded
from router.triage.jobs import JobResult, JobState

_FAILED = Finding(kind=Kind.ERROR, cause="check-failed", message="The check failed.", generic=True)


def counts_as_job(check: CheckRun, rules: Rules) -> bool:
    name = check.name or ""
    is_named = matches_words(rules.checks, name) and not matches_words(rules.ignore_jobs, name)
    return is_named and not check.is_of_actions


class CheckReader:
    """Reads the check runs and statuses that `checks` names. Without that key it reads nothing."""

    def __init__(self, kept: Kept, diagnostics: Diagnostics) -> None:
        self._kept, self._diagnostics = kept, diagnostics
        self._listed: Once[list[CheckRun]] = Once()

    def on(self, sha: str, rules: Rules) -> list[CheckRun]:
        """The newest state of each check run and status on a commit that counts as a job."""
        listed = self._listed.get(sha, lambda: self._list(sha)) if rules.checks else ()
        in_order = sorted((c for c in listed if counts_as_job(c, rules)), key=lambda c: c.id)
        return list({check.name: check for check in in_order}.values())

    def result(self, check: CheckRun, ownership: Ownership) -> JobResult:
        name = check.name or ""
        result = JobResult(
            name=name,
            commit=check.head_sha,
            state=JobState.of(check),
            url=check.html_url,
            job_id=check.id,
            ended_at=seconds(check.completed_at),
        )
        if not check.failed:
            return result
        key = f"check/{check.id}/{result.ended_at}"
        parsed = self._kept.get(NO_RUN, key, Parsed, lambda: self._read(check))
        return bounded(result, (ownership.attribute(found, name) for found in parsed.findings))

    def _list(self, sha: str) -> list[CheckRun]:
        repository, refusals = self._kept.repository, []

        def read(listing: Callable[[str], Sequence[CheckRun]]) -> Sequence[CheckRun]:
            try:
                return listing(sha)
            except ForbiddenError as error:
                refusals.append(str(error))
                return ()

        listings = each(read, (repository.check_runs, repository.statuses))
        # Most systems report in only one of the two ways, and need only that permission.
        if len(refusals) == len(listings):
            self._diagnostics.problems += [Problem("`checks`", text) for text in sorted(refusals)]
        else:
            self._diagnostics.warnings += refusals
        return [check for listed in listings for check in listed]

    def _read(self, check: CheckRun) -> Parsed:
        output = check.output
        texts = (output.title, output.summary, output.text)
        found = _findings("\n".join(text for text in texts if text and text != check.name))
        # A status has no app, and no annotations.
        notes = self._kept.repository.annotations(check.id) if check.app else ()
        for note in (note for note in notes if note.annotation_level == "failure"):
            # An annotation must have a path, so one about no file names the folder ".github".
            place = Place(note.path, note.start_line) if note.path not in ("", ".github") else None
            read = [f for f in _findings(note.message or "") if not f.generic]
            read = read or [finding(Kind.ERROR, Error(note.message or note.title))]
            found += [f if f.test or f.place else replace(f, place=place) for f in read]
        specific = [f for f in found if f.test or f.place or not f.generic]
        findings = tuple(dict.fromkeys(specific or found[:1] or [_FAILED]))
        return Parsed(with_timeout(findings) if check.timed_out else findings)


def _findings(text: str) -> list[Finding]:
    return list(parse_stream(BytesIO(f"{text}\n".encode()), "a check", failed=True).findings)
