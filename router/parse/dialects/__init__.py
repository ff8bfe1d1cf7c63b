"""The registry of log dialects."""

from router.parse.dialect import Dialect
from router.parse.dialects.compiler import Compiler
from router.parse.dialects.ctest import CTest
from router.parse.dialects.gtest import GoogleTest
from router.parse.dialects.lint import Lint
from router.parse.dialects.pip import Pip
from router.parse.dialects.pytest import Pytest
from router.parse.dialects.run_test import RunTest
from router.parse.dialects.traceback import Traceback
from router.parse.dialects.unittest import Unittest

# They see a line, and finish, in this order: a runner comes before whatever runs it, and
# before the dialects for errors that any program may print.
DIALECTS: tuple[type[Dialect], ...] = (
    Pytest,
    Unittest,
    GoogleTest,
    CTest,
    RunTest,
    Lint,
    Compiler,
    Pip,
    Traceback,
)
