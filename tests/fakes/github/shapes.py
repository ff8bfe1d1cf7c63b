"""The JSON that GitHub gives for each thing, in answers and in webhooks alike."""

import zlib
from collections import Counter
from datetime import UTC
from functools import lru_cache

from .git import diff

REACTIONS = ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes")


@lru_cache(4096)
def stamp(time):
    return time and time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def stamps(thing, *names):
    return {name: stamp(getattr(thing, name)) for name in names}


def number_for(name):
    return zlib.crc32(name.lower().encode())


def user(github, login):
    return login and {
        "login": login,
        "id": number_for(login),
        "type": "Bot" if login.endswith("[bot]") or login == "Copilot" else "User",
        "url": f"{github.url}/users/{login}",
        "html_url": f"{github.web_url}/{login}",
    }


def repository(repo, fork=None):
    full_name = f"{fork or repo.owner}/{repo.name}"
    return {
        "id": number_for(full_name) if fork else repo.id,
        "name": repo.name,
        "full_name": full_name,
        "owner": user(repo.github, fork or repo.owner),
        "private": repo.private,
        "fork": bool(fork),
        "archived": False,
        "default_branch": repo.default_branch,
        "has_issues": repo.has_issues,
        "url": f"{repo.github.url}/repos/{full_name}",
        "html_url": f"{repo.github.web_url}/{full_name}",
    }


def _signatures(of, **more):
    person = {"name": of.author, "email": f"{of.author}@example.com", **more}
    return {"author": person, "committer": person}


def _commit_link(repo, of):
    return {
        "sha": of.sha,
        "url": f"{repo.url}/commits/{of.sha}",
        "html_url": f"{repo.html_url}/commit/{of.sha}",
    }


def commit(repo, of):
    tree = repo.tree_id(of)
    return _commit_link(repo, of) | {
        "commit": {
            "message": of.message,
            "tree": {"sha": tree, "url": f"{repo.url}/git/trees/{tree}"},
            **_signatures(of, date=stamp(of.time)),
        },
        "author": user(repo.github, of.author),
        "committer": user(repo.github, of.author),
        "parents": [_commit_link(repo, of.parent)] if of.parent else [],
    }


def labels(thread):
    url = f"{thread.repo.url}/labels"
    return [
        {"id": number_for(name), "name": name, "url": f"{url}/{name}"} for name in thread.labels
    ]


def _post(post):
    role = post.repo.role(post.author)
    return {
        "id": post.id,
        "user": user(post.repo.github, post.author),
        "body": post.body or None,
        "author_association": "NONE" if role in ("read", "none") else "COLLABORATOR",
        **stamps(post, "created_at", "updated_at"),
    }


def _thread(thread):
    return _post(thread) | {
        "number": thread.number,
        "title": thread.title,
        "state": thread.state,
        "locked": thread.is_locked,
        "labels": labels(thread),
        "assignees": [user(thread.repo.github, login) for login in thread.assignees],
        "closed_at": stamp(thread.closed_at),
        "html_url": thread.html_url,
        "comments_url": f"{_issue_url(thread)}/comments",
    }


def _issue_url(thread):
    return f"{thread.repo.url}/issues/{thread.number}"


def _pull_link(pr):
    return {
        "url": f"{pr.repo.url}/pulls/{pr.number}",
        "html_url": pr.html_url,
        "merged_at": stamp(pr.closed_at) if pr.merge_sha else None,
    }


def issue(of):
    return (
        _thread(of)
        | {
            "url": _issue_url(of),
            "repository_url": of.repo.url,
            "comments": len(of.comments),
            "state_reason": of.state_reason,
            "closed_by": user(of.repo.github, of.closed_by),
        }
        | ({"pull_request": _pull_link(of), "draft": of.draft} if of.is_pull else {})
    )


def _side(repo, fork, branch, sha):
    owner = fork or repo.owner
    return {
        "label": f"{owner}:{branch}",
        "ref": branch,
        "sha": sha,
        "user": user(repo.github, owner),
        "repo": repository(repo, fork),
    }


def _sides(pr):
    return {
        "head": _side(pr.repo, pr.fork, pr.branch, pr.head),
        "base": _side(pr.repo, None, pr.base, pr.base_tip.sha),
    }


def pull(pr):
    """A pull request as lists give it, without `merged` and the counts."""
    more = {"issue_url": _issue_url(pr), "draft": pr.draft, "merge_commit_sha": pr.merge_sha}
    return _thread(pr) | _pull_link(pr) | _sides(pr) | more


def full_pull(pr):
    base = pr.merge_base
    return pull(pr) | {
        "merged": bool(pr.merge_sha),
        "comments": len(pr.comments),
        "commits": len(pr.tip.since(base)),
        "changed_files": len(diff(base.files, pr.tip.files)),
    }


def comment(of):
    url = f"{of.repo.url}/issues/comments/{of.id}"
    counts = Counter(content for _, content in of.reactions)
    totals = {"url": f"{url}/reactions", "total_count": counts.total()}
    return _post(of) | {
        "url": url,
        "html_url": f"{of.thread.html_url}#issuecomment-{of.id}",
        "issue_url": _issue_url(of.thread),
        "reactions": totals | {content: counts[content] for content in REACTIONS},
    }


def workflow(repo, name):
    return {
        "id": repo.workflows[name],
        "name": name,
        "path": f".github/workflows/{name}.yml",
        "state": "active",
        "url": f"{repo.url}/actions/workflows/{repo.workflows[name]}",
    }


def _pulls_of(run):
    """The open pull requests from the run's branch, as they are now. Never those from forks."""
    pulls = [] if run.fork else run.repo.pulls
    return [
        {"id": pr.id, "number": pr.number, "url": _pull_link(pr)["url"], **_sides(pr)}
        for pr in pulls
        if pr.state == "open" and not pr.fork and pr.branch == run.branch
    ]


def run(of, attempt=None):
    repo, head = of.repo, of.commit
    url = f"{repo.url}/actions/runs/{of.id}"
    status, conclusion = of.state(attempt)
    return {
        "id": of.id,
        "name": of.name or of.workflow,
        "display_title": of.name or head.message.partition("\n")[0],
        "path": workflow(repo, of.workflow)["path"],
        "workflow_id": of.workflow_id,
        "check_suite_id": -of.id,
        "run_number": of.number,
        "run_attempt": attempt or of.attempt,
        "event": of.trigger,
        "status": status,
        "conclusion": conclusion,
        "head_sha": head.sha,
        "head_branch": of.branch,
        "head_commit": {
            "id": head.sha,
            "tree_id": repo.tree_id(head),
            "message": head.message,
            "timestamp": stamp(head.time),
            **_signatures(head),
        },
        "repository": repository(repo),
        "head_repository": repository(repo, of.fork),
        "actor": user(repo.github, head.author),
        "triggering_actor": user(repo.github, head.author),
        "pull_requests": _pulls_of(of),
        "url": url,
        "jobs_url": f"{url}/jobs",
        "artifacts_url": f"{url}/artifacts",
        "html_url": of.html_url,
        "run_started_at": stamp(of.starts[attempt or of.attempt]),
        **stamps(of, "created_at", "updated_at"),
    }


def job(of):
    url, ran = of.repo.url, of.conclusion != "skipped" and of.outcome.ran
    state = {"status": of.status, "conclusion": of.conclusion}
    state |= stamps(of, "started_at", "completed_at")
    set_up = {"status": "completed", "conclusion": "success", "completed_at": state["started_at"]}
    steps = [
        state | set_up | {"number": 1, "name": "Set up job"},
        state | {"number": 2, "name": of.outcome.step},
    ]
    return state | {
        "id": of.id,
        "name": of.name,
        "workflow_name": of.run.name or of.run.workflow,
        "run_id": of.run.id,
        "run_attempt": of.attempt,
        "head_sha": of.run.commit.sha,
        "head_branch": of.run.branch,
        "created_at": state["started_at"],
        "runner_name": of.runner_name if ran else None,
        "labels": list(of.outcome.labels),
        "steps": steps if ran else [],
        "url": f"{url}/actions/jobs/{of.id}",
        "run_url": f"{url}/actions/runs/{of.run.id}",
        "check_run_url": f"{url}/check-runs/{of.id}",
        "html_url": of.html_url,
    }


def check_run_of_job(of):
    return stamps(of, "started_at", "completed_at") | {
        "id": of.id,
        "name": of.name,
        "head_sha": of.run.commit.sha,
        "status": of.status,
        "conclusion": of.conclusion,
        "app": {"slug": "github-actions"},
        "check_suite": {"id": -of.run.id},
        "html_url": of.html_url,
        "details_url": of.html_url,
        "output": {"title": None, "summary": None, "text": None},
    }


def artifact(of):
    url = f"{of.run.repo.url}/actions/artifacts/{of.id}"
    return {
        "id": of.id,
        "name": of.name,
        "size_in_bytes": len(of.archive),
        "expired": of.expired,
        "created_at": stamp(of.created_at),
        "url": url,
        "archive_download_url": f"{url}/zip",
        "workflow_run": {"id": of.run.id, "head_sha": of.run.commit.sha},
    }
