"""Routes for pull requests, issues, comments, labels and reactions."""

from datetime import datetime

from ..server import Response
from . import shapes
from .git import diff
from .routing import error, found, invalid, route

EITHER = "issues pull_requests"
MAX_LENGTHS = {"body": 65_536, "title": 256}
MAX_PULL_FILES = 3000


def _thread(call, number):
    return found(call.repo.threads.get(int(number)))


def _pull(call, number):
    thread = _thread(call, number)
    return found(thread if thread.is_pull else None)


def _comments(repo):
    return [comment for thread in repo.threads.values() for comment in thread.comments]


def _comment(call, id):
    return found(next((each for each in _comments(call.repo) if each.id == int(id)), None))


def _fields(call, required=None):
    fields = call.json
    if required and not (fields.get(required) or "").strip():
        raise invalid(required, f"{required} cannot be blank")
    for name, most in MAX_LENGTHS.items():
        if len(fields.get(name) or "") > most:
            raise invalid(name, f"{name} is too long (maximum is {most} characters)")
    return fields


def _require_access(call, author=None):
    if call.token.login != author and not call.repo.lets_push(call.token):
        raise error(403, "Must have push access to the repository")


def _require_unlocked(call, thread):
    if thread.is_locked and not (call.token.kind == "user" and call.repo.lets_push(call.token)):
        raise error(403, "Unable to create comment because issue is locked.")


def _require_issues(call):
    if not call.repo.has_issues:
        raise error(410, "Issues are disabled for this repo")


def _in_state(call, threads):
    return [each for each in threads if call.query.get("state", "open") in ("all", each.state)]


def _since(call, posts):
    since = call.query.get("since")
    return [each for each in posts if not since or each.updated_at >= datetime.fromisoformat(since)]


def _ordered(call, posts, direction):
    time = "updated_at" if call.query.get("sort") == "updated" else "created_at"
    descending = call.query.get("direction", direction) == "desc"
    return sorted(posts, key=lambda post: (getattr(post, time), post.id), reverse=descending)


@route("GET R/pulls", "pull_requests")
def list_pulls(call):
    pulls = _in_state(call, call.repo.pulls)
    if ":" in (head := call.query.get("head", "")):  # GitHub ignores a head without its owner
        pulls = [pr for pr in pulls if pr.label == head]
    pulls = [pr for pr in pulls if call.query.get("base") in (None, pr.base)]
    direction = "desc" if call.query.get("sort", "created") == "created" else "asc"
    return call.page(_ordered(call, pulls, direction), shapes.pull)


@route("GET R/pulls/{n}", "pull_requests")
def get_pull(call, number):
    return shapes.full_pull(_pull(call, number))


@route("GET R/pulls/{n}/files", "pull_requests")
def list_pull_files(call, number):
    pr = _pull(call, number)
    return call.page(diff(pr.merge_base.files, pr.tip.files), most=MAX_PULL_FILES)


@route("GET R/issues", "issues")
def list_issues(call):
    labels = {name.strip() for name in call.query.get("labels", "").lower().split(",") if name}
    threads = call.repo.threads.values() if call.repo.has_issues else call.repo.pulls
    threads = [t for t in threads if not t.listed_at or t.listed_at <= call.repo.github.now()]
    threads = [
        each
        for each in _since(call, _in_state(call, threads))
        if labels <= {name.lower() for name in each.labels}
        and call.query.get("creator", each.author).lower() == each.author.lower()
    ]
    return call.page(_ordered(call, threads, "desc"), shapes.issue)


@route("GET R/issues/{n}", EITHER)
def get_issue(call, number):
    thread = _thread(call, number)
    if not thread.is_pull:
        _require_issues(call)
    return shapes.issue(thread)


def _assign(call, issue, fields):
    if call.repo.lets_push(call.token):  # otherwise GitHub drops these without a word
        issue.labels = list(fields.get("labels", issue.labels))
        issue.assignees = list(fields.get("assignees", issue.assignees))


@route("POST R/issues", "issues")
def create_issue(call):
    _require_issues(call)
    fields = _fields(call, required="title")
    issue = call.repo.open_issue(
        fields["title"], author=call.token.login, body=fields.get("body") or "", token=call.token
    )
    _assign(call, issue, fields)
    return Response(shapes.issue(issue), 201)


@route("PATCH R/issues/{n}", "issues")
def edit_issue(call, number):
    issue, fields = _thread(call, number), _fields(call)
    if not issue.is_pull:
        _require_issues(call)
    _require_access(call, issue.author)
    issue.title = fields.get("title", issue.title)
    if "body" in fields:
        issue.edit(fields["body"] or "", call.token)
    _assign(call, issue, fields)
    change = (issue.state, fields.get("state"))
    if change == ("open", "closed"):
        issue.close(by=call.token.login, reason=fields.get("state_reason") or "completed")
    elif change == ("closed", "open"):
        issue.reopen()
    issue.touch()
    return shapes.issue(issue)


@route("POST R/issues/{n}/labels", EITHER)
def add_labels(call, number):
    thread, fields = _thread(call, number), call.json
    _require_access(call)
    names = fields["labels"] if isinstance(fields, dict) else fields
    thread.labels = list(dict.fromkeys([*thread.labels, *names]))
    thread.touch()
    return shapes.labels(thread)


@route("GET R/issues/{n}/comments", EITHER)
def list_comments(call, number):
    return call.page(_since(call, _thread(call, number).comments), shapes.comment)


@route("GET R/issues/comments", EITHER)
def list_all_comments(call):
    comments = _since(call, _comments(call.repo))
    if "sort" in call.query:  # without it, GitHub ignores the direction
        return call.page(_ordered(call, comments, "asc"), shapes.comment)
    return call.page(sorted(comments, key=lambda comment: comment.id), shapes.comment)


@route("POST R/issues/{n}/comments", EITHER)
def create_comment(call, number):
    body = _fields(call, required="body")["body"]
    _require_unlocked(call, _thread(call, number))
    comment = _thread(call, number).comment(call.token.login, body, call.token)
    return Response(shapes.comment(comment), 201)


@route("GET R/issues/comments/{n}", EITHER)
def get_comment(call, id):
    return shapes.comment(_comment(call, id))


@route("PATCH R/issues/comments/{n}", EITHER)
def edit_comment(call, id):
    comment = _comment(call, id)
    _require_access(call, comment.author)
    comment.edit(_fields(call, required="body")["body"], call.token)
    return shapes.comment(comment)


@route("DELETE R/issues/comments/{n}", EITHER)
def delete_comment(call, id):
    comment = _comment(call, id)
    _require_access(call, comment.author)
    comment.delete()
    return Response(status=204)


def _reaction(call, id, login, content):
    return {"id": id, "user": shapes.user(call.github, login), "content": content}


@route("GET R/issues/comments/{n}/reactions", EITHER)
def list_reactions(call, id):
    every = [_reaction(call, each, *key) for key, each in _comment(call, id).reactions.items()]
    return call.page([r for r in every if call.query.get("content") in (None, r["content"])])


@route("POST R/issues/comments/{n}/reactions", EITHER)
def react(call, id):
    comment, content = _comment(call, id), call.json.get("content")
    if content not in shapes.REACTIONS:
        raise invalid("content", f"{content} is not a reaction")
    key = (call.token.login, content)
    status = 200 if key in comment.reactions else 201
    return Response(_reaction(call, comment.react(*key), *key), status)
