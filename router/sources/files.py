"""The pipeline over local files: parse, attribute, compare with a baseline, merge."""

import os
import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from router.attribute import Ownership, merge
from router.model.errors import RouterError
from router.model.failure import Failure, Finding, Parsed, Problem, Result, Verdict
from router.model.identity import key_of
from router.rules.words import matches_words
from router.sources import checkout

STDIN = "-"
OnProgress = Callable[[int], None] | None


def find_checkout(owners: Path | None, repo_root: Path | None) -> tuple[Path, Path]:
    """The owners file and the checkout's root, each as given or else found from the other."""
    if repo_root and not repo_root.is_dir():
        raise RouterError(f"{repo_root}: not a folder; give --repo-root the repository's checkout")
    owners = owners or checkout.find_rules(*filter(None, (repo_root, Path.cwd())))
    if repo_root:
        return owners, Path(os.path.normpath(repo_root.absolute()))
    # Rules from a pipe, as in `--owners <(...)`, have no folder of their own.
    return owners, checkout.checkout_around(owners.parent if owners.is_file() else Path.cwd())


def local_ownership(owners: Path | None, repo_root: Path | None) -> Ownership:
    owners, root = find_checkout(owners, repo_root)
    rule_file = checkout.read_rules(owners, root)
    codeowners = checkout.read_codeowners(root) if rule_file.rules.codeowners else None
    return Ownership(rule_file, checkout.list_files(root), codeowners)


def read_failures(
    inputs: Sequence[str],
    ownership: Ownership,
    *,
    job: str | None = None,
    baseline: Sequence[str] = (),
    on_progress: OnProgress = None,
) -> Result:
    """Route files, folders and "-". Raises RouterError if not one input can be opened."""
    if STDIN in inputs and STDIN in baseline:
        raise RouterError("standard input cannot be both an input and the baseline; name a file")
    found = _read(inputs, ownership, job, on_progress)
    if inputs and not any(map(_can_open, inputs)):
        raise RouterError("\n".join(f"{p.source}: {p.message}" for p in found.problems))
    base = _read(baseline, ownership, job, on_progress)
    failures: Iterable[Failure] = found.failures
    # A baseline that could not be opened would make every failure look new.
    if any(map(_can_open, baseline)):
        from router.triage.baseline import judge_against

        failures = judge_against(failures, base.failures)
    return Result(tuple(merge(failures)), found.problems + base.problems)


def _can_open(name: str) -> bool:
    return name == STDIN or os.access(name, os.R_OK)


def _read(
    names: Sequence[str], ownership: Ownership, job: str | None, on_progress: OnProgress
) -> Result:
    """Parses and attributes the inputs. A failure comes once for each job that shows it."""
    findings: list[Finding] = []
    problems: list[Problem] = []
    for name in dict.fromkeys(names):
        parsed = _parse(name, on_progress)
        findings += parsed.findings
        problems += parsed.problems
    jobs = {job or finding.job or "" for finding in findings}
    ignored = {name for name in jobs if name and matches_words(ownership.rules.ignore_jobs, name)}
    failures = [
        ownership.attribute(finding, job or finding.job)
        for finding in findings
        if (job or finding.job) not in ignored
    ]
    return Result(tuple(_last_attempts(failures)), tuple(problems))


def _parse(name: str, on_progress: OnProgress) -> Parsed:
    from router.parse import parse_path, parse_stream

    if name != STDIN:
        return parse_path(Path(name), on_progress)
    try:
        return parse_stream(sys.stdin.buffer, "standard input")
    except OSError as error:
        return Parsed(problems=(Problem("standard input", f"not readable: {error.strerror}"),))


def _last_attempts(failures: list[Failure]) -> list[Failure]:
    """Gives each of a test's failures in a named job the verdict of its last attempt."""
    latest: dict[Hashable, Failure] = {}
    for failure in failures:
        if failure.jobs and failure.test:
            latest[failure.jobs, failure.test] = latest[failure.jobs, key_of(failure)] = failure
    decided = []
    for failure in failures:
        if failure.jobs and failure.test:
            last = latest[failure.jobs, failure.test]
            if last.verdict is not Verdict.FLAKY or last.path != failure.path:
                last = latest[failure.jobs, key_of(failure)]
            failure = replace(failure, verdict=last.verdict, evidence=last.evidence)
        decided.append(failure)
    return decided
