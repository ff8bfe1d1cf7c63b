"""A runtime between the fake services, on a clock that moves only when it sleeps."""

from contextlib import ExitStack

from router.reconcile import Runtime
from tests.fakes import Clock, FakeGitHub, FakeSlack

NAME = "acme/widgets"


class Setting(ExitStack):
    def __init__(self):
        super().__init__()
        self.clock, self.slept = Clock(), []
        self.github = self.enter_context(FakeGitHub(self.clock))
        self.slack = self.enter_context(FakeSlack(self.clock))
        self.repo = self.github.repo(NAME, {"a.py": ""})
        self.environment = {
            "GITHUB_TOKEN": self.github.token,
            "GITHUB_API_URL": self.github.url,
            "SLACK_BOT_TOKEN": self.slack.token,
            "SLACK_API_URL": self.slack.url,
        }

    def runtime(self, **options):
        def sleep(seconds):
            self.slept.append(seconds)
            self.clock.advance(seconds)

        options = {"send": True, "clock": self.clock, "sleep": sleep} | options
        return Runtime(environment=self.environment, **options)

    def repository(self, **options):
        return self.runtime(**options).repository(NAME)

    def as_app(self):
        app, variables = self.github.new_app()
        self.environment |= variables
        return app

    def requests_to(self, ending):
        return [request for request in self.github.requests if request.path.endswith(ending)]
