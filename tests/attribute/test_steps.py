"""Who gets a failure, and which rule says so."""

import pytest
from msgspec.structs import replace

from router.attribute import CodeOwners, merge
from router.model.failure import Evidence, Finding, Kind, Place, Verdict
from tests.attribute.repository import ARM_TEST, RULES, SUITE, failed, ownership, traceback

CORE_TEST = "core/test/test_program.py"


@pytest.mark.parametrize(
    ("test", "job", "teams", "reason"),
    [
        (f"{ARM_TEST}::test_a[gpu]", "gpu", ("arm",), "owners.yaml:19 arm owns backends/arm"),
        (f"{CORE_TEST}::test_a[gpu]", "arm", ("gpu",), "owners.yaml:31 gpu owns tests that match"),
        (f"{CORE_TEST}::test_a", "arm", (), "CODEOWNERS:2 covers /core/"),
        (f"{SUITE}::test_a", "test-arm", ("arm",), "owners.yaml:24 arm owns jobs that match arm"),
        (f"{SUITE}::test_a", "linux.arm64", ("dev-infra",), "owners.yaml:4 dev-infra gets the"),
    ],
)
def test_the_first_step_that_finds_an_owner_decides(test, job, teams, reason):
    failure = ownership().attribute(failed(test), job)
    assert failure.teams == teams
    assert failure.reason.startswith(reason)


@pytest.mark.parametrize(
    ("patterns", "winners"),
    [
        (["a", "a/b"], "1"),
        (["a/b", "a/*/c.py"], "1"),
        (["a/b/c.py", "a/b/*.py"], "0"),
        (["a", "**/*.py"], "0"),
        (["a/b", "a/b/*"], "1"),
        (["a/b", "/a/b/**"], "01"),
    ],
)
def test_the_most_specific_path_wins_in_any_order(patterns, winners):
    teams = [f"  '{name}': {{paths: '{pattern}'}}\n" for name, pattern in enumerate(patterns)]
    for order in (teams, teams[::-1]):
        failure = ownership("teams:\n" + "".join(order)).attribute(failed("a/b/c.py::t"), None)
        assert failure.teams == tuple(winners)


@pytest.mark.parametrize(
    "finding",
    [
        failed("tools/arm/test_x.py::test_a"),
        failed("tools/arm/test_x.py"),
        failed("tools.arm.test_x.Case.test_a", runner="unittest", module="tools.arm.test_x.Case"),
        failed("tools.arm.test_x::test_a", module="tools.arm.test_x"),
    ],
)
def test_tests_rules_do_not_see_the_file_or_package(finding):
    assert ownership().attribute(finding, None).teams == ("dev-infra",)


def test_an_error_rule_adds_its_team_and_spares_jobs_and_fallback():
    def route(path):
        return ownership().attribute(failed(f"{path}::t", message="bad shader"), "arm")

    assert route(ARM_TEST).teams == ("arm", "gpu")
    assert route(CORE_TEST).cc == ("@gpu-owner", "@core-owner")
    assert route(SUITE).teams == ("gpu",)


def test_lint_goes_to_no_team_and_infrastructure_to_infra_alone():
    lint = Finding(kind=Kind.LINT, cause="c", place=Place(ARM_TEST), message="TOSA")
    assert ownership().attribute(lint, "arm").cc == ()
    infra = ownership().attribute(replace(lint, kind=Kind.INFRA), "arm")
    assert (infra.teams, infra.verdict) == (("dev-infra",), Verdict.INFRA)


def test_codeowners_can_be_turned_off():
    rules = RULES.replace("codeowners: true", "codeowners: false")
    assert ownership(rules).attribute(failed(f"{CORE_TEST}::t"), None).teams == ("dev-infra",)


def test_the_jobs_platform_selects_an_owner():
    assert ownership().attribute(failed(f"{SUITE}::t"), "linux-rocm / test").teams == ("gpu",)


def test_an_unowned_failure_says_what_was_tried():
    failure = ownership("version: 1").attribute(failed(f"{SUITE}::t"), None)
    assert (failure.cc, failure.reason) == ((), f"unowned: no rule covers {SUITE}")


def test_a_shared_frame_does_not_decide():
    frames = (Place(ARM_TEST, 3, "test_a"), Place("core/program.py", 9, "run"))
    failure = ownership().attribute(failed(f"{ARM_TEST}::test_a", frames=frames), None)
    assert failure.teams == ("arm",)
    assert failure.traceback_paths == (ARM_TEST, "core/program.py")
    bare = traceback("/w/widgets/core/program.py")
    assert ownership().attribute(bare, "test-gpu").cc == ("@gpu-owner",)
    assert ownership().attribute(bare, "test-models").cc == ("@core-owner",)


def handles(codeowners, path):
    entry = CodeOwners.parse(codeowners.encode(), "CODEOWNERS").match(path)
    return entry.handles if entry else None


def test_a_trailing_star_covers_direct_children_only():
    assert handles("docs/* @a", "docs/index.md") == ("@a",)
    assert handles("docs/* @a", "docs/generator/build.py") is None


def test_a_line_without_owners_clears_ownership():
    failure = ownership().attribute(failed("core/generated/test_x.py::t"), None)
    assert failure.teams == ("dev-infra",)
    assert "CODEOWNERS:3 gives no owner" in failure.reason


def test_a_comment_ends_the_owners():
    assert handles("* @a # ask @b first", "x") == ("@a",)


def test_the_last_match_wins_and_is_cited():
    for text, winner in (("*.js @a\n/web/app.js @b", "@b"), ("/web/app.js @b\n*.js @a", "@a")):
        failure = ownership(codeowners=text).attribute(failed("web/app.js::t"), None)
        assert failure.cc == (winner,)
        assert failure.reason.startswith("CODEOWNERS:2 ")


@pytest.mark.parametrize(
    ("pattern", "covered", "not_covered"),
    [
        ("apps/", "x/apps/a", "x/apps"),
        ("/apps/", "apps/x/a", "x/apps/a"),
        ("x/apps", "x/apps/a", "y/x/apps/a"),
        ("*.md", "a/b.md", "a/b.MD"),
        (r"a\ b", "a b/c", "a/c"),
        (r"what\?", "what?", "whats"),
        ("/[id].ts", "[id].ts", "i.ts"),
    ],
)
def test_codeowners_patterns(pattern, covered, not_covered):
    assert handles(f"{pattern} @a", covered) == ("@a",)
    assert handles(f"{pattern} @a", not_covered) is None


@pytest.mark.parametrize("line", ["!x @b", "x b", "x @b, @c", "x/*** @b"])
def test_a_bad_codeowners_line_is_skipped_and_named(line):
    codeowners = CodeOwners.parse(f"* @a\n{line}".encode(), "CODEOWNERS")
    assert codeowners.match("x").handles == ("@a",)
    assert codeowners.warnings[0].startswith("CODEOWNERS:2: line skipped")


def test_an_owner_with_only_an_email_address_leaves_it_to_the_next_step():
    failure = ownership(codeowners="* a@example.com").attribute(failed(f"{SUITE}::t"), None)
    assert failure.cc == ("@infra-owner",)
    assert "e-mail" in failure.reason


def test_merge_unites_jobs_and_owners_and_keeps_the_best_ranked_verdict():
    finding, owners = failed(f"{SUITE}::t"), ownership()
    flaky = owners.attribute(replace(finding, recovered=True), "arm")
    new = replace(owners.attribute(finding, "gpu"), verdict=Verdict.NEW, evidence=Evidence("why"))
    other_cause = owners.attribute(replace(finding, cause="d"), "gpu")
    merged, other = merge([flaky, other_cause, new])
    assert (merged.jobs, merged.teams) == (("arm", "gpu"), ("arm", "gpu"))
    assert (merged.verdict, merged.evidence) == (Verdict.NEW, Evidence("why"))
    assert other == other_cause


def test_go_tests_of_one_name_in_two_packages_stay_apart():
    owners = ownership(files=["a/x_test.go", "b/x_test.go"])
    findings = [failed("TestNew", runner="go", module=f"example.com/m/{p}") for p in "ab"]
    assert len(merge(owners.attribute(finding, None) for finding in findings)) == 2


def test_gradles_log_and_report_give_one_entry():
    owners = ownership(files=["gradlew", "src/test/java/com/x/FooTest.java"])
    report = failed("com.x.FooTest.adds", module="com.x.FooTest")
    log = failed("FooTest.adds", runner="gradle", module="FooTest")
    (merged,) = merge(owners.attribute(finding, None) for finding in (report, log))
    assert merged.rerun == "./gradlew test --tests com.x.FooTest.adds"


@pytest.mark.parametrize(
    ("job", "lints"),
    [
        ("Lint / link-check / linux-job", True),
        ("Build and test / clang_format (17)", True),
        ("docs / check-links", True),
        ("lint-and-test", False),
        ("Lint / test-tools", False),
        ("export (channels-last-format)", False),
        ("flint", False),
    ],
)
def test_any_failure_of_a_job_that_only_lints_is_the_authors(job, lints):
    failure = ownership().attribute(traceback(ARM_TEST, message="a dead link about TOSA"), job)
    assert (failure.kind, failure.teams) == ((Kind.LINT, ()) if lints else (Kind.ERROR, ("arm",)))


def test_a_lost_runner_is_not_the_authors_even_in_a_job_that_only_lints():
    assert ownership().attribute(Finding(kind=Kind.INFRA, cause="c"), "lint").kind is Kind.INFRA


@pytest.mark.parametrize(
    ("word", "message", "matches"),
    [
        ("TOSA", "TOSA: bad graph in /work/a.py", True),
        ("TOSA", "neither TOSA/VGF fits", True),
        ("TOSA", "no lowering for tosa.add", True),
        ("TOSA", "cannot open /work/tosa/graph", False),
        ("TOSA", "cannot open tosa/graph.fbs", False),
        ("TOSA", r"cannot open C:\work\tosa\graph", False),
        ("TOSA", "cannot open 'add_tosa.pte'", False),
        ("tosa/graph", "cannot open /work/tosa/graph", True),
        ("libtosa.so", "cannot open /lib/libtosa.so", True),
    ],
)
def test_an_errors_word_does_not_match_inside_a_path(word, message, matches):
    rules = f"teams: {{arm: {{errors: [{word}], cc: [someone]}}}}"
    assert bool(ownership(rules).attribute(traceback(message=message), None).teams) is matches


def test_the_job_outranks_a_shared_helper_where_a_gtests_file_is_unknown():
    rules = "teams: {core: {paths: [core], cc: [a]}, gpu: {jobs: [gpu], cc: [b]}}"
    found = failed(
        "Shader.Adds", runner="gtest", module="Shader", frames=(Place("core/check.h", 2),)
    )
    owners = ownership(rules, files=["core/check.h"])
    assert [owners.attribute(found, job).teams for job in ("test-gpu", None)] == [
        ("gpu",),
        ("core",),
    ]
