"""Printed paths, modules and classes become the repository's files, and nothing is guessed."""

import pytest

from router.model.failure import Place
from tests.attribute.repository import (
    ARM_TEST,
    FILES,
    GPU_TEST,
    RULES,
    failed,
    ownership,
    traceback,
)
from tests.logs.reading import only

SITE = "/opt/env/lib/python3.11/site-packages"
UNNAMED = RULES.replace("repository: acme/widgets", "")


def path_of(finding, **repository):
    return ownership(**repository).attribute(finding, None).path


@pytest.mark.parametrize("rules", [RULES, UNNAMED], ids=["named", "unnamed"])
@pytest.mark.parametrize("files", [FILES, None, ["README.md"]], ids=["list", "none", "other"])
@pytest.mark.parametrize(
    "printed",
    [
        f"./{ARM_TEST}",
        f"../../{ARM_TEST}",
        f"/acme/widgets/{ARM_TEST}",
        f"/Users/runner/work/widgets/widgets/acme/widgets/{ARM_TEST}",
        f"/acme/widgets/build/../{ARM_TEST}",
        f"{SITE}/widgets/{ARM_TEST}",
        f"src/widgets/{ARM_TEST}",
        f"/buck-out/gen/test#link-tree/widgets/{ARM_TEST}",
        "C:\\actions-runner\\_work\\widgets\\widgets\\" + ARM_TEST.replace("/", "\\"),
    ],
)
def test_prefixes_are_dropped_by_the_file_list_or_by_the_rules(printed, files, rules):
    failure = ownership(rules, files).attribute(failed(f"{printed}::Case::test_a[x::y]"), None)
    assert (failure.test, failure.teams) == (f"{ARM_TEST}::Case::test_a[x::y]", ("arm",))


@pytest.mark.parametrize(
    "printed", ["test/test_shader.py", "test_shader.py", "../../dev/test_shader.py"]
)
def test_a_unique_tail_is_enough(printed):
    assert path_of(failed(f"{printed}::t")) == "backends/gpu/test/test_shader.py"


@pytest.mark.parametrize(
    "printed",
    [
        "test/ops/test_add.py",
        "../../dev/test_add.py",
        "backends/new/conftest.py",
        "/tmp/pip-build/numpy/setup.py",
        "/acme/widgets/third-party/lib/setup.py",
    ],
)
def test_an_ambiguous_or_unknown_path_stays_as_printed(printed):
    assert path_of(failed(printed.replace("/", "\\") + "::t")) == printed


@pytest.mark.parametrize("printed", [ARM_TEST, "../../dev/test_add.py", "ops/test_add.py"])
@pytest.mark.parametrize("function", ["test_a", None])
def test_the_tests_own_frame_outranks_its_id(printed, function):
    frames = (Place(f"/acme/widgets/{GPU_TEST}", 7, function), Place(ARM_TEST, 9, "helper"))
    failure = ownership().attribute(failed(f"{printed}::test_a[1]", frames=frames), None)
    assert (failure.test, failure.line, failure.teams) == (f"{GPU_TEST}::test_a[1]", 7, ("gpu",))


@pytest.mark.parametrize("files", [FILES, None])
def test_an_id_with_only_the_borrowed_folder_is_settled_by_the_frame(files):
    finding = failed("backends/arm/test::test_a", frames=(Place(GPU_TEST, 7, "test_a"),))
    assert ownership(files=files).attribute(finding, None).test == f"{GPU_TEST}::test_a"


def test_an_inherited_test_stays_with_the_file_that_collected_it():
    frames = (Place("core/program.py", 7, "test_a"),)
    assert path_of(failed(f"{ARM_TEST}::Case::test_a", frames=frames)) == ARM_TEST


@pytest.mark.parametrize("files", [FILES, None])
@pytest.mark.parametrize(
    "foreign",
    [
        f"{SITE}/torch/backends/arm/__init__.py",
        f"{SITE}/torch/backends/arm/lower.py",
        f"{SITE}/setup.py/x.py",
        "/usr/lib/python3.11/core/program.py",
        "<frozen importlib._bootstrap>",
    ],
)
def test_a_bare_traceback_is_about_its_deepest_frame_of_ours(foreign, files):
    finding = traceback("core/program.py", f"{SITE}/widgets/{GPU_TEST}", foreign)
    assert path_of(finding, files=files) == GPU_TEST


def test_a_package_under_src_is_found_from_its_installed_copy():
    files = ["src/tool/cli.py", "third_party/src/six/six.py"]
    finding = traceback(f"{SITE}/tool/cli.py", f"{SITE}/six/six.py")
    assert path_of(finding, files=files) == "src/tool/cli.py"


def test_the_repositorys_name_inside_a_path_is_not_its_root():
    path = "android/org/widgets/core/test/Helper.kt"
    assert path_of(traceback(f"/workspace/{path}"), files=[*FILES, path]) == path


def test_a_pull_requests_new_files_resolve():
    finding = failed("test_new.py::t")
    owners = ownership().with_files(["backends/arm/test/test_new.py"])
    assert owners.attribute(finding, None).teams == ("arm",)
    assert ownership().attribute(finding, None).path == "test_new.py"


@pytest.mark.parametrize("files", [FILES, None])
@pytest.mark.parametrize("package", ["", "widgets."])
def test_a_dotted_class_name_gives_the_id_that_the_log_prints(package, files):
    name = f"{package}backends.arm.test.ops.test_add.Case"
    failure = ownership(files=files).attribute(failed(f"{name}::test_a", module=name), None)
    assert failure.test == f"{ARM_TEST}::Case::test_a"
    assert failure.rerun == f"pytest {ARM_TEST}::Case::test_a"


def test_the_traceback_settles_an_ambiguous_class_name():
    name = "ops.test_add"
    assert path_of(failed(f"{name}::t", module=name)) is None
    assert path_of(failed(f"{name}::t", module=name, frames=(Place(GPU_TEST),))) == GPU_TEST


def test_a_frame_confirms_a_class_name_that_no_list_or_rule_knows():
    name, frames = "lib.test_a.Case", (Place("/w/checkout/lib/test_a.py"),)
    failure = ownership(files=None).attribute(
        failed(f"{name}::t", module=name, frames=frames), None
    )
    assert failure.test == "lib/test_a.py::Case::t"


def test_a_script_that_runs_its_own_tests_is_found_by_its_frame():
    frames = (Place(GPU_TEST, 3, "test_a"),)
    finding = failed(
        "__main__.Case.test_a", runner="unittest", module="__main__.Case", frames=frames
    )
    assert path_of(finding, files=[*FILES, "core/__main__.py"]) == GPU_TEST


def test_an_empty_module_name_is_filled_from_the_traceback():
    finding = failed(".Case::test_a", module=".Case", frames=(Place(GPU_TEST, 3, "test_a"),))
    assert ownership().attribute(finding, None).test == f"{GPU_TEST}::Case::test_a"


def test_a_collection_error_is_a_failure_of_its_file():
    name = "backends.arm.test.ops.test_add"
    failure = ownership().attribute(failed(name, module=name), None)
    assert (failure.test, failure.path, failure.teams) == (ARM_TEST, ARM_TEST, ("arm",))


POLYGLOT = [
    *("app/src/test/java/com/x/FooTest.java", "app/src/test/java/com/y/FooTest.java"),
    *("app/src/test/kotlin/BarTest.kt", "go.mod", "root_test.go", "pkg/db/db_test.go"),
    *("pkg/web/a_test.go", "pkg/web/db_test.go", "crates/geo/src/lib.rs", "crates/net/src/lib.rs"),
    *("crates/geo/src/shapes/mod.rs", "Tests/KitTests/ViewTests.swift", "cc/ring_buffer_test.cpp"),
    "Tests/AppTests/ViewTests.swift",
]


@pytest.mark.parametrize(
    ("runner", "module", "printed", "path"),
    [
        ("maven", "com.x.FooTest$Inner", "FooTest.java", "app/src/test/java/com/x/FooTest.java"),
        (None, "com.y.FooTest", None, "app/src/test/java/com/y/FooTest.java"),
        ("gradle", "FooTest", None, None),
        ("gradle", "com.x.BarTest", None, "app/src/test/kotlin/BarTest.kt"),
        ("go", "example.com/o/r/pkg/web", "db_test.go", "pkg/web/db_test.go"),
        ("go", "example.com/o/r/v2/pkg/db", None, "pkg/db/db_test.go"),
        ("go", "example.com/o/r/pkg/web", None, "pkg/web"),
        ("go", "example.com/o/r", None, "root_test.go"),
        ("cargo", "shapes::tests", None, "crates/geo/src/shapes/mod.rs"),
        ("cargo", "tests", None, None),
        ("nextest", "net::tests", None, "crates/net/src/lib.rs"),
        ("xctest", "KitTests.ViewTests", None, "Tests/KitTests/ViewTests.swift"),
        ("gtest", "Sizes/RingBufferTest/0", None, "cc/ring_buffer_test.cpp"),
        ("gtest", "RingTest", None, None),
    ],
)
def test_classes_packages_and_suites_resolve_to_files(runner, module, printed, path):
    finding = failed("t", runner=runner, module=module, place=Place(printed) if printed else None)
    assert path_of(finding, files=POLYGLOT) == path


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        (f"/c/execroot/_main/bazel-out/k8/bin/backends/gpu/t.runfiles/_main/{ARM_TEST}", ARM_TEST),
        (f"/c/bin/backends/gpu/t.runfiles/any_name/{ARM_TEST}", ARM_TEST),
        (f"/proc/self/cwd/{ARM_TEST}", ARM_TEST),
        ("/c/bin/t.runfiles/rules_python/setup.py", None),
        ("/c/execroot/_main/external/other/core/program.py", None),
    ],
)
def test_bazels_trees_lead_to_the_source_file(printed, expected):
    assert ownership().locator.paths.resolve(printed) == expected


@pytest.mark.parametrize("files", [FILES, None], ids=["list", "none"])
@pytest.mark.parametrize(
    ("listed", "expected"), [("test/ops/test_add.py", GPU_TEST), (ARM_TEST, ARM_TEST)]
)
def test_pytests_rootdir_settles_a_path_only_if_the_run_started_there(listed, expected, files):
    log = (
        "=== test session starts ===\nrootdir: /work/widgets/backends/gpu\n"
        f"FAILED {listed}::test_a - OSError: shut\n"
    )
    assert path_of(only(log), files=files) == expected


@pytest.mark.parametrize(
    ("paths", "expected"),
    [(["conftest.py", ARM_TEST, "core/program.py"], ARM_TEST), (["setup.py", FILES[6]], FILES[6])],
)
def test_a_test_that_names_no_file_is_placed_by_its_stack(paths, expected):
    frames = tuple(Place(path, 1) for path in [*paths, "/usr/include/vector"])
    assert path_of(failed("Suite::adds", module="Suite", frames=frames)) == expected


def test_a_secret_in_a_printed_path_or_a_type_is_masked():
    token = "ghp_" + "a1B2" * 9
    found = only(
        f'Traceback (most recent call last):\n  File "out/{token}/a.py", line 3, in {token}\n'
        f"    run()\n{token}Error: no\n"
    )
    failure = ownership(files=None).attribute(found, None)
    assert (failure.path, failure.error_type) == ("out/***/a.py", "***")
    assert token not in repr(failure)


def test_a_file_of_the_repository_is_never_taken_for_a_secret():
    path = "sk-learn-compatibility-tests/test_fit.py"
    assert path_of(failed(f"{path}::test_fit"), files=[path]) == path
