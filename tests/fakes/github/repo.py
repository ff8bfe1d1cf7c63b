"""A repository, and the start of every scenario."""

from ..server import as_bytes, locked
from .actions import Run
from .checks import Check, Status
from .git import Commit, object_id
from .issues import Issue, PullRequest


class Repo:
    default_branch = "main"

    def __init__(self, github, full_name, files):
        self.github, self.lock, self.full_name = github, github.lock, full_name
        self.id = github.next_id()
        self.owner, self.name = full_name.split("/")
        self.url = f"{github.url}/repos/{full_name}"
        self.html_url = f"{github.web_url}/{full_name}"
        self.private = False
        self.has_issues = True
        self.tree_limit = 100_000
        self.permissions = {github.login: "write"}  # login to admin, maintain, write, triage, read
        self.commits, self.branches, self.blobs, self.trees = {}, {}, {}, {}
        self.tags = {}  # name to commit
        self.threads = {}  # issues and pull requests by number
        self.runs, self.jobs, self.artifacts, self.workflows = {}, {}, {}, {}
        self.checks = []  # the check runs and statuses of other CI, oldest first
        self.commit(files, "First commit")

    @property
    def head(self):
        return self.branches[self.default_branch].sha

    @property
    @locked
    def issues(self):
        """The issues, open and closed, without the pull requests."""
        return [each for each in self.threads.values() if not isinstance(each, PullRequest)]

    @property
    @locked
    def pulls(self):
        return [each for each in self.threads.values() if isinstance(each, PullRequest)]

    @locked
    def commit(self, files=None, message="Change something", author="trunk-author", branch=None):
        """Add a commit to the default branch and return its sha. A file set to None is removed."""
        branch = branch or self.default_branch
        self.branches[branch] = self.new_commit(self.branches.get(branch), files, message, author)
        return self.branches[branch].sha

    @locked
    def open_pr(
        self,
        author="pr-author",
        title="A change",
        body="",
        files=None,
        draft=False,
        fork=None,
        branch=None,
        base=None,
        number=None,
        labels=(),
    ):
        """Branch from `base`. A base that does not exist yet starts at the default branch."""
        pr = PullRequest(self, number, title, author, labels)
        pr.draft, pr.fork, pr.branch = draft, fork, branch or f"change-{pr.number}"
        pr.base = base or self.default_branch
        pr.tip = self.branches.setdefault(pr.base, self.branches[self.default_branch])
        pr.push(files, message=title)
        pr.write(body)
        return pr

    @locked
    def open_issue(self, title, labels=(), author="issue-author", body="", number=None, token=None):
        issue = Issue(self, number, title, author, labels)
        issue.write(body, token)
        return issue

    @locked
    def run(self, target, jobs, workflow="pull", event=None, branch=None, artifacts=None):
        """Run a workflow on a sha or on a pull request's present head.

        A pull request with `branch="ciflow/trunk/N"` gives the run of that tag: a push.
        """
        pr = target if isinstance(target, PullRequest) else None
        commit = pr.tip if pr else self.commits[target]
        if pr and event != "push" and not (branch or "").startswith("ciflow/"):
            origin = (event or "pull_request", branch or pr.branch, pr.fork)
        else:
            origin = (event or "push", branch or (pr.branch if pr else self.default_branch), None)
        run = Run(self, commit, workflow, *origin)
        run.rerun(jobs)
        for name, files in (artifacts or {}).items():
            run.upload(name, files)
        return run

    @locked
    def check(self, target, name, conclusion, summary=None, annotations=()):
        """Report a check run on a sha or a pull request. An annotation is a path and a message."""
        self.checks.append(Check(self, target, name, conclusion, summary, annotations))
        return self.checks[-1]

    @locked
    def status(self, target, context, state, description=None):
        self.checks.append(Status(self, target, context, state, description))
        return self.checks[-1]

    @locked
    def queue(self, pr, jobs, workflow="pull"):
        """Run a workflow in the merge queue, on the commit that would land."""
        base = self.branches[pr.base]
        commit = self.new_commit(base, pr._changes(), f"{pr.title} (#{pr.number})", pr.author)
        branch = f"gh-readonly-queue/{pr.base}/pr-{pr.number}-{base.sha}"
        return self.run(commit.sha, jobs, workflow, "merge_group", branch)

    def new_commit(self, parent, files, message, author):
        snapshot = dict(parent.files) if parent else {}
        for path, content in (files or {}).items():
            if content is None:
                snapshot.pop(path, None)
            else:
                snapshot[path] = as_bytes(content)
                self.blobs[object_id("blob", snapshot[path])] = snapshot[path]
        sha = object_id("commit", b"%d" % self.github.next_id())
        author = self.github.user(author)
        self.commits[sha] = Commit(sha, parent, snapshot, message, author, self.github.now())
        return self.commits[sha]

    def resolve(self, ref):
        """Return the commit that a branch or a whole or short sha names, or None."""
        name = ref.removeprefix("refs/").removeprefix("heads/")
        if found := self.branches.get(self.default_branch if name == "HEAD" else name):
            return found
        if name.removeprefix("tags/") in self.tags:
            return self.tags[name.removeprefix("tags/")]
        short = (each for sha, each in self.commits.items() if len(ref) > 6 and sha.startswith(ref))
        return self.commits.get(ref) or next(short, None)

    def tree_id(self, commit, folder=""):
        sha = object_id("tree", f"{commit.sha}:{folder}".encode())
        self.trees[sha] = (commit, folder)
        return sha

    def role(self, login):
        roles = {name.lower(): role for name, role in self.permissions.items()}
        return roles.get(login.lower(), "none" if self.private else "read")

    def lets_push(self, token):
        return token.kind != "user" or self.role(token.login) in ("admin", "maintain", "write")
