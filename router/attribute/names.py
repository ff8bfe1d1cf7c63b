"""Takes test ids apart, and spells them one way, so that a log and a report of a run agree."""

from router.attribute.modules import APPLE_SUFFIXES, CPP_SUFFIXES, JVM_RUNNERS
from router.model.failure import Finding
from router.model.identity import JVM_SUFFIXES, from_class
from router.model.patterns import rx

_DOTTED_RUNNERS = ("unittest", "dotnet", *JVM_RUNNERS)


def function_name(finding: Finding) -> str:
    """The test's function, without its class or parameters."""
    name = rx(r"[\[( ]").split(finding.test or "", maxsplit=1)[0]
    return name.rpartition("::")[2].rpartition(".")[2]


def name_and_parameters(finding: Finding) -> str:
    """What `tests` rules see: the id without its file or package."""
    test = finding.test or ""
    if finding.runner in _DOTTED_RUNNERS:
        return from_class(test)
    if finding.runner in ("pytest", None):
        head, separator, name = test.partition("::")
        if separator:
            return name
        if finding.runner or head in (finding.module, finding.place and finding.place.path):
            return ""
    return test


def canonical_id(finding: Finding, path: str | None) -> str | None:
    """The test's id, spelled as its runner prints it and with the resolved `path`.

    A report's "pkg.test_a.Case::test_b" becomes "pkg/test_a.py::Case::test_b".
    """
    test = finding.test
    if not test or not path or finding.runner not in ("pytest", None):
        return test
    head, separator, name = test.partition("::")
    if not path.endswith(".py"):
        if not separator or head != finding.module:
            return test
        if path.endswith((*JVM_SUFFIXES, *CPP_SUFFIXES, *APPLE_SUFFIXES)):
            return f"{head}.{name}"
        return name if path.endswith((".go", ".rs")) else test
    if head.endswith(".py") or (finding.runner and head != finding.module):
        return path + separator + name
    names = head.split(".")
    stem = path.rpartition("/")[2].removesuffix(".py")
    # For one file outside its root folder, pytest leaves the module's name empty.
    if stem not in names and not names[0]:
        names = [stem, *filter(None, names)]
    if stem not in names:
        return test
    classes = names[len(names) - names[::-1].index(stem) :]
    return "::".join([path, *classes]) + separator + name
