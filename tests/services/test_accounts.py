"""An App's tokens and installations, and repositories that change their name."""

import pytest

from router.model.errors import RenamedError, UnauthorizedError
from tests.services.setting import NAME


def test_the_installation_is_looked_up_once_for_many_pieces_of_work(setting):
    setting.as_app().install(setting.repo)
    pr, runtime = setting.repo.open_pr(), setting.runtime()
    for _ in range(3):
        runtime.repository(NAME).pull(pr.number)
    assert len(setting.requests_to("/installation")) == 1
    assert len(setting.requests_to("/access_tokens")) == 1


def test_a_revoked_token_is_replaced_and_the_comment_is_posted_once(setting):
    app, pr = setting.as_app(), setting.repo.open_pr()
    installation, repository = app.install(setting.repo), setting.repository()
    repository.pull(pr.number)
    app.revoke_tokens(installation)
    repository.create_comment(pr.number, "Hello")
    assert len(pr.comments) == 1


@pytest.mark.parametrize("has_token", [True, False])
def test_an_app_that_was_removed_says_so_and_works_once_it_is_back(setting, has_token):
    app, runtime = setting.as_app(), setting.runtime()
    installation = app.install(setting.repo)
    repository = runtime.repository(NAME)
    if has_token:
        repository.file("a.py", "main")
    app.uninstall(installation)
    # Not None, which would say that there is no such file.
    with pytest.raises(UnauthorizedError, match="not installed"):
        repository.file("a.py", "main")
    app.install(setting.repo)
    assert repository.file("a.py", "main") == b""


def test_a_former_name_leads_to_the_present_one(setting):
    pr = setting.repo.open_pr()
    setting.github.rename(setting.repo, "newco/gadgets")
    by_pull, by_branch = setting.repository(), setting.repository()
    by_pull.pull(pr.number)
    assert by_branch.default_branch == "main"
    assert by_pull.name == by_branch.name == "newco/gadgets"
    with pytest.raises(RenamedError, match="now called newco/gadgets"):
        setting.repository(follow_renames=False).pull(pr.number)


def test_a_write_follows_a_rename_that_came_after_the_reads(setting):
    pr, repository = setting.repo.open_pr(), setting.repository()
    repository.pull(pr.number)
    setting.github.rename(setting.repo, "acme/gadgets")
    repository.edit_comment(repository.create_comment(pr.number, "Hello").id, "Edited")
    assert [comment.body for comment in pr.comments] == ["Edited"]


def test_a_former_name_counts_until_another_repository_takes_it(setting):
    setting.github.rename(setting.repo, "acme/gadgets")
    repository = setting.runtime().repository("acme/gadgets")
    assert repository.is_called("Acme/Widgets")
    assert not repository.is_called("acme/unknown")
    setting.github.repo(NAME, {"b.py": ""})
    assert not repository.is_called(NAME)
