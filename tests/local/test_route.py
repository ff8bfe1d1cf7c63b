"""`route`, `who` and the Python API, on a checkout on disk."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import router
from router import Router, RouterError, Verdict
from tests.attribute.repository import ARM_TEST, GPU_TEST, RULES

ROOT = Path(__file__).parents[2]
ARM_LOG = f"FAILED {ARM_TEST}::test_a - ValueError: no such width\n"
GPU_LOG = f"FAILED {GPU_TEST}::test_b - KeyError: 'tile'\n"
FAILED_REPORT = """<testsuite><testcase classname="backends.arm.test.ops.test_add" name="test_a">
<failure message="ValueError: no such width"/></testcase></testsuite>"""
FLAKY_REPORT = FAILED_REPORT.replace("<failure", "<flakyFailure")


def failures(done):
    return json.loads(done.stdout)["failures"]


def test_piped_input_needs_no_dash(checkout):
    done = checkout.run("route", "--format", "json", "--job", "unit", stdin=ARM_LOG)
    (failure,) = failures(done)
    assert (done.exit_code, failure["teams"], failure["jobs"]) == (0, ["arm"], ["unit"])


def test_a_log_and_the_report_of_its_run_give_one_entry(checkout):
    checkout.write("out/job.log", ARM_LOG)
    checkout.write("out/report.xml", FAILED_REPORT)
    assert [f.test for f in Router().route("out").failures] == [f"{ARM_TEST}::test_a"]


def test_a_missing_input_is_named_and_the_others_are_routed(checkout):
    checkout.write("job.log", ARM_LOG)
    done = checkout.run("route", "gone.log", "job.log", "--format", "json")
    assert (done.exit_code, len(failures(done))) == (1, 1)
    assert "gone.log" in done.stderr


def test_nothing_is_done_if_no_input_opens(checkout):
    with pytest.raises(RouterError, match=r"gone\.log"):
        checkout.run("route", "gone.log")


def test_a_damaged_report_still_prints_its_json(checkout):
    checkout.write("cut.xml", FAILED_REPORT[:40])
    done = checkout.run("route", "cut.xml", "--format", "json")
    assert done.exit_code == 1
    assert json.loads(done.stdout)["problems"][0]["source"] == "cut.xml"


def test_an_ignored_job_is_left_out_and_the_user_is_told(checkout):
    done = checkout.run("route", "--format", "json", "--job", "pull / merge-gate", stdin=ARM_LOG)
    assert failures(done) == []
    assert "ignore_jobs" in done.stderr


def test_within_a_job_the_last_attempt_decides(checkout):
    checkout.write("failed.xml", FAILED_REPORT)
    checkout.write("flaky.xml", FLAKY_REPORT)

    def verdicts(*inputs, job):
        return [failure.verdict for failure in Router().route(*inputs, job=job).failures]

    assert verdicts("failed.xml", "flaky.xml", job="unit") == [Verdict.FLAKY]
    assert verdicts("flaky.xml", "failed.xml", job="unit") == [Verdict.UNKNOWN]
    # Without a name, they may be two jobs, and one of them failed.
    assert verdicts("failed.xml", "flaky.xml", job=None) == [Verdict.UNKNOWN]


def test_a_baseline_tells_new_from_broken_unless_it_is_missing(checkout):
    checkout.write("job.log", ARM_LOG + GPU_LOG)
    checkout.write("main.log", ARM_LOG)
    result = Router().route("job.log", baseline="main.log")
    assert [f.verdict for f in result.failures] == [Verdict.BROKEN_TRUNK, Verdict.NEW]
    result = Router().route("job.log", baseline=[Path("gone.log")])
    assert {f.verdict for f in result.failures} == {Verdict.UNKNOWN}
    assert result.problems[0].source == "gone.log"


@pytest.mark.parametrize("output_format", ["text", "markdown", "slack"])
def test_every_format_shows_the_test_and_its_error(checkout, output_format):
    printed = checkout.run("route", "--format", output_format, stdin=ARM_LOG).stdout
    assert f"{ARM_TEST}::test_a" in printed
    assert "no such width" in printed


def test_a_run_flags_an_owner_with_no_destination(checkout):
    checkout.write("owners.yaml", "teams:\n  arm: {paths: backends/arm}\n  idle: {jobs: x}")
    done = checkout.run("route", stdin=ARM_LOG)
    assert "team 'arm' has no `cc`" in done.stderr
    assert "idle" not in done.stderr


def test_the_last_author_is_not_an_owner(checkout):
    checkout.git("init")
    checkout.git("add", ".")
    checkout.git("-c", "user.name=refactorer", "-c", "user.email=r@example.com", "commit", "-m.")
    done = checkout.run("route", "--format", "json", stdin=ARM_LOG)
    assert failures(done)[0]["cc"] == ["@arm-owner", "@acme/arm-team"]
    assert "refactorer" not in done.stdout


def test_what_git_ignores_does_not_make_a_name_ambiguous(checkout):
    checkout.touch("build/copy/test_shader.py")
    checkout.write(".gitignore", "build/")
    assert Router().who("test_shader.py::t").teams == ("dev-infra",)
    checkout.git("init")
    assert Router().who("test_shader.py::t").teams == ("gpu",)


def test_rules_and_codeowners_are_found_from_a_subfolder(checkout, monkeypatch):
    (checkout.path / "owners.yaml").unlink()
    checkout.write(".github/owners.yaml", RULES)
    checkout.write(".github/CODEOWNERS", "* @first-place")
    monkeypatch.chdir("core")
    done = checkout.run("who", "program.py", "backends/arm/new.py", "--format", "json")
    here, new = json.loads(done.stdout)["owners"]
    assert (here["path"], here["cc"]) == ("core/program.py", ["@first-place"])
    assert new["reason"] == ".github/owners.yaml:19 arm owns backends/arm"


def test_without_rules_the_message_points_to_init(folder):
    with pytest.raises(RouterError, match="owner-router init"):
        Router()


@pytest.mark.parametrize(
    ("query", "cc"),
    [
        ("core", "@core-owner"),
        ("/backends/gpu/new.py", "@gpu-owner"),
        ("backends\\gpu\\new.py", "@gpu-owner"),
        ("backends/suite/test_flows.py::test_a[gpu]", "@gpu-owner"),
        ("test_a[gpu]", "@gpu-owner"),
        ("backends.gpu.test.test_shader.Case.test_a", "@gpu-owner"),
        ("lower.py", "@infra-owner"),
    ],
)
def test_who_takes_paths_folders_and_test_ids(checkout, query, cc):
    assert f"  cc    {cc}\n" in checkout.run("who", query).stdout


def test_the_example_rules_route_the_tosa_line_without_its_checkout():
    line = (
        "FAILED backends/arm/test/models/test_torch_functions.py::test_torch_fns_BI[t] - "
        "RuntimeError: Unknown operator <EdgeOpOverload: quantized_decomposed.quantize_per_tensor"
        ".default>: schema = … for TOSA : TOSA-0.80+BI"
    )
    command = [sys.executable, "-X", "importtime", "-m", "router", "route", "--format", "json"]
    done = subprocess.run(command, input=line, cwd=ROOT, capture_output=True, encoding="utf-8")
    (failure,) = failures(done)
    assert " ".join(failure["cc"]) == "@freddan80 @per @zingo @oscarandersson8218 @digantdesai"
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "yaml" in imported
    assert not imported & {"github", "slack_sdk", "rich", "lxml"}


def test_every_public_name_exists():
    assert [getattr(router, name).__name__ for name in router.__all__] == router.__all__
