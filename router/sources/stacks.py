"""Finds the other pull requests of a stack: ghstack's, or any chain of branches."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import islice

from router.model.github import Comment, Pull
from router.services.github.repository import Repository

MAX_STACK = 20
GHSTACK_BRANCH = re.compile(r"(gh/[^/]+/\d+)/(?:head|base|orig)")
_ROW = re.compile(r"(?m)^\* (?:__->__ )?#(\d{1,9})\s*$")


class Stack:
    """The stack of one pull request, most often that one alone. It is read on first use."""

    def __init__(
        self, repository: Repository, pull: Pull, comments: Sequence[Comment] = ()
    ) -> None:
        self._repository = repository
        self._pull = pull
        self._comments = comments

    @cached_property
    def below(self) -> list[Pull]:
        """The pull requests whose branches this one builds on, nearest first. Not for ghstack."""
        chain, owner = [self._pull], self._repository.name.partition("/")[0]
        while len(chain) <= MAX_STACK and self._is_topic(base := chain[-1].base.ref):
            listed = self._repository.pulls(head=f"{owner}:{base}", state="open")
            seen = {pull.number for pull in chain}
            lower = next((p for p in listed if p.head.ref == base and p.number not in seen), None)
            if lower is None:
                break
            chain.append(lower)
        return chain[1:]

    @property
    def branch(self) -> str:
        """The long-lived branch that the stack goes into."""
        base = [self._pull, *self.below][-1].base.ref
        return base if self._is_topic(base) else self._repository.default_branch

    @property
    def name(self) -> str:
        """A name that the whole stack shares: the repository and branch of its lowest member."""
        head = [self._pull, *self.below][-1].head
        origin = head.repo.full_name if head.repo else ""
        if GHSTACK_BRANCH.fullmatch(head.ref):
            # ghstack reorders its stacks at will, so all of one author's go together.
            return f"{origin}:{head.ref.rsplit('/', 2)[0]}"
        return f"{origin}:{head.ref}"

    @cached_property
    def others(self) -> list[int]:
        """The numbers of the stack's other pull requests, below and above."""
        pull = self._pull
        if GHSTACK_BRANCH.fullmatch(pull.head.ref):
            # In ghstack's direct mode the list is a comment of the author's.
            texts = (
                post.body or "" for post in (pull, *self._comments) if post.author == pull.author
            )
            rows = _ROW.findall(next((t for t in texts if "Stack from [ghstack]" in t), ""))
            numbers = [int(number) for number in rows]
            here = numbers.index(pull.number) if pull.number in numbers else 0
            near = numbers[max(here - MAX_STACK, 0) : here + MAX_STACK + 1]
            return [number for number in near if number != pull.number]
        found, tips = [lower.number for lower in self.below], [pull]
        while tips and len(found) < 2 * MAX_STACK:
            tip = tips.pop()
            # Nothing here can build on a fork's branch.
            if not tip.is_from_fork and self._is_topic(tip.head.ref):
                listed = islice(self._repository.pulls(base=tip.head.ref, state="open"), MAX_STACK)
                above = [p for p in listed if p.number not in (pull.number, *found)]
                found += [p.number for p in above]
                tips += above
        return found

    def _is_topic(self, branch: str) -> bool:
        is_ghstack = GHSTACK_BRANCH.fullmatch(branch)
        return bool(branch) and branch != self._repository.default_branch and not is_ghstack
