from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from router.parse import limits
from router.parse.junit import parse_report
from tests.inputs.samples import failing, names, only_problem, parse, report

AFTER = failing("after", message="1 &lt; 2")


def messages(parsed):
    return [finding.message for finding in parsed.findings]


@pytest.mark.parametrize("escape", ["\x1b", "&#27;", "&#x1B;", "#x1B", "&amp#27;"])
def test_colour_codes_are_cleaned_out(escape):
    parsed = parse(report(failing("total", message=f"{escape}[31mred{escape}[0m"), AFTER))
    assert (messages(parsed), parsed.problems) == (["red", "1 < 2"], ())


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("a\x00\x07b", "ab"),
        ("a&#0;&#xFFFE;&#xD800;&#9999999;b", "ab"),
        ("salt & pepper&nbsp;", "salt & pepper&nbsp;"),
        ("in <module> <<x>> ]]>", "in <module> <<x>> ]]>"),
    ],
)
def test_what_xml_forbids_costs_nothing(written, read):
    parsed = parse(report(failing("a", message=written), failing("b", written, ""), AFTER))
    assert (messages(parsed), parsed.problems) == ([read, read, "1 < 2"], ())


@pytest.mark.parametrize(
    "damaged",
    [
        '<testcase classname="Cart" name="total"><failure message="say "hi" now"/></testcase>',
        '<testcase classname="Cart" name="total"><failure message="5" in">x</failure></testcase>',
        '<testcase classname="Cart" name="total" time=1><failure/></testcase>',
        '<testcase classname="Cart" name="total" name="total"><failure/></testcase>',
        '<testcase classname="Cart" name="total"><failure>never closed</testcase>',
        '<testcase classname="Cart" name="total"><failure/></testcase></testcase></error>',
    ],
)
def test_damage_is_reported_and_does_not_reach_the_next_case(damaged):
    parsed = parse(report(damaged, AFTER))
    assert names(parsed) == ["Cart::total", "Cart::after"]
    assert messages(parsed)[1] == "1 < 2"
    assert "not well-formed" in only_problem(parsed)


def test_a_report_cut_anywhere_says_so_and_keeps_each_failure_that_began():
    whole = report(failing("total", "<![CDATA[three, not four]]>"), AFTER)
    for end in range(len("<testsuites>"), len(whole)):
        parsed = parse(whole[:end])
        assert len(parsed.findings) == whole[:end].count("<failure "), whole[:end]
        assert "cut off" in only_problem(parsed)


@pytest.mark.parametrize("before", ["\n  ", "<!-- <testcase status='failed'/> -->", "Running\n"])
def test_what_stands_before_the_declaration_is_passed_over(before):
    parsed = parse(f'{before}<?xml version="1.0"?>{report(AFTER)}', "report.xml")
    assert (names(parsed), parsed.problems) == (["Cart::after"], ())


def test_reports_joined_into_one_file_are_all_read():
    parsed = parse("".join(f'<?xml version="1.0"?>\n{report(failing(name))}' for name in "ab"))
    assert (names(parsed), parsed.problems) == (["Cart::a", "Cart::b"], ())


@pytest.mark.parametrize(
    ("declared", "actual"),
    [
        ("ISO-8859-1", "latin-1"),
        ("windows-1252", "cp1252"),
        ("UTF-16", "utf-8"),
        ("cp0", "utf-8"),
        ("latin-1", "latin-1"),
        ("cp437", "cp437"),
        ("US-ASCII", "utf-8"),
    ],
)
def test_a_declared_encoding_is_used_where_it_can_be_right(declared, actual):
    text = f'<?xml version="1.0" encoding="{declared}"?>{report(failing("a", message="café"))}'
    assert messages(parse(text.encode(actual))) == ["café"]


def test_entities_are_never_expanded(tmp_path):
    (tmp_path / "private").write_text("private")
    declared = f'<!ENTITY a "expanded"><!ENTITY b SYSTEM "{(tmp_path / "private").as_uri()}">'
    parsed = parse(f"<!DOCTYPE testsuites [{declared}]>" + report(failing("a", "&a; &b;", "")))
    assert messages(parsed) == ["&a; &b;"]


@pytest.mark.parametrize("wrap", ["<![CDATA[{}]]>", "{}"])
def test_a_huge_failure_is_read_at_both_ends(wrap):
    text = (
        'Traceback (most recent call last):\n  File "cart.py", line 1, in add\n'
        + "    filler\n" * 1_100_000
        + "ValueError: too heavy"
    )
    parsed = parse(report(failing("total", wrap.format(text)), AFTER))
    assert messages(parsed) == ["too heavy", "1 < 2"]
    assert "only its start and its end" in only_problem(parsed)


def test_huge_output_is_no_problem():
    output = f"<system-out><![CDATA[{'x' * 11_000_000}]]></system-out>"
    parsed = parse(report(f'<testcase name="loud">{output}</testcase>', AFTER))
    assert (names(parsed), parsed.problems) == (["Cart::after"], ())


def test_a_huge_attribute_is_trimmed():
    parsed = parse(report(failing("total", message="word " * 1_000_000), AFTER))
    assert names(parsed) == ["Cart::total", "Cart::after"]
    assert "only its start and its end" in only_problem(parsed)


def test_failures_in_and_after_very_deep_suites_are_found():
    depth = limits.REPORT_DEPTH * 20
    parsed = parse(report("<testsuite>" * depth, failing("deep"), "</testsuite>" * depth, AFTER))
    assert names(parsed) == ["Cart::deep", "Cart::after"]
    assert "deep" in only_problem(parsed)


@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("REPORT_FAILURES", 5),
        ("REPORT_FAILURE_LINES", 5),
        ("REPORT_CASES", 5),
        ("REPORT_CHARS", 100_000),
        ("REPORT_MARKUP", 5000),
    ],
)
def test_past_a_limit_the_first_failures_are_kept(monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    parsed = parse(report(*(failing(number, "a\nb") for number in range(2000))))
    assert 0 < len(parsed.findings) < 2000
    assert "not read" in only_problem(parsed)


AWKWARD = report(
    "<!-- <testcase> -->",
    failing("a", "<![CDATA[x ]] <testcase> é]]><![CDATA[ & more]]>", ""),
    failing("b", message="&#27;[1m<<é>> &amp; 'c' > d&#10;e"),
).encode()


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sets(st.integers(0, len(AWKWARD))))
def test_chunk_boundaries_never_change_a_report(cuts):
    edges = [0, *sorted(cuts), len(AWKWARD)]
    chunks = [AWKWARD[start:end] for start, end in pairwise(edges)]
    assert parse_report(AWKWARD, chunks, "input") == parse(AWKWARD)


def test_past_the_limit_of_programs_they_are_routed_without_their_output(monkeypatch):
    monkeypatch.setattr(limits, "REPORT_PROGRAMS", 1)
    case = (
        '<testcase name="{0}" classname="{0}" status="fail"><failure message="Failed"/>'
        "<system-out>error: no key</system-out></testcase>"
    )
    parsed = parse(report(case.format("first"), case.format("second")))
    assert [(f.test, f.message) for f in parsed.findings] == [
        ("first", "error: no key"),
        ("second", "Failed"),
    ]
    assert "output of the later ones was not read" in only_problem(parsed)
