"""Says where a failure was raised, and shows an excerpt of its traceback or log."""

from collections.abc import Sequence
from urllib.parse import quote

from router.model.credentials import redact
from router.model.failure import Failure, Place
from router.model.inert import plain
from router.plan.decide import Plan
from router.render.markup import Markup, some
from router.render.wording import position

# A longer address would crowd out the rest of a message.
_LONGEST_PATH = 300


def place_line(failures: Sequence[Failure], plan: Plan, markup: Markup, most: int) -> str:
    """Links to where the failures were raised or, failing that, names the files of non-tests."""
    raised = {position(f.raised_at): f for f in failures if f.raised_at}
    if raised:
        shown = some(list(raised), most, lambda text: _linked(raised[text], plan, markup))
        return f"Raised at {shown}" if any(f.frames for f in raised.values()) else f"At {shown}"
    files = {position(Place(f.path, f.line)): f for f in failures if f.path and not f.test}
    return f"At {some(list(files), most, markup.code)}" if files else ""


def excerpt(failures: Sequence[Failure], markup: Markup) -> str:
    """The folded traceback or log excerpt of the first failure that has one.

    A traceback of one frame is passed over, since it would only repeat the place.
    """
    for failure in failures:
        if len(failure.frames) > 1:
            frames = (" in ".join(filter(None, (position(f), f.function))) for f in failure.frames)
            return markup.folded("Traceback (innermost last)", list(frames))
        if failure.excerpt:
            return markup.folded("Log excerpt", failure.excerpt)
    return ""


def _linked(failure: Failure, plan: Plan, markup: Markup) -> str:
    place = failure.raised_at
    assert place
    # The jobs of an issue may have run on different commits.
    commits = (plan.jobs[job].commit for job in failure.jobs if job in plan.jobs)
    commit = next(commits, plan.subject.commit)
    url = source_url(plan.situation.repository_url, commit, place)
    return markup.link(markup.code(position(place)), url, "source")


def source_url(repository_url: str, commit: str, place: Place) -> str | None:
    """The page of a file at one commit, opened at the line."""
    if not (repository_url and commit and _is_linkable(place.path)):
        return None
    line = f"#L{place.line}" if place.line else ""
    return f"{repository_url}/blob/{commit}/{quote(place.path)}{line}"


def _is_linkable(path: str) -> bool:
    """Whether the path stays inside the repository, holds no secret and is short enough to link."""
    is_inside = {"", ".", ".."}.isdisjoint(path.split("/"))
    return is_inside and plain(redact(path)) == path and len(quote(path)) <= _LONGEST_PATH
