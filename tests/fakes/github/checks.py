"""The check runs and commit statuses that CI other than Actions reports."""

from . import shapes, webhooks


class Check:
    def __init__(self, repo, target, name, result, text, notes=()):
        self.repo, self.name, self.result, self.text, self.notes = repo, name, result, text, notes
        self.commit = repo.commits[target] if isinstance(target, str) else target.tip
        self.id, self.at = repo.github.next_id(), repo.github.now()
        self.link = f"https://ci.example/builds/{self.id}"

    def _branches(self):
        """The repository's own branches that the commit heads. A fork's are not among them."""
        pulls = [pr.branch for pr in self.repo.pulls if pr.tip is self.commit and not pr.fork]
        return [*pulls, *(name for name, tip in self.repo.branches.items() if tip is self.commit)]

    def shape(self):
        return {
            "id": self.id,
            "name": self.name,
            "head_sha": self.commit.sha,
            "status": "completed" if self.result else "in_progress",
            "conclusion": self.result,
            "completed_at": shapes.stamp(self.at) if self.result else None,
            "app": {"slug": "vendor-ci"},
            "check_suite": {"id": self.id, "head_branch": next(iter(self._branches()), None)},
            "html_url": f"{self.repo.html_url}/runs/{self.id}",
            "details_url": self.link,
            "output": {
                "title": None,
                "summary": self.text,
                "text": None,
                "annotations_count": len(self.notes),
            },
        }

    def event(self):
        action, parts = "completed" if self.result else "created", {"check_run": self.shape()}
        return "check_run", webhooks.payload(self.repo, action, self.commit.author, parts)


class Status(Check):
    def shape(self):
        return {
            "id": self.id,
            "context": self.name,
            "state": self.result,
            "description": self.text,
            "target_url": self.link,
            "updated_at": shapes.stamp(self.at),
        }

    def event(self):
        branches = [{"name": name, "commit": {"sha": self.commit.sha}} for name in self._branches()]
        parts = self.shape() | {"sha": self.commit.sha, "branches": branches}
        content = webhooks.payload(self.repo, None, self.commit.author, parts)
        return "status", {key: value for key, value in content.items() if key != "action"}
