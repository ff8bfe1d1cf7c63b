"""A browser on the real server's page, and the events that fill that page."""

from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import urlencode

from router.server.work import Sweep, Task
from tests.fakes import passed
from tests.server.harness import failure

RED, GREEN = {"unittest": failure()}, {"unittest": passed()}


@dataclass
class OnCall:
    """One repository of a world, and a browser on its part of the page."""

    world: object
    server: object
    page: object
    repo: object

    def tell(self, *events):
        for event in events:
            assert self.server.deliver(event).status_code == 202
            self.world.settle()

    def rules(self, text, **files):
        self.repo.commit({"owners.yaml": text, **files})

    def pull(self, jobs=RED, **details):
        """It shares neither author nor file with any other."""
        number = len(self.repo.threads)
        mine = {"author": f"dev-{number}", "files": {f"core/{number}.py": ""}}
        pr = self.repo.open_pr(**mine | details)
        pr.run = self.repo.run(pr, jobs)
        self.tell(pr.run.event())
        return pr

    def trunk(self, *runs, branch=None, **details):
        """Only the last run's event arrives."""
        repo = self.repo
        repo.branches.setdefault(branch := branch or "main", repo.branches["main"])
        commits = (repo.commit(author="lander[bot]", branch=branch) for _ in runs)
        *_, last = [
            repo.run(c, jobs, branch=branch, **details)
            for c, jobs in zip(commits, runs, strict=True)
        ]
        self.tell(last.event())
        return last

    def says(self, thread, login, text):
        self.tell((comment := thread.comment(login, text)).event())
        return comment

    def fails_anew(self, pr, operator):
        pr.push()
        self.tell(self.repo.run(pr, {"unittest": failure(operator=operator)}).event())

    def moment(self, **later):
        return f"{self.world.clock() + timedelta(**later):%Y-%m-%d %H:%M} UTC"

    def sweep(self, name=None):
        task = Task(Sweep(name or self.repo.full_name), self.world.now)
        self.server.service.queues.submit(task)
        self.world.settle()

    @property
    def issue(self):
        (issue,) = (issue for issue in self.repo.issues if issue.title != "CI health")
        return issue

    def look(self, **query):
        """The text of each row of failures."""
        self.page.goto(f"{self.server.url}/?{urlencode({'repo': self.repo.full_name} | query)}")
        return self.texts("#failures tbody tr")

    def open(self, **query):
        """Goes to the page of the one failure that matches, and returns its text."""
        assert len(self.look(**query)) == 1
        with self.page.expect_navigation():
            self.page.click("#failures tbody th a")
        return self.texts("main")[0]

    def part(self, selector, **query):
        """The texts of the overview's matching elements."""
        self.look(**query)
        return self.texts(selector)

    def texts(self, selector):
        return [" ".join(each.split()) for each in self.page.locator(selector).all_inner_texts()]

    def link(self, text, within="main"):
        return self.page.locator(f"{within} a", has_text=text).first.get_attribute("href")
