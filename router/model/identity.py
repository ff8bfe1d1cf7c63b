"""The one identity by which failures are compared, in baselines, the history and issues."""

import posixpath
import re
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from router.model.failure import Failure
from router.model.job_names import job_key

JVM_SUFFIXES = (".java", ".kt", ".scala", ".groovy")
_SCRIPTS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx")


class ProblemKey(NamedTuple):
    """A test and a cause or, with no test, a job and a cause."""

    test: str
    # The file or package, where the test's name does not say it or there is no test.
    place: str
    # Empty for a test, which is the same test in any job.
    job: str
    cause: str

    @property
    def in_any_job(self) -> "ProblemKey":
        return self._replace(job="") if self.job else self

    @property
    def fingerprint(self) -> int:
        """A short form for markers, which is the same in every process."""
        return crc32("\0".join(self).encode(errors="replace"))


@lru_cache(maxsize=4096)
def problem_key(test: str | None, path: str | None, job: str, cause: str) -> ProblemKey:
    path = path or ""
    if not test:
        return ProblemKey("", path, job_key(job), cause)
    # A Go test's name is unique only in its package, and a JavaScript title in its file.
    if path.endswith(".go"):
        return ProblemKey(test, posixpath.dirname(path), "", cause)
    # Gradle's log leaves out the package, which its report has.
    if path.endswith(JVM_SUFFIXES):
        return ProblemKey(from_class(test), path, "", cause)
    return ProblemKey(test, path if path.endswith(_SCRIPTS) else "", "", cause)


def key_of(failure: Failure) -> ProblemKey:
    return problem_key(failure.test, failure.path, failure.job, failure.cause)


def from_class(test: str) -> str:
    """Cuts the package from a test's name: `pkg.Class.name (x=1)` gives `Class.name (x=1)`."""
    dotted = re.split(r"[\[( ]", test, maxsplit=1)[0]
    return ".".join(dotted.split(".")[-2:]) + test[len(dotted) :]
