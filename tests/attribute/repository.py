"""A small repository that is laid out as ExecuTorch is, and findings in it."""

from pathlib import Path

from router.attribute import CodeOwners, Ownership
from router.model.failure import Finding, Kind, Place
from router.rules import load_rules

FIXTURES = Path(__file__).parents[1] / "fixtures/rules"
RULES = (FIXTURES / "owners.yaml").read_text()
CODEOWNERS = (FIXTURES / "CODEOWNERS").read_text()
ARM_TEST = "backends/arm/test/ops/test_add.py"
GPU_TEST = "backends/gpu/test/ops/test_add.py"
SUITE = "backends/suite/test_flows.py"
FILES = (
    *(ARM_TEST, GPU_TEST, SUITE, "backends/arm/__init__.py", "backends/arm/lower.py"),
    *("backends/gpu/test/test_shader.py", "backends/gpu/runtime/Graph.cpp"),
    *("core/program.py", "core/test/test_program.py", "conftest.py", "setup.py"),
)


def ownership(rules=RULES, files=FILES, codeowners=CODEOWNERS):
    return Ownership(
        load_rules(rules.encode(), "owners.yaml"),
        files,
        CodeOwners.parse(codeowners.encode(), "CODEOWNERS"),
    )


def failed(test, **fields):
    """A failed pytest test, unless the fields say otherwise."""
    if "module" not in fields and "runner" not in fields:
        fields = {"runner": "pytest", "place": Place(test.partition("::")[0]), **fields}
    return Finding(kind=Kind.TEST, cause="c", test=test, **fields)


def traceback(*paths, **fields):
    return Finding(kind=Kind.ERROR, cause="c", frames=tuple(map(Place, paths)), **fields)
