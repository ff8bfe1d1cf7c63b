"""Issues, pull requests and comments, and whom they notified."""

from ..markdown import live_mentions
from ..server import locked
from . import shapes, webhooks
from .git import changes


class Post:
    """A body of Markdown in a thread."""

    def __init__(self, repo, author, thread):
        self.repo, self.lock, self.thread = repo, repo.lock, thread
        self.id = repo.github.next_id()
        self.author = repo.github.user(author)
        self.created_at = self.updated_at = repo.github.now()
        self.body = self.former_body = ""
        self.mentions = []  # notified when this was first written
        self.edit_mentions = []  # notified by its edits
        self.edits = 0
        self._live = set()

    def write(self, body, token=None):
        self.mentions = self._notify(body, token)

    @locked
    def edit(self, body, token=None):
        self.former_body = self.body
        self.edit_mentions += self._notify(body, token)
        self.edits += 1
        self.touch()

    def touch(self):
        self.updated_at = self.thread.updated_at = self.repo.github.now()

    def _notify(self, body, token):
        live = live_mentions(body)
        added = [handle for handle in live if handle.lower() not in self._live]
        if token and not token.allows("members", "read"):
            added = [handle for handle in added if "/" not in handle]
        self.body, self._live = body, {handle.lower() for handle in live}
        self.thread.notified += added
        return added


class Comment(Post):
    def __init__(self, thread, author):
        super().__init__(thread.repo, author, thread)
        self.reactions = {}  # (login, content) to its id

    @locked
    def react(self, user, content):
        return self.reactions.setdefault((user, content), self.repo.github.next_id())

    @locked
    def delete(self):
        self.thread.comments.remove(self)

    @locked
    def event(self, action="created"):
        parts = {"issue": shapes.issue(self.thread), "comment": shapes.comment(self)}
        if action == "edited":
            parts["changes"] = {"body": {"from": self.former_body}}
        return "issue_comment", webhooks.payload(self.repo, action, self.author, parts)


class Issue(Post):
    listed_at = None  # until then, the listing of issues lacks it
    is_pull = False
    is_locked = False

    def __init__(self, repo, number, title, author, labels):
        super().__init__(repo, author, self)
        self.number = number or max(repo.threads, default=0) + 1
        if self.number in repo.threads:
            raise ValueError(f"{repo.full_name} already has a #{self.number}")
        repo.threads[self.number] = self
        self.title, self.labels, self.assignees = title, list(labels), []
        self.state, self.state_reason, self.closed_at, self.closed_by = "open", None, None, None
        self.comments = []
        self.notified = []  # every handle notified in this thread, in order, with repeats

    @property
    def html_url(self):
        return f"{self.repo.html_url}/{'pull' if self.is_pull else 'issues'}/{self.number}"

    @locked
    def comment(self, user, body, token=None):
        comment = Comment(self, user)
        comment.write(body, token)
        self.comments.append(comment)
        self.touch()
        return comment

    @locked
    def close(self, by=None, reason="completed"):
        self.touch()
        self.state, self.state_reason = "closed", reason
        self.closed_at, self.closed_by = self.updated_at, by or self.author

    @locked
    def reopen(self):
        self.touch()
        self.state, self.state_reason = "open", "reopened"
        self.closed_at = self.closed_by = None


class PullRequest(Issue):
    is_pull = True
    merge_sha = None

    @property
    def head(self):
        return self.tip.sha

    @property
    def merge_base(self):
        return self.tip.merge_base(self.repo.branches[self.base])

    @property
    def label(self):
        return f"{self.fork or self.repo.owner}:{self.branch}"

    @locked
    def push(self, files=None, rebase=False, message="Address review"):
        """Add a commit and return its sha. A rebase squashes the branch onto its base's head."""
        self.before, self.base_tip = self.tip, self.repo.branches[self.base]
        parent = self.base_tip if rebase else self.tip
        files = (self._changes() if rebase else {}) | (files or {})
        self.tip = self.repo.new_commit(parent, files, message, self.author)
        if not self.fork:
            self.repo.branches[self.branch] = self.tip
        self.touch()
        return self.head

    @locked
    def close(self, merged=False, by=None, reason=None):
        """Close it. Merging squashes it onto its base and returns that commit's sha."""
        super().close(by, reason)
        if merged:
            message = f"{self.title} (#{self.number})"
            self.merge_sha = self.repo.commit(self._changes(), message, self.author, self.base)
        return self.merge_sha

    @locked
    def event(self, action="opened"):
        parts = {"number": self.number, "pull_request": shapes.full_pull(self)}
        if action == "synchronize":
            parts |= {"before": self.before.sha, "after": self.head}
        return "pull_request", webhooks.payload(self.repo, action, self.author, parts)

    def _changes(self):
        return changes(self.merge_base.files, self.tip.files)
