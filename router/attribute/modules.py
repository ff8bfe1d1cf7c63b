"""Finds the file behind a module, class, package or suite, for runners that print no path."""

import posixpath
import re
from collections import defaultdict
from functools import cached_property, lru_cache

from router.attribute.files import only
from router.attribute.paths import MAX_PATH_LENGTH, PathResolver, as_printed
from router.model.identity import JVM_SUFFIXES

_DEEPEST = 30
JVM_RUNNERS = ("maven", "gradle", "android", "junit")
APPLE_SUFFIXES = (".swift", ".m", ".mm")
CPP_SUFFIXES = (".cpp", ".cc", ".cxx", ".cu", ".mm")
# For these runners, a finding's module is the path of what they built or ran, in the build folder.
BUILT_RUNNERS = ("linker", "twister")


class ModuleResolver:
    def __init__(self, paths: PathResolver) -> None:
        self._paths = paths
        self._files = paths.files
        self.resolve = lru_cache(maxsize=65536)(self._resolve)

    def _resolve(self, module: str, runner: str | None) -> str | None:
        if len(module) > MAX_PATH_LENGTH:
            return None
        if runner in BUILT_RUNNERS:
            return self.source_folder(module)
        finders = {
            self._python: ("pytest", "unittest"),
            self._jvm: JVM_RUNNERS,
            self._dotnet: ("dotnet",),
            self._go: ("go",),
            self._rust: ("cargo", "nextest"),
            self._apple: ("xctest", "swift-testing"),
            self._cpp: ("gtest", "ctest"),
            self._script: ("jest", "mocha", "vitest", "playwright"),
        }
        # A report of unknown origin can be in any language.
        found = (find(module) for find, runners in finders.items() if runner in (*runners, None))
        return only(filter(None, found))

    def source_folder(self, built: str) -> str | None:
        """The folder whose sources gave a build's output. A build folder mirrors the repository."""
        *folders, name = as_printed(built).split("/")[-_DEEPEST:]
        tails = ["/".join(folders[start:]) for start in range(len(folders))]
        # Builds collect their outputs in bin and lib, even if the repository has such folders.
        known = (
            tail for tail in tails if tail in self._files.folders and tail not in ("bin", "lib")
        )
        if found := next(known, None):
            return found
        if not self._files.folders:
            return self._paths.resolve("/".join(folders)) if folders else None
        stem = name.partition(".")[0]
        sources = (path for end in CPP_SUFFIXES for path in self._files.ending_in(stem + end))
        return only(map(posixpath.dirname, sources)) or None

    def _python(self, module: str) -> str | None:
        # pytest's reports spell `../../dev/test_x.py` as `......dev.test_x`.
        names = module.lstrip(".").split(".")
        lead = "../" if module.startswith(".") else ""
        if "/" in module or ":" in module or names[0] == "__main__":
            return None
        end = len(names)
        while end > 1 and names[end - 1][:1].isupper():
            end -= 1
        # `end` takes capitalised names for classes. But a file's name may start with a capital, and
        # the name of a class in a test file may lack one.
        cuts = [end + 1, end]
        if names[end - 2].startswith("test_"):
            cuts.append(end - 1)
        for stem in ("/".join(names[:cut]) for cut in cuts if 0 < cut <= len(names)):
            if (found := self._paths.resolve(f"{lead}{stem}.py")) and found in self._files:
                return found
        # Not listed: a new file, or there is no list.
        path = "/".join(names[:end]) + ".py"
        if not re.search(r"(?:^|/)test\w*\.py$|_tests?\.py$", path):
            return None
        return self._paths.resolve(lead + path) or (
            path if posixpath.dirname(path) in self._files.folders and not lead else None
        )

    def _jvm(self, name: str) -> str | None:
        names = name.partition("$")[0].split(".")
        # A nested class lives in the file of the outermost one.
        outer = next((at for at, part in enumerate(names) if part[:1].isupper()), None)
        if outer is None:
            return None
        stem = "/".join(names[: outer + 1])
        in_package = [path for end in JVM_SUFFIXES for path in self._files.ending_in(stem + end)]
        # Kotlin's folders need not mirror its packages.
        return only(in_package or self._files.ending_in(names[outer] + ".kt"))

    def _dotnet(self, name: str) -> str | None:
        """The one .cs file that is named after the class. A plus sign starts a nested class."""
        return only(self._files.ending_in(name.partition("+")[0].rpartition(".")[2] + ".cs"))

    def _go(self, package: str) -> str | None:
        """The package's one test file, or else its folder."""
        folder = self.go_folder(package)
        return None if folder is None else only(self._go_tests[folder]) or folder or None

    def go_folder(self, package: str) -> str | None:
        """The folder of an import path, which is "" for the root."""
        names = [name for name in package.split("/") if not re.fullmatch(r"v\d+", name)]
        for spelling in (package.split("/"), names):
            for start in range(len(spelling)):
                if (folder := "/".join(spelling[start:])) in self._go_tests:
                    return folder
        # A module's path is host/name or host/owner/name.
        is_module_root = len(names) in (2, 3) and "go.mod" in self._files
        return "" if is_module_root and "" in self._go_tests else None

    @cached_property
    def _go_tests(self) -> dict[str, list[str]]:
        by_folder = defaultdict(list)
        for path in self._files.paths:
            if path.endswith("_test.go"):
                by_folder[posixpath.dirname(path)].append(path)
        return dict(by_folder)

    def _rust(self, module: str) -> str | None:
        """The file of the longest part of a module path that has one. The rest is inline."""
        names = module.replace(" ", "::").split("::")[:20]
        crate = names[0].replace("_", "-")
        for inside, in_crate in ((names, False), (names[1:], True)):
            for end in range(len(inside), 0, -1):
                stem = "/".join(inside[:end])
                tails = (f"src/{stem}.rs", f"src/{stem}/mod.rs", f"tests/{stem}.rs")
                found = [path for tail in tails for path in self._files.ending_in(tail)]
                if found:
                    return only(found) or (_only_under(crate, found) if in_crate else None)
        if names[-1] not in ("tests", "test") or len(names) > 2:
            return None
        roots = self._files.ending_in("src/lib.rs") or self._files.ending_in("src/main.rs")
        return only(roots) or _only_under(crate, roots)

    def _apple(self, name: str) -> str | None:
        target, _, suite = name.rpartition(".")
        found = [path for end in APPLE_SUFFIXES for path in self._files.ending_in(suite + end)]
        return only(found) or _only_under(target, found)

    def _cpp(self, suite: str) -> str | None:
        """A suite's file: for FooBarTest, foo_bar_test.cpp, FooBarTest.cc or test_foo_bar.cpp."""
        # A parameterised suite is Prefix/Suite, and a typed one Suite/0.
        names = [name for name in suite.split("/") if not name.isdigit()]
        return only(self._cpp_tests.get(_subject(names[-1]), ())) if names else None

    @cached_property
    def _cpp_tests(self) -> dict[str, list[str]]:
        by_subject: dict[str, list[str]] = defaultdict(list)
        for name, paths in self._files.by_name.items():
            if name.endswith(CPP_SUFFIXES) and "test" in name.lower():
                by_subject[_subject(name.rpartition(".")[0])] += paths
        by_subject.pop("", None)
        return dict(by_subject)

    def _script(self, name: str) -> str | None:
        """The file that a JavaScript reporter gave in place of a class name, if it exists."""
        is_file = "/" in name or name.endswith((".js", ".ts", ".jsx", ".tsx"))
        found = self._paths.resolve(name) if is_file else None
        return found if found and found in self._files else None


def _only_under(folder: str, paths: list[str]) -> str | None:
    """The one path that passes through a folder of this name, taking "_" and "-" as equal."""
    wanted = folder.replace("_", "-")
    return only(path for path in paths if wanted in path.replace("_", "-").split("/"))


def _subject(name: str) -> str:
    """What a test's name says that it tests: "foobar" for FooBarTest and for test_foo_bar."""
    squashed = name.lower().replace("_", "").replace("-", "")
    return re.sub(r"^test|(?:unit)?tests?$", "", squashed)
