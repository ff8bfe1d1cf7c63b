"""Regular expressions, compiled on first use to keep them out of the start-up time.

They run on untrusted text, so each must take linear time: anchor it, bound its repeats or make
them possessive.
"""

import re
from functools import cache


@cache
def rx(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)
