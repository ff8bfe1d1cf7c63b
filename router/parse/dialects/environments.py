"""tox, nox and Bazel, which run the same tests in one environment or target after another."""

from router.model.patterns import rx
from router.parse.dialect import Dialect

ENVIRONMENT_TRIGGERS = (" commands[", "Running session ")
# tox 4, tox 3, tox 2 and nox.
_ENVIRONMENT = r"([\w.-]++)(?::| run-test:| runtests:) commands\[\d++\]|nox > Running session (.++)"
_TARGET = r"=++ Test output for (\S*//\S*?)(?: \(.*\))?:$"


def environment_started(line: str) -> str | None:
    found = rx(_ENVIRONMENT).match(line)
    return found[1] or found[2] if found else None


class Environments(Dialect):
    triggers = (*ENVIRONMENT_TRIGGERS, "Test output for ")

    def read(self, line: str) -> None:
        if environment := environment_started(line):
            self.results.scopes.environment = environment
        elif target := rx(_TARGET).match(line):
            self.results.scopes.program = target[1]
