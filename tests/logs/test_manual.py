import re
from pathlib import Path

from router.parse import scanner
from tests.logs.reading import only

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/logs.md"
GUIDE = ROOT / "router/parse/dialects/README.md"


def test_the_manuals_first_log_gives_the_message_below_it():
    log, shown = re.findall(r"(?s)```text\n(.*?)```", PAGE.read_text(encoding="utf-8"))[:2]
    assert only(log).message.split("\n") == [line.lstrip(" \u25cf") for line in shown.splitlines()]


def test_the_manuals_dialect_reads_its_format(monkeypatch):
    (code,) = re.findall(r"(?s)```python\n(.*?)```", GUIDE.read_text(encoding="utf-8"))
    names = {}
    exec(code, names)
    monkeypatch.setattr(scanner, "DIALECTS", (names["Unity"],))
    monkeypatch.setattr(scanner, "_searches", scanner._searches.__wrapped__)
    found = only("till.c:3:opens:PASS\ntill.c:9:closes:FAIL: still open\n")
    assert (found.test, found.message) == ("closes", "still open")
