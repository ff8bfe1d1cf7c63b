import os

import pytest

# The fakes are never reached through a proxy. Told so, requests also stops searching the whole
# environment for one at each call, which takes a quarter of a reconcile's time.
os.environ["no_proxy"] = "127.0.0.1"


def pytest_itemcollected(item):
    if {"postgres", "browser", "act"} & set(item.fixturenames):
        item.add_marker(pytest.mark.slow)
