"""The banners, titles and closing lines that divide pytest's output."""

START = "= test session starts ="
SUMMARY = "short test summary info"
PARTS = ("FAILURES", "ERRORS", "RERUNS", "XFAILURES", "PASSES", "XPASSES", "warnings summary")
BANNER = r"=++ (.+) =++$"
# pytest-sugar has its own banner, rules and closing counts, and prints each failure at once.
SUGAR_START = "Test session starts ("
SUGAR_RULE = "\u2015"
SUGAR_PROGRESS = r" .*(?:% [\u2588-\u258f]|[\u2713\u2a2f] ++\d++%$)"
SUGAR_RESULTS = "Results ("

COUNTS = (
    r"(?:=++ )?(?:(?:\d++ [a-z ]{1,30}?,? )++|no tests ran )in [\d.]++ ?s"
    r"|Results \([\d.]++s[^:]*+(?::\d\d:\d\d\))?\)?:$"
)
END_OF_REPORT = (
    rf"=++ (?:{'|'.join(PARTS)}|{SUMMARY}|test session starts"
    rf"|slowest|rerun test|xdist: |tests cov)|{COUNTS}"
    r"|-++ (?:generated xml|coverage: |JSON report)|!!!++ "
)
# A title that fills the terminal's width loses the rule on its left, or on both sides.
TITLE = (
    r"[_\u2015]++ (?!_ )(.+) [_\u2015]++$"
    r"| ((?=.{75})(?:[Tt]est[\w.]*+(?:\[.*\])?|ERROR (?:at|coll).*?))(?: [_\u2015])?$"
)
END_OF_SECTION = rf"(?=[-_=!1-9Rn\u2015]| [TtE])(?:{TITLE}|{END_OF_REPORT})"
