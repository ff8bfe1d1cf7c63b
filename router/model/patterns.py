"""Regular expressions, compiled on first use to keep them out of the start-up time.

They run on untrusted text, so each must take linear time: anchor it, bound its repeats or make
them possessive.
"""

import re
from functools import cache
from typing import TYPE_CHECKING

# The cache would hide from mypy that `re.compile` takes both text and bytes.
if TYPE_CHECKING:
    rx = re.compile
else:
    rx = cache(re.compile)
