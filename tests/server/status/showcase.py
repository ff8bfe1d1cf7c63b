"""Two made-up weeks of a repository like ExecuTorch, which docs/status.png shows.

To take that picture again: python -m tests.server.status.showcase
"""

import random
import tempfile
from datetime import timedelta

from router.model.accounts import Account, Delivered, Ping
from router.model.failure import Verdict
from router.model.incident import Incident
from router.model.ledger import Click, Ledger
from router.model.targets import BranchTarget
from router.reconcile import Outcome
from router.triage.standing import Pattern
from tests.server.status.browser import chromium, serving
from tests.server.status.samples import (
    HOME,
    REPO,
    acked,
    ago,
    failure,
    new_store,
    pinged,
    record,
    report,
    seconds,
    standing,
)

QUANTIZE = "quantized_decomposed.quantize_per_tensor.default"
CLONE = "dim_order_ops._clone_dim_order.default"
# Hours ago, minutes until the acknowledgement, and each team's operator and count of failures.
PULLS = [
    (1.2, None, [("arm", QUANTIZE, 14), ("xnnpack", QUANTIZE, 3), ("cortex-m", QUANTIZE, 2)]),
    (3.4, 25, [("vulkan", CLONE, 6), ("coreml", CLONE, 2), ("arm", CLONE, 4)]),
    (7.7, None, [("qualcomm", "aten.native_layer_norm.default", 5)]),
    (20, 48, [("xnnpack", "aten.convolution.default", 11), ("vulkan", "aten.index.Tensor", 1)]),
    (29, None, [("vulkan", "aten.native_layer_norm.default", 2)]),
    (52, 95, [("qualcomm", CLONE, 1), ("coreml", "aten.index.Tensor", 3)]),
]


def fill(store):
    _fill_history(store)
    for number, (hours, minutes, broken) in enumerate(PULLS, 1841):
        at = ago(hours=hours)
        failures = [
            failure(f"test_{operator.split('.')[1].strip('_')}[{case}]", team, operator)
            for team, operator, count in broken
            for case in range(count)
        ]
        ack = minutes and acked("backend-owner", seconds(at) + minutes * 60, "A fix is on its way")
        record(store, pinged(failures, at, ack, number=number), at)
    flaky = failure("test_softmax", "coreml", "aten._softmax.default", verdict=Verdict.FLAKY)
    quiet = failure("test_pad", "cortex-m", "aten.convolution.default")
    mute = Click(action="mute", number=1850, team="cortex-m", user="someone", channel="C1", at=1)
    stray = failure("test_export", None, operators=(), message="The program has no forward method")
    record(store, report([flaky, quiet, stray], Ledger(clicks=(mute,)), 1850), ago(hours=5))
    _fill_trunk(store, flaky)
    green = Outcome(branch="release/1.0", watched_as="release/1.0")
    store.record(BranchTarget(REPO, "release/1.0"), green, ago(hours=6))
    store.record_event(ago(minutes=2))


def _fill_trunk(store, flaky):
    broken = failure("test_linear", "xnnpack", "aten.linear.default", verdict=Verdict.BROKEN_TRUNK)
    at = ago(hours=2.5)
    heard = Delivered().plus(Ping(topics=("episode-1",), at=seconds(at)))
    ledger = Ledger(
        accounts={"xnnpack": Account(github=heard, slack=heard)},
        incident=Incident(owners=("xnnpack",), causes=(broken.cause,), first_red="5f2c9e1"),
        seen=report([broken]).ledger.seen,
    )
    docker = failure(
        team="qualcomm",
        test=None,
        jobs=("pull / build-qnn-image",),
        error_type=None,
        message="The SDK's download answered 404",
    )
    health = [
        standing(
            kind,
            one,
            times,
            since=seconds(ago(hours=hours)),
            last=seconds(ago(hours=hours / times)),
            url=f"{HOME}/actions/runs/{issue}",
            issue=issue,
        )
        for kind, one, times, hours, issue in [
            (Pattern.SAME_WAY, broken, 4, 3, 1849),
            (Pattern.ELSEWHERE, docker, 6, 9, 1839),
            (Pattern.FLAKY, flaky, 11, 140, 1712),
        ]
    ]
    issue = report([broken], ledger, 1849, is_incident=True)
    for checked in (at, ago(minutes=45)):
        record(store, issue, checked, health=tuple(health))


def _fill_history(store):
    chance = random.Random(5)
    for number in range(1700, 1790):
        at = ago(hours=chance.uniform(4, 24 * 13.6))
        if at.weekday() > 4 and chance.random() < 0.7:
            continue
        waited = timedelta(minutes=chance.uniform(10, 150 if at < ago(days=6) else 70))
        ack = acked("backend-owner", seconds(at + waited))
        one = pinged([failure()], at, ack, chance.random() < 0.6, number=number, closed=True)
        record(store, one, at + waited)


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        store = new_store(f"sqlite:///{folder}/status.db")
        fill(store)
        with serving(store) as url:
            page = browser.new_page(viewport={"width": 1240, "height": 1466})
            page.goto(url)
            page.screenshot(path="docs/status.png")


if __name__ == "__main__":
    main()
