"""No secret of a log reaches a comment, an issue, a marker, Slack or the command line's output."""

import re
import zlib
from base64 import b64decode

import pytest

from tests.fakes import failed, passed
from tests.logs.reading import only, step, traceback
from tests.notify.world import ARM, ARM_TEST, EXIT, RULES, log, raised, said

SECRET = "kw7q"
KEY_LINE = f"{SECRET}Zm9v" * 8
LOGS = {
    "arm test": log((f"{ARM_TEST}[password={SECRET}]", f"OSError: no db://shop:{SECRET}@/!@db/a")),
    "arm frames": raised(ARM_TEST, "backends/arm/ops.py", f"KeyError: {{'apiKey': '{SECRET}'}}"),
    "arm script": step(traceback(f"ValueError: ['up', '--password', '{SECRET}'] is bad") + EXIT),
    "arm excerpt": step(f"SECRET_KEY=\x1b[1m{SECRET}\x1b[0m\nerror: no board answers\n{EXIT}"),
    "arm key": step(
        "error: cannot read this key:\n-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n"
        + f"{KEY_LINE}\n" * 3
        + f"{SECRET}\n-----END RSA PRIVATE KEY-----\n{EXIT}"
    ),
    "arm build": step(f'backends/arm/a.c:3:9: error: bad\n    3 | password = "{SECRET}";\n{EXIT}'),
    "fetch": step(f"curl: (6) Could not resolve host: a.example, Cookie: id={SECRET}\n{EXIT}"),
}


def test_nothing_that_is_sent_holds_a_secret(world):
    jobs = {name: failed(text) for name, text in LOGS.items()}
    pr = world.pull(jobs)
    world.notify(pr)
    assert set(ARM) <= set(world.pinged())
    world.play(dict.fromkeys(jobs, passed()), jobs, jobs)
    assert world.issues

    posts = [post.body for post in (*pr.comments, *world.repo.issues)]
    packed = re.findall(r"<!-- owner-router:v\d+ (\S+) -->", "".join(posts))
    markers = [zlib.decompress(b64decode(marker)).decode() for marker in packed]
    chat = [said(message) for channel in (world.arm, world.infra) for message in channel.messages]
    for texts in (posts + [issue.title for issue in world.repo.issues], markers, chat):
        assert "***" in "".join(texts)
        assert SECRET not in "".join(texts)


@pytest.mark.parametrize("form", ["text", "json", "markdown", "slack"])
def test_nothing_that_is_printed_holds_a_secret(world, tmp_path, form):
    (tmp_path / "owners.yaml").write_text(RULES)
    logs = tmp_path / "logs"
    logs.mkdir()
    for name, text in LOGS.items():
        (logs / f"{name}.log").write_text(text)
    (logs / "report.xml").write_text(
        f'<testsuite><testcase classname="Login(password={SECRET})" name="in[api_key={SECRET}]">'
        f'<failure message="x-api-key: \x1b[1m{SECRET}">Pwd={SECRET};</failure>'
        "</testcase></testsuite>"
    )
    ran = world.run("route", logs, "--owners", tmp_path / "owners.yaml", "--format", form)
    assert "***" in ran.stdout
    assert SECRET not in ran.stdout + ran.stderr


def test_a_secret_that_varies_splits_no_cause():
    for text in LOGS.values():
        assert only(text).cause == only(text.replace(SECRET, "zebra")).cause
