"""Different errors get different causes, and one error gets one."""

import pytest

from router.model.failure import Kind
from router.parse.cause import cause_of
from router.parse.finding import Error, finding
from router.parse.headline import error_first
from tests.inputs.samples import RUNNERS
from tests.inputs.test_backend_runners import routed
from tests.logs.reading import EXIT, by_name, only, read, sample, stamped, step, traceback

LOGGED = "[ERROR] [Shop]: {} (AssertionError: Failed to generate the binary.)"
HEADLINES = {
    "test_echo[error: no licence]": "error: no licence",
    "test_echo[the drawer is full]": "the drawer is full",
    "test_status[error: no paper]": "error: no paper",
    "test_status[error: no ink]": "error: no ink",
    "test_child": "ValueError: invalid literal for int() with base 10: 'ten'",
    "test_logged[no such layout]": LOGGED.format("no such layout"),
    "test_logged[too many tiles]": LOGGED.format("too many tiles"),
    "test_mended": "[XPASS(strict)] The test passed",
}
SOURCE = "def fill(out):\n    raise_to(out, 3)\n    ^\n"
CHAIN = "Exception from src/core.cpp:1:\nException from src/plugin.cpp:2:\n"


def recorded(name):
    return (RUNNERS / name).read_text()


def test_the_reason_leads_and_tells_causes_apart_in_the_log_and_the_report():
    found = by_name(routed("reasons", "reasons.log"))
    for name, headline in HEADLINES.items():
        assert found[name].message.startswith(headline)
    assert len({found[name].cause for name in HEADLINES}) == len(HEADLINES)
    assert len(routed("reasons", "reasons.log", "reasons.xml")) == len(found)


def test_printed_arrays_of_any_shape_share_a_cause():
    failures = [f for f in routed("reasons", "reasons.log") if "test_tensor" in f.test]
    assert (len(failures), len({f.cause for f in failures})) == (3, 1)


def test_the_reason_for_a_strict_xfail_names_no_operator_and_no_backend():
    mended = by_name(routed("reasons", "reasons.log"))["test_mended"]
    assert mended.operators == ()
    assert "TOSA" not in mended.message


def test_verbose_unittest_gives_each_test_its_own_output():
    said = [found.message for found in read(recorded("reasons-unittest.log"))]
    assert said == [LOGGED.format("no such layout"), LOGGED.format("too many tiles")]


@pytest.mark.parametrize(
    ("message", "first"),
    [
        (f"at 2:4:\n{SOURCE}the size is odd", "the size is odd"),
        (f"{CHAIN}Check 'ok' failed at src/node.cpp:3:\nthe rank is 9", "the rank is 9"),
        ("Command: ./till -x\n" + "loading\n" * 900 + "error: no key", "error: no key"),
        ("Failed to run command: ./till\nSegmentation fault", "Segmentation fault"),
        ("CppError: C++ compile error\n\ng++ a.cpp\na.cpp:1:1: error: no", "a.cpp:1:1: error: no"),
        ("Failed to lower\nCaused by KeyError: 'erf'", "KeyError: 'erf'"),
        (f"at 2:4:{SOURCE}the size is odd", "the size is odd"),
        (f"{CHAIN}[GPU] the build failed!\nthe rank is 9", "the rank is 9"),
        ("The till stopped\n--- stderr ---\nthe drawer is full", "the drawer is full"),
        ("xcrun -sdk macosx metal a.metal\nerror: no type", "error: no type"),
        ("+ cmake --build out\n[1/2] Building\nninja: error: no rule", "ninja: error: no rule"),
        ("Compilation command: nvcc a.cu\nptxas fatal   : no", "ptxas fatal   : no"),
        ("In file included from a.h:3,\n from b.c:1:\nc.h:4:2: error: no", "c.h:4:2: error: no"),
        # These keep their first line.
        ("unknown option --fast\nerror: see the manual", "unknown option --fast"),
        ("Failed running command ./till\nStdout: starting", "Failed running command ./till"),
        ("the total is wrong\nerror: a line of the receipt", "the total is wrong"),
        ("Failed to match\n- error: old\n+ error: new", "Failed to match"),
        ("Failed to load\nloader.cpp:12 in load()", "Failed to load"),
        ("the till said:\nerror: no key", "the till said:"),
    ],
)
def test_which_line_leads(message, first):
    assert error_first(message).partition("\n")[0] == first


def test_a_line_of_a_private_key_is_not_moved_out_of_its_mask():
    key = "-----BEGIN PRIVATE KEY-----\nplainlookingbody\n-----END PRIVATE KEY-----"
    assert "plainlookingbody" not in error_first(f"Command ./till failed\nStderr:\n{key}\nbye")


def test_a_bare_traceback_keeps_the_output_that_its_message_quotes():
    error = "RuntimeError: Failed running command ./till\nStdout: starting\nERROR: no key"
    found = only(step(traceback(error) + EXIT))
    assert (found.message.partition("\n")[0], len(found.frames)) == ("ERROR: no key", 1)


def test_an_error_that_every_test_prints_joins_no_causes():
    causes = {
        only(step(f"ERROR: no cache\n{traceback(f'OSError: Failed to {what}')}{EXIT}")).cause
        for what in ("open the till", "print")
    }
    assert len(causes) == 2


@pytest.mark.parametrize(
    ("message", "is_status"),
    [
        ("assert 4 == 0", True),
        ("4 != 0", True),
        ("the simulator returned 4", True),
        ("assert 4 == 0\n +  where 4 = len(cart)", False),
        ("assert 4 == 3", False),
    ],
)
def test_the_output_explains_a_number_that_may_be_an_exit_status(message, is_status):
    found = finding(Kind.TEST, Error(message, "AssertionError", context="ERROR: no paper"))
    assert found.message.startswith("ERROR: no paper") is is_status


def test_an_exit_status_alone_is_generic():
    said = "assert 1 == 0\n +  where 1 = CompletedProcess(args='till', returncode=1).returncode"
    assert only(f"FAILED a.py::test_a - {said}\n").generic


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (
            "got tensor([ 0.1, -0.2])",
            "got tensor([[nan],\n [1.0e-3]], grad_fn=<AddBackward0>)",
            True,
        ),
        ("got [ True False]", "got [False False  True]", True),
        ("got tensor([[ 0.1, -0...d0>)", "got tensor([[0.51...d0>)", True),
        ("got tensor([1.], dtype=torch.float16)", "got tensor([1.], dtype=torch.int8)", False),
        ("no model_x7k2p9qa.pte", "no model_j_w04zvb.pte", True),
        ("no queue 'job-Zk3PqL0wXy'", "no queue 'job-a8BnM2cVtR'", True),
        ("no out/model_k3wq2z1a.pte", "no out/model_ab4jx2mm.pte", True),
        ("no out/shop.a8Bn2c", "no out/shop.Zk3qLw", True),
        ("no tmp.abcdeFghij", "no tmp.Zk3PqL0wXy", True),
        ("no /a/pytest-of-ci/pytest-1/test_a0", "no /a/pytest-of-ci/pytest-2/test_a1", True),
        (
            "no job_550e8400-e29b-41d4-a716-446655440000_out",
            "no job_ABCDEFAB-E29B-41D4-A716-ABCDEF440000_out",
            True,
        ),
        ("no junit8812345678.tmp", "no junit17654321.tmp", True),
        ("no </torch_812_3412345678_0>", "no </torch_9_41234_1>", True),
        ("[rank0] lost gw1, pid812", "[rank3] lost gw0, pid9", True),
        ("shop-7d9f8b6c5d-x2kqp is down", "shop-5bxw4tz9q-mmn7z is down", True),
        ('pods "shop-x2kqp" not found', 'pods "shop-bbbbb" not found', True),
        ("shop-7d9f8b6c5d-x2kqp is down", "till-7d9f8b6c5d-x2kqp is down", False),
        ("no out/sdpa_fwd.pte", "no out/sdpa_bwd.pte", False),
        ("no out/resnet50.pte", "no out/resnet18.pte", False),
        ("no out/lcnet_v3.pte", "no out/lcnet_v4.pte", False),
        ("no out/qs8_qc8w.c", "no out/qd8_qc4w.c", False),
        ("no out/mm_w4a16g32.bin", "no out/mm_w8a16g32.bin", False),
        ("no AvgPool2d", "no AvgPool3d", False),
        ("no test_avgpool1d", "no test_avgpool2d", False),
        ("no add_asym8sxasym8s", "no add_asym8uxasym8u", False),
        ("no torch.f8e4m3fn", "no torch.f8e5m2fn", False),
    ],
)
def test_values_and_random_names_are_left_out_of_a_cause(one, other, same):
    assert (cause_of(None, one, ()) == cause_of(None, other, ())) is same


@pytest.mark.parametrize("shape", ["no '{}'", "no kernel_{}", "self.{} is None", "test_a[x-{}]"])
def test_names_that_only_look_random_keep_their_causes_apart(shape):
    names = (
        *("sdpa_fwd", "sdpa_bwd", "bwd_dkdv", "nchw2nhwc", "nhwc2nchw", "bgr2gray", "log1pexp"),
        *("m16n8k16", "m16n8k32", "k3s1p1d1", "w4a16g32", "qs8_qc8w", "R8G8B8A8", "b1s128h8"),
        *("avx512bw", "AVX512VL", "stm32f407", "imxrt700", "wav2vec2", "yolov5s6", "Qwen2vl7b"),
        *("TclWinGetSockOpt", "TclWinSetSockOpt", "hj" * 40, "jk" * 40, "x7k2p9qa"),
    )
    assert len({cause_of(None, shape.format(name), ()) for name in names}) == len(names)


@pytest.mark.parametrize("name", ["workers.log", "workers.xml"])
def test_workers_that_collect_different_tests_blame_the_file_that_differs(name):
    [failure] = routed("reasons", name)
    assert failure.path == "tests/test_random.py"
    assert "test_retry" not in failure.message


def test_items_with_a_heading_of_their_own_are_joined_to_their_ids():
    said = [(f.path, f.message.partition("\n")[0]) for f in routed("reasons", "headings.log")]
    assert said == [
        ("models/cart/a.txt", "a.mlir:1:1: error: no price"),
        ("models/cart/b.txt", "b.mlir:1:1: error: no tax"),
        ("models/till/c.txt", "no device"),
    ]


@pytest.mark.parametrize("name", ["retry-pytest.log", "retry-unittest.log"])
@pytest.mark.parametrize(
    ("before", "command", "flaky"),
    [
        ("", "{}", True),
        ("+ sleep 5\n", "{}", True),
        ("+ BACKEND=gpu\n", "{}", False),
        ("+ cd ../other\n", "{}", False),
        ("", "{}x", False),
    ],
)
def test_a_quiet_run_is_a_retry_only_if_it_is_started_in_the_same_way(name, before, command, flaky):
    lines = recorded(name).split("\n")
    second = max(at for at, line in enumerate(lines) if line.startswith("+ py"))
    lines[second] = before + command.format(lines[second])
    assert only("\n".join(lines)).recovered is flaky


@pytest.mark.parametrize("name", ["retry-pytest.log", "retry-unittest.log"])
@pytest.mark.parametrize(
    ("script", "between", "flaky"),
    [
        ("./a.sh || ./a.sh", "", True),
        ("cd a\n./a.sh || ./a.sh", "", True),
        ("./a.sh || ./b.sh", "", False),
        ("for i in 1 2 3; do ./a.sh && break; done", "", True),
        ("for i in $(seq 3); do\n  if ./a.sh; then\n    exit 0", "", True),
        ("until python -m check; do sleep 1; done", "", True),
        ("for shard in 1 2; do ./a.sh $shard; done", "", False),
        ("for backend in cpu gpu; do ./a.sh $backend && break; done", "", False),
        ("./ci.sh", "Retrying\n", True),
        ("./ci.sh", "", False),
    ],
)
def test_with_no_trace_a_quiet_retry_has_to_be_announced(name, script, between, flaky):
    lines = recorded(name).splitlines(keepends=True)
    log = "".join(between if x.startswith("+ py") else x * (x[:2] != "+ ") for x in lines)
    title = script.partition("\n")[0]
    assert only(stamped(step(log, script).replace(script, title, 1))).recovered is flaky


@pytest.mark.parametrize(("option", "flaky"), [(" --lf", True), ("", False)])
def test_a_quiet_retry_may_have_fewer_tests_only_if_it_runs_the_failed_ones(option, flaky):
    runs = "FAILED a.py::test_a - KeyError: 1\n1 failed, 3 passed in 0.1s\n1 passed in 0.1s\n"
    assert only(step(runs, f"pytest -q || pytest -q{option}")).recovered is flaky


def test_the_error_of_a_retried_test_does_not_explain_a_later_failure():
    flake, other = read(step(recorded("retry-unittest.log")) + EXIT)
    assert (flake.recovered, other.generic) == (True, True)


@pytest.mark.parametrize(
    ("after", "others"),
    [
        ("", []),
        ("uploading a part\n" * 30, []),
        ("error: the manual has a dead link\n", ["error: the manual has a dead link"]),
        ("FAILED t/test_b.py::test_b - KeyError: 'b'\n", ["'b'"]),
    ],
)
def test_an_untraced_second_run_is_no_retry_if_its_step_fails(after, others):
    log = sample("pytest-run-again")
    assert all(found.recovered for found in read(step(log)))
    first, *rest = read(step(log + after) + EXIT)
    assert first.test
    assert not first.recovered
    assert [found.message for found in rest] == others


@pytest.mark.parametrize(("backend", "flaky"), [("cpu", True), ("gpu", False)])
def test_a_step_with_other_variables_is_no_retry(backend, flaky):
    first, banner, second = sample("pytest-run-again").rpartition("=" * 29 + " test session")
    log = "".join(
        step(run, "pytest").replace("##[endgroup]", f"env:\n  BACKEND: {name}\n##[endgroup]")
        for run, name in ((first + EXIT, "cpu"), (banner + second, backend))
    )
    assert {found.recovered for found in read(stamped(log))} == {flaky}


@pytest.mark.parametrize(
    "stamp",
    [
        "Mar 02 09:14:07 ",
        "2026-02-03T04:05:06.7890123Z Dec  2 19:00:00 ",
        "Mar 02 09:14:07 ci-7 run.sh[812]: ",
        "2026-03-02T09:14:07+0000 ci-7 bash[8]: ",
        "2026-03-02 09:14:07 ",
        "[2026-03-02 09:14:07] ",
        "[09:14:07] ",
    ],
)
def test_a_time_before_each_line_changes_nothing(stamp):
    log = sample("unittest")
    assert read("".join(stamp + line for line in log.splitlines(keepends=True))) == read(log)


def test_each_file_that_tsc_rejects_is_a_failure():
    errors = (f"{name}.ts(1,{n}): error TS2304: No '{name}'.\n" for name in "ab" for n in (1, 2))
    assert sorted(f.place.path for f in read(step("".join(errors) + EXIT))) == ["a.ts", "b.ts"]
