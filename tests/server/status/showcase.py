"""Two made-up weeks of a repository like ExecuTorch, which docs/status.png shows.

To take that picture again: python -m tests.server.status.showcase
"""

import random
import tempfile
from datetime import timedelta

from router.model.failure import Verdict
from router.plan.notices import Ack, Reason
from tests.server.status.browser import chromium, serving
from tests.server.status.samples import (
    ago,
    failure,
    new_store,
    notice,
    pinged,
    record,
    report,
    seconds,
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
        ack = minutes and Ack("backend-owner", seconds(at) + minutes * 60, "A fix is on its way")
        record(store, pinged(failures, at, ack, number=number), at)
    flaky = failure("test_softmax", "coreml", "aten._softmax.default", verdict=Verdict.FLAKY)
    quiet = failure("test_pad", "cortex-m", "aten.convolution.default")
    notices = [
        notice("coreml", reason=Reason.FLAKY, spared=((Reason.FLAKY, flaky),)),
        notice("cortex-m", [quiet], Reason.MUTED, muted=True),
    ]
    stray = failure("test_export", None, operators=(), message="The program has no forward method")
    record(store, report([flaky, quiet, stray], notices, number=1850), ago(hours=5))


def _fill_history(store):
    chance = random.Random(5)
    for number in range(1700, 1790):
        at = ago(hours=chance.uniform(4, 24 * 13.6))
        if at.weekday() > 4 and chance.random() < 0.7:
            continue
        waited = timedelta(minutes=chance.uniform(10, 150 if at < ago(days=6) else 70))
        ack = Ack("backend-owner", seconds(at + waited))
        one = pinged([failure()], at, ack, chance.random() < 0.6, number=number, closed=True)
        record(store, one, at + waited)


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        store = new_store(f"sqlite:///{folder}/status.db")
        fill(store)
        with serving(store) as url:
            page = browser.new_page(viewport={"width": 1240, "height": 997})
            page.goto(url)
            page.screenshot(path="docs/status.png")


if __name__ == "__main__":
    main()
