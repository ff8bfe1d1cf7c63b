"""Decides which file a failure is about."""

import posixpath
import re
from itertools import groupby

from msgspec.structs import replace

from router.attribute.modules import BUILT_RUNNERS, ModuleResolver
from router.attribute.names import function_name
from router.attribute.paths import PathResolver, as_printed, is_from_root, is_third_party
from router.model.failure import Finding, Kind, Place
from router.model.identity import JVM_SUFFIXES

_LAST_FRAMES = 5
_TEST_FILE = r"(?:^|[/._-])(?:[Tt]ests?|spec)[._A-Z][^/]*$|Tests?\.\w+$"


class Locator:
    """Turns the paths, modules and frames of a finding into places in the repository."""

    def __init__(self, paths: PathResolver) -> None:
        self.paths = paths
        self.modules = ModuleResolver(paths)

    def locate(self, finding: Finding) -> Place | None:
        """The test's file, the file that did not compile, or the deepest frame in the repository.

        A path that cannot be resolved stays as it was printed.
        """
        if not finding.test and not finding.place and not finding.module:
            return self._deepest_frame(finding.frames)
        finding = self._with_source_of_output(self._without_wrong_root(finding))
        named = self._named_file(finding)
        if finding.test and (own := self._own_frame(finding, named)):
            return own
        line = finding.place.line if finding.place else None
        if named:
            return Place(named, line)
        if finding.place:
            return Place(as_printed(finding.place.path), line)
        # Nothing names the test's file. Take its stack's first frame in a test file, or the
        # deepest.
        frames = self._frames(finding, None)
        in_tests = (frame for frame in frames if re.search(_TEST_FILE, frame.path))
        frame = next(in_tests, frames[-1] if frames else None)
        return frame and Place(frame.path, frame.line)

    def traceback_paths(self, finding: Finding) -> tuple[str, ...]:
        paths = (self._inside(frame) for frame in finding.frames)
        return tuple(dict.fromkeys(filter(None, paths)))

    def last_frames(self, finding: Finding, place: Place | None) -> tuple[Place, ...]:
        """The deepest frames that certainly lie in the repository. `place` is from `locate`."""
        return self._frames(finding, place)[-_LAST_FRAMES:]

    def raised_at(self, finding: Finding, place: Place | None) -> Place | None:
        """The line that did not compile, or else the deepest frame in the repository."""
        did_not_compile = finding.kind is Kind.BUILD and place and place.line
        if did_not_compile and place and self._certain(place.path, None) == place.path:
            return place
        return next(reversed(self.last_frames(finding, place)), None)

    def _frames(self, finding: Finding, place: Place | None) -> tuple[Place, ...]:
        resolved = ((self._certain(frame.path, place), frame) for frame in finding.frames)
        frames = (replace(frame, path=path) for path, frame in resolved if path)
        # Recursion repeats a frame.
        return tuple(frame for frame, _ in groupby(frames))

    def _without_wrong_root(self, finding: Finding) -> Finding:
        """Takes `rootdir` off a pytest failure's path again, where the joined path is wrong.

        The parser puts a test's id under `rootdir`, which is right only if the run started there.
        """
        listed = (finding.test or "").partition("::")[0]
        place = finding.place
        if finding.runner != "pytest" or not place or not place.path.endswith(f"/{listed}"):
            return finding
        rooted = self.paths.resolve(place.path) or ""
        files = self.paths.files
        exists = files.has(rooted) if files.folders else not self.paths.resolve(listed)
        if exists and rooted.endswith(f"/{as_printed(listed)}"):
            return finding
        return replace(finding, place=replace(place, path=listed))

    def _with_source_of_output(self, finding: Finding) -> Finding:
        """Replaces a place that is a build's output, such as a gtest program, with its source.

        A linker's or twister's place that cannot be resolved is dropped if the module leads to a
        source folder.
        """
        place, module = finding.place, finding.module or ""
        if finding.runner == "gtest" and place and "." not in _base_name(place.path):
            source = self.modules.resolve(module, "gtest") or self.modules.source_folder(place.path)
            return replace(finding, place=Place(source) if source else None)
        if finding.runner in BUILT_RUNNERS and place and not self.paths.resolve(place.path):
            in_folder = self.modules.resolve(module, finding.runner)
            return replace(finding, place=None) if in_folder else finding
        return finding

    def _certain(self, printed: str, place: Place | None) -> str | None:
        """A printed path as one from the repository's root, or None where that would be a guess.

        The result becomes a link. `place` is the test's own file, if known.
        """
        path = as_printed(printed)
        # Go and the JVM print only the end of a path, which the test's own file completes.
        if place and f"/{place.path}".endswith(f"/{path}") and place.path in self.paths.files:
            return place.path
        if found := self.paths.resolve(path):
            return found
        # With no list to check it against, a relative path is taken at its word. The folders
        # of a JVM frame are only its package.
        unlisted = not self.paths.files.folders and not path.endswith(JVM_SUFFIXES)
        return self._inside(Place(path)) if unlisted else None

    def _inside(self, frame: Place) -> str | None:
        """The frame's path if it resolves, or at least looks relative to the repository's root."""
        if found := self.paths.resolve(frame.path):
            return found
        path = as_printed(frame.path)
        return path if "/" in path and is_from_root(path) and not is_third_party(path) else None

    def _deepest_frame(self, frames: tuple[Place, ...]) -> Place | None:
        for frame in reversed(frames):
            if path := self._inside(frame):
                return Place(path, frame.line)
        for frame in reversed(frames):
            if not is_third_party(path := as_printed(frame.path)):
                return Place(path, frame.line)
        return None

    def _named_file(self, finding: Finding) -> str | None:
        """The repository's file that the finding's printed path or module names, if any."""
        place, module = finding.place, finding.module
        if not module:
            return self.paths.resolve(place.path) if place else None
        if not place:
            return self.modules.resolve(module, finding.runner)
        name = _base_name(place.path)
        if name.endswith(".go") and (folder := self.modules.go_folder(module)) is not None:
            path = posixpath.join(folder, name)
            if name == place.path or path in self.paths.files:
                return path
        by_module = self.modules.resolve(module, finding.runner)
        if by_module and name == place.path == _base_name(by_module):
            return by_module
        found = self.paths.resolve(place.path)
        return found or (by_module if by_module and _base_name(by_module) == name else None)

    def _own_frame(self, finding: Finding, named: str | None) -> Place | None:
        """The place of the test's own frame in its traceback, if it has one.

        That frame outranks the test's id, in which a borrowed pytest.ini can name the wrong folder.
        """
        function = function_name(finding)
        in_file = [frame for frame in finding.frames if _could_hold_test(frame, finding)]
        in_function = [frame for frame in in_file if frame.function == function]
        # A frame in another file counts only where no file is named, since an inherited test runs
        # in its base class's file. pytest names just a folder when given one file outside its root.
        names_file = "." in _base_name(named or "")
        elsewhere = [] if names_file else [f for f in finding.frames if f.function == function]
        frame = next(iter(in_function or in_file or elsewhere), None)
        if frame is None:
            return None
        printed = as_printed(frame.path)
        path = self._inside(frame)
        if named and (
            f"/{named}".endswith(f"/{printed}") or (not path and printed.endswith(f"/{named}"))
        ):
            path = named
        if not path and not named and not finding.place and not is_third_party(printed):
            path = _module_tail(printed, finding.module or "") or printed
        return Place(path, frame.line) if path else None


def _base_name(path: str) -> str:
    return as_printed(path).rpartition("/")[2]


def _module_tail(path: str, module: str) -> str | None:
    """The end of `path` that the dotted module spells: "a/b.py" for "/x/a/b.py" and "a.b.Case"."""
    names = module.split(".")
    tails = ("/".join(names[:end]) + ".py" for end in range(min(len(names), 50), 1, -1))
    return next((tail for tail in tails if path.endswith("/" + tail)), None)


def _could_hold_test(frame: Place, finding: Finding) -> bool:
    """Whether the frame's file has the name that the test's path or module gives."""
    name = _base_name(frame.path)
    if finding.place:
        return name == _base_name(finding.place.path)
    # The file is the module's last name, or the one before a class or two.
    return name.rpartition(".")[0] in (finding.module or "").partition("$")[0].split(".")[-3:]
