"""Fuzzes the readers of what people write on GitHub: comments, descriptions, issues, flaky rules.

pip install atheris
python -m fuzz.posts corpus -max_total_time=600 -timeout=2 -max_len=4096
"""

import sys
from contextlib import suppress
from html import unescape

import atheris

with atheris.instrument_imports(include=["router"]):
    from router.deliver.slack.messages import SLACK
    from router.model.errors import RouterError
    from router.model.failure import Failure, Kind
    from router.model.github import Branch, ChangedFile, Comment, Issue, Label, Pull
    from router.model.inert import plain
    from router.model.job_names import job_key
    from router.model.marker import read_marker
    from router.model.pasting import pasteable
    from router.plan.commands import commands
    from router.render.markup import GITHUB, to_paste
    from router.render.offers import disabled_title
    from router.rules import load_rules
    from router.triage.bumps import find_bumps
    from router.triage.known import FlakyRules, KnownIssues

RULES = load_rules(b"teams: {arm: {cc: arm-owner}}", "owners.yaml").rules
LABELS = (Label(name="unstable"), Label(name="skipped"))


def read_every_way(data: bytes) -> None:
    text = data.decode(errors="replace")
    first, _, rest = text.partition("\n")
    with suppress(RouterError):
        read_marker(text, "a comment")
    list(commands(Comment(id=1, body=text), RULES))
    job_key(first)

    pull = Pull(number=1, title=first, body=rest, head=Branch(), base=Branch())
    find_bumps(pull, [ChangedFile(filename="requirements.txt", patch=rest)], ()).quotes([first])
    issue = Issue(number=2, title=first, body=rest, labels=LABELS)
    known = KnownIssues([issue], FlakyRules(data), pull)
    known.unstable(rest)
    known.flaky(Failure(kind=Kind.TEST, cause="", test=rest, message=first), "pull / test (a, b)")

    disabled_title(Failure(kind=Kind.TEST, cause="", test=first))
    if pasteable(first):
        assert to_paste(first, GITHUB) == unescape(to_paste(first, SLACK)) == f"`{first}`", first

    shown = plain(text)
    assert not ("\n" in shown or "\x1b" in shown or "##[" in shown or shown.startswith("::")), shown


if __name__ == "__main__":
    atheris.Setup(sys.argv, read_every_way)
    atheris.Fuzz()
