"""Three stories from ExecuTorch's pull requests, from the first red run to the end."""

from tests.fakes import failed, live_mentions, passed
from tests.notify.world import (
    ARM,
    ARM_LOG,
    ARM_TEST,
    LINT,
    LOST_RUNNER,
    QNN_TEST,
    WRAPPER,
    XNN_TEST,
    log,
    said,
    summary,
    unknown_operator,
)

QUANTIZE = unknown_operator("quantized_decomposed.quantize_per_tensor.default")


def test_a_pin_bump_breaks_arm_and_is_fixed_in_two_steps(world):
    qnn, llava = "test-qnn-model (fp32, mb) / linux-job", "test-llava / linux-job"
    last, first = f"{ARM_TEST}[t]", f"{ARM_TEST}[norm]"
    qnn_log = failed(log((QNN_TEST, "RuntimeError: context is gone")))
    llava_log = failed(log(("core/graph.py::test_llava", "ValueError: torn checkpoint")))
    unstable = world.repo.open_issue(f"UNSTABLE pull / {qnn}", labels=["unstable"])
    world.repo.commit({"torch_pin.py": 'NIGHTLY_VERSION = "dev20250310"\n'})
    pr = world.pull(
        {"unittest-arm": failed(log((last, QUANTIZE), (first, QUANTIZE))), qnn: qnn_log},
        base={"unittest-arm": passed(), qnn: qnn_log, llava: passed()},
        files={"torch_pin.py": 'NIGHTLY_VERSION = "dev20250325"\n'},
        branch="gh/pr-author/7/head",
    )

    world.notify(pr)
    assert pr.notified == ARM
    assert world.arm.notified == ["S00000ARM"]
    for text in (summary(pr), said(world.arm.messages[0])):
        for fact in (last, first, "quantize_per_tensor.default", "TOSA-1.0+FP", "dev20250325"):
            assert fact in text
    assert unstable.html_url in summary(pr)

    pr.comment("arm-two", "A fix is in the works.")
    world.notify(pr)
    assert "`arm-two` [replied]" in summary(pr)

    world.push(pr, {"unittest-arm": failed(log((last, QUANTIZE))), qnn: qnn_log, llava: llava_log})
    pr.run.rerun({llava: passed()})
    assert world.verdicts(pr) == {
        last: "new",
        QNN_TEST: "unstable",
        "core/graph.py::test_llava": "flaky",
    }
    assert f"Fixed:** `{first}`" in summary(pr)
    assert f"Test `{last}`" in summary(pr)

    world.push(pr, {"unittest-arm": passed(), qnn: passed(), llava: passed()})
    world.notify(pr)
    assert "Resolved" in summary(pr)
    assert pr.notified == ARM
    assert [comment.author for comment in pr.comments] == ["router-bot", "arm-two"]
    assert len(world.arm.messages) == 1
    assert "resolved" in world.arm.messages[0].text


def test_seventeen_red_jobs_on_a_small_arm_change_ping_no_backend_team(world):
    wheels = [f"test-qnn-wheel ({version}) / linux-job" for version in ("3.10", "3.11", "3.12")]
    elsewhere = ["build-demo-ios", "test-samsung", "test-cuda (12.6)", "test-cuda (12.8)"]
    checkout = "##[error]The process '/usr/bin/git' failed with exit code 128\n"
    on_main = {
        "unittest-arm (models)": failed(ARM_LOG),
        "test-arm (ops)": failed(ARM_LOG),
        "build-apple": failed(WRAPPER),
        "test-coreml": failed(WRAPPER),
        "unittest-macos": failed(log((XNN_TEST, "ValueError: no simulator"))),
    }
    jobs = {
        **on_main,
        **{name: failed(WRAPPER) for name in (*wheels, *elsewhere)},
        "lintrunner": failed(LINT),
        "test-models (a)": failed(LOST_RUNNER),
        "test-models (b)": failed(LOST_RUNNER),
        "test-models (xnnpack, linux.arm64.2xlarge)": failed(None),
        "test-docs": failed(checkout),
    }
    sev = world.repo.open_issue("Mac runners are down", labels=["ci: sev"])
    base = {**{name: passed() for name in jobs}, **on_main}
    pr = world.pull(jobs, base=base, files={"backends/arm/ops.py": "fixed"})

    failures = world.notify(pr).failures
    body = summary(pr)
    assert "17 failing jobs" in body
    assert pr.notified == []
    assert world.arm.messages == world.xnn.messages == []
    assert body.index(sev.html_url) < body.index("F401") < body.index("<details>")
    assert next(f.verdict for f in failures if f.test == ARM_TEST) == "broken_trunk"
    assert sum(len(f.jobs) for f in failures if f.verdict == "infra") == 4
    assert any(all(name in line for name in wheels) for line in body.splitlines())
    assert len(world.infra.messages) == 1


def test_dependabot_bumps_torch_and_is_never_mentioned(world):
    world.rules(xnnpack="errors: [cumsum]")
    body = (
        "Bumps [torch](https://example.test/torch) from 1.13.1 to 2.0.1.\n"
        "<details><summary>Release notes</summary><ul>\n"
        "<li>Fix <code>cumsum</code> for negative dims, thanks @helper</li>\n"
        "<li>Fix <code>index_select</code> on scalars</li>\n"
        "<li>Speed up LayerNorm</li>\n"
        "</ul></details>\n- `@dependabot rebase` will rebase this PR"
    )
    errors = [unknown_operator(f"aten.{name}.default") for name in ("cumsum", "native_layer_norm")]
    jobs = {"unittest": failed(log((ARM_TEST, errors[0]), (f"{ARM_TEST}_norm", errors[1])))}
    pr = world.pull(jobs, author="dependabot[bot]", title="Bump torch", body=body)
    pr.notified.clear()

    world.notify(pr)
    text = summary(pr)
    assert sorted(live_mentions(text)) == [*ARM, "@xnn-one"]
    assert "`torch` from `1.13.1` to `2.0.1`" in text
    assert "Fix cumsum for negative dims" in text
    assert "Speed up LayerNorm" in text
    assert "index_select" not in text
    assert "dependabot" not in text
