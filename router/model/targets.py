"""What one reconcile is about: a pull request, or a branch with all of its issues."""

from msgspec import Struct

# Stands for the default branch whatever it is called, as in git. No real branch has this name.
DEFAULT_BRANCH = "HEAD"


class PullTarget(Struct, frozen=True):
    repo: str
    number: int

    def __str__(self) -> str:
        return f"pull request {self.number}"


class BranchTarget(Struct, frozen=True):
    repo: str
    # A branch or a tag.
    name: str = DEFAULT_BRANCH

    def __str__(self) -> str:
        return "the default branch" if self.name == DEFAULT_BRANCH else self.name


Target = PullTarget | BranchTarget
