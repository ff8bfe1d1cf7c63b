"""The page in a real Chromium."""

import pytest

from router.model.failure import Evidence, Place
from router.model.targets import BranchTarget
from router.reconcile import Outcome
from router.server.status import FailedWork
from router.triage.standing import Pattern
from tests.server.status import showcase
from tests.server.status.browser import serving
from tests.server.status.samples import (
    NOW,
    acked,
    failure,
    listed,
    new_store,
    pinged,
    record,
    seconds,
    standing,
)

MARKUP = """"'></title></a><b id=live>x</b><img src=/leak><script>window.ran=1</script>{{7*7}}"""
LONG = "W" * 150
# Whether anything lies over the left edge of the focused cell.
COVERED = """() => {
  const cell = document.activeElement, box = cell.getBoundingClientRect();
  const onTop = document.elementFromPoint(box.left + 2, box.top + box.height / 2);
  return cell.matches(".heat") && onTop !== cell;
}"""
# The lowest WCAG contrast of any text against the background behind it.
CONTRAST = """() => {
  const light = (colour) => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map((v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
  };
  const hasText = (node) => [...node.childNodes].some((n) => n.nodeType === 3 && n.data.trim());
  const ratios = [...document.querySelectorAll("body *")].filter(hasText).map((node) => {
    const style = getComputedStyle(node);
    const ratio = light(node.tagName === "text" ? style.fill : style.color) / light(behind(node));
    return Math.max(ratio, 1 / ratio);
  });
  return [light(behind(document.body)) > 0.5 ? "light" : "dark", Math.min(...ratios)];
}"""


@pytest.fixture(scope="module")
def urls(tmp_path_factory):
    store = new_store(f"sqlite:///{tmp_path_factory.mktemp('status')}/status.db")
    showcase.fill(store)
    for number, odd in enumerate((MARKUP, LONG), 1):
        evidence = Evidence(odd, 'https://github.example/"id="live')
        one = failure(
            odd, odd, odd, jobs=(odd,), target=odd, evidence=evidence, raised_at=Place(odd, 7)
        )
        record(store, pinged([one], ack=acked(odd, seconds(NOW), odd), number=number, title=odd))
        item = standing(Pattern.FLAKY, one, 3, since=1, last=1, url=evidence.url, issue=1)
        store.record(
            BranchTarget(f"odd/{number}"), Outcome(health=(item,), teams=(f"{odd}.",)), NOW
        )
    with serving(store, [FailedWork(MARKUP, MARKUP + LONG, NOW)]) as url:
        yield {
            "overview": url,
            "markup": f"{url}?failure={listed(store, team=MARKUP)[0]}",
            "long": f"{url}?failure={listed(store, team=LONG)[0]}",
            "filtered": f"{url}?q={MARKUP}&team={MARKUP}&operator={MARKUP}",
            "longest span": f"{url}?days=90",
            "refused": f"{url}?state={MARKUP}",
        }


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


def tab_to(page, selector):
    for _ in range(150):
        page.keyboard.press("Tab")
        if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
            assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") != "none"
            return
    pytest.fail(f"Tab never reaches {selector}")


def follow(page):
    with page.expect_navigation():
        page.keyboard.press("Enter")


@pytest.mark.parametrize("view", ["overview", "markup", "filtered", "refused"])
def test_markup_stays_text_and_nothing_else_is_requested(page, urls, view):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(urls[view], wait_until="networkidle")
    assert MARKUP in page.inner_text("main")
    assert page.locator("#live, img, script").count() == 0
    assert requests == [page.url]


def test_the_policy_would_stop_a_script_or_style_that_got_in(page, urls):
    page.goto(urls["overview"])
    ran, display = page.evaluate("""() => {
      for (const [tag, text] of [["script", "window.ran = 1"], ["style", "main {display: none}"]])
        document.body.append(Object.assign(document.createElement(tag), {textContent: text}));
      return [window.ran, getComputedStyle(document.querySelector("main")).display];
    }""")
    assert (ran, display) == (None, "grid")


def test_the_keyboard_alone_filters_opens_a_failure_and_returns(page, urls):
    page.goto(urls["overview"])
    page.keyboard.press("Tab")
    assert page.inner_text(":focus") == "Skip to the content"
    follow(page)
    tab_to(page, "#q")
    page.keyboard.type("softmax")
    follow(page)
    assert page.inner_text("#open") == "1"
    tab_to(page, "summary")
    page.keyboard.press("Enter")
    assert page.get_by_role("columnheader", name="Median").is_visible()
    page.focus("#q")
    tab_to(page, "#failures tbody a")
    follow(page)
    assert "flaky" in page.inner_text("#why")
    tab_to(page, "main a")
    follow(page)
    assert page.get_by_role("searchbox", name="Search").input_value() == "softmax"


def test_it_works_without_scripts(browser, urls):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(urls["overview"])
        assert page.get_by_role("img", name="Bar chart").count() == 2
        with page.expect_navigation():
            page.get_by_role("link", name="Next").click()
        assert page.locator("#failures tbody tr").count() == 10
        with page.expect_navigation():
            page.get_by_role("link", name=f"14 failures of {showcase.QUANTIZE} on arm").click()
        assert page.locator("#failures tbody tr").count() == 14


@pytest.mark.parametrize("width", [320, 390, 700, 1000])
def test_the_page_never_scrolls_sideways(page, urls, width):
    page.set_viewport_size({"width": width, "height": 800})
    for view, url in urls.items():
        page.goto(url)
        page.evaluate("document.querySelector('details')?.setAttribute('open', '')")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, view


@pytest.mark.parametrize("width", [320, 390, 480])
def test_focus_never_hides_under_the_first_column_of_the_matrix(page, urls, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{urls['overview']}?q=backends/+aten.")
    cells = page.locator("a.heat")
    cells.last.focus()
    covered, scrolled = [], set()
    for _ in range(page.locator(".matrix a").count() - 1):
        page.keyboard.press("Shift+Tab")
        scrolled.add(page.evaluate("document.querySelector('.scroll').scrollLeft"))
        covered.append(page.evaluate(COVERED))
    assert len(scrolled) > 1
    assert not any(covered)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_both_colour_schemes_are_readable(page, urls, scheme):
    page.emulate_media(color_scheme=scheme)
    for view in ("overview", "markup"):
        page.goto(urls[view])
        shade, contrast = page.evaluate(CONTRAST)
        assert shade == scheme
        assert contrast >= 4.5
