"""pytest, with xdist, rerunfailures, timeout and subtests."""

from router.parse.dialects.pytest.reader import Pytest

__all__ = ["Pytest"]
