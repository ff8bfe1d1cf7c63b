"""Where an error was raised, as a place in the repository that can be linked to."""

import json

import pytest

from router.attribute import merge
from router.model.failure import Finding, Kind, Place, Result
from router.render.json import render_json
from tests.attribute.repository import ARM_TEST, FILES, failed, ownership

SITE = "/opt/env/lib/python3.11/site-packages"
TEST = f"{ARM_TEST}::test_a"
FRAMES = (
    Place(f"/work/widgets/{ARM_TEST}", 12, "test_a"),
    Place(f"{SITE}/torch/export.py", 80, "export"),
    Place(f"{SITE}/widgets/backends/arm/lower.py", 175, "lower"),
    Place(f"{SITE}/torch/fx/graph.py", 9, "lint"),
)


def attributed(finding, **repository):
    return ownership(**repository).attribute(finding, None)


def test_the_deepest_frame_in_the_repository_is_where_it_was_raised():
    failure = attributed(failed(TEST, frames=FRAMES))
    assert (failure.path, failure.line) == (ARM_TEST, 12)
    assert failure.raised_at == Place("backends/arm/lower.py", 175, "lower")
    assert failure.frames == (Place(ARM_TEST, 12, "test_a"), failure.raised_at)
    [entry] = json.loads(render_json(Result((failure,))))["failures"]
    assert entry["raised_at"] == {"path": "backends/arm/lower.py", "line": 175}


@pytest.mark.parametrize(
    "printed",
    [f"{SITE}/torch/fx/graph.py", "/ci/run.py", "test_add.py", "generated/ops.py", "<string>"],
)
def test_a_frame_that_is_outside_ambiguous_or_unlisted_is_never_guessed(printed):
    failure = attributed(Finding(kind=Kind.ERROR, cause="c", frames=(Place(printed, 3),)))
    assert (failure.raised_at, failure.frames) == (None, ())


def test_a_base_name_is_completed_by_the_tests_own_file():
    failure = attributed(failed(TEST, frames=(Place("test_add.py", 7),)))
    assert failure.raised_at == Place(ARM_TEST, 7)


@pytest.mark.parametrize(
    ("printed", "expected"),
    [("/work/widgets/backends/gpu/runtime/Graph.cpp", FILES[6]), ("/usr/include/vector.h", None)],
)
def test_a_build_error_is_raised_at_the_line_that_did_not_compile(printed, expected):
    failure = attributed(Finding(kind=Kind.BUILD, cause="c", place=Place(printed, 40)))
    assert failure.raised_at == (expected and Place(expected, 40))


def test_only_the_last_frames_are_kept_and_recursion_counts_once():
    frames = [Place("core/program.py", line) for line in (1, 2, 3, 4, 5, 6, 6, 6, 7)]
    failure = attributed(failed(TEST, frames=tuple(frames)))
    assert [frame.line for frame in failure.frames] == [3, 4, 5, 6, 7]


def test_merging_keeps_the_frames_and_excerpt_of_the_input_that_has_them():
    whole = attributed(failed(TEST, frames=FRAMES[1:], excerpt=("E   boom",)))
    [merged] = merge([attributed(failed(TEST)), whole])
    assert (merged.raised_at.line, merged.frames) == (175, whole.frames)
    assert merged.excerpt == ("E   boom",)
