"""Routes CI failures to the team that owns them.

>>> from router import Router
>>> for failure in Router("owners.yaml").route("job.log").failures:
...     print(failure.test, failure.teams)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from router.api import Router
    from router.attribute.who import Owner
    from router.model.errors import RouterError
    from router.model.failure import Evidence, Failure, Kind, Problem, Result, Verdict

__all__ = [
    "Evidence",
    "Failure",
    "Kind",
    "Owner",
    "Problem",
    "Result",
    "Router",
    "RouterError",
    "Verdict",
]

_HOMES = {"Router": "api", "Owner": "attribute.who", "RouterError": "model.errors"}


# Every command imports this package, so its names are loaded on first use.
def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'router' has no attribute {name!r}")
    return getattr(import_module(f"router.{_HOMES.get(name, 'model.failure')}"), name)


def __dir__() -> list[str]:
    return __all__
