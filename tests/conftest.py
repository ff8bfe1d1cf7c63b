import gc
import os

import pytest

# The fakes are never reached through a proxy. Told so, requests also stops searching the whole
# environment for one at each call, which takes a quarter of a reconcile's time.
os.environ["no_proxy"] = "127.0.0.1"
# No test may read the credentials that `owner-router setup` has saved for the developer.
os.environ["OWNER_ROUTER_CREDENTIALS"] = os.devnull
# As the commands do: little here forms cycles, and searching for them is a twentieth of the time.
gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


def pytest_itemcollected(item):
    if {"postgres", "browser", "act"} & set(item.fixturenames):
        item.add_marker(pytest.mark.slow)
