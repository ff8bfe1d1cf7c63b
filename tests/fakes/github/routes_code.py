"""Routes for commits, comparisons, files and trees."""

import base64
from datetime import datetime
from functools import partial

from ..server import Response
from . import shapes
from .git import diff, object_id
from .routing import error, found, route

MAX_INLINE_BYTES = 1024 * 1024
MAX_COMPARED_COMMITS = 250
MAX_DIFF_FILES = 300


def _commit(call, ref):
    return found(call.repo.resolve(ref or "HEAD"))


def _diff(old, new):
    return diff(old.files if old else {}, new.files)[:MAX_DIFF_FILES]


@route("GET R/commits", "contents")
def list_commits(call):
    commits = _commit(call, call.query.get("sha")).history()
    if since := call.query.get("since"):
        commits = [each for each in commits if each.time >= datetime.fromisoformat(since)]
    if until := call.query.get("until"):
        commits = [each for each in commits if each.time <= datetime.fromisoformat(until)]
    return call.page(commits, partial(shapes.commit, call.repo))


@route("GET R/git/matching-refs/tags/{p}", "contents")
def list_tags(call, prefix):
    names = sorted(name for name in call.repo.tags if name.startswith(prefix))
    return call.page(names, lambda name: {"ref": f"refs/tags/{name}"})


@route("GET R/commits/{s}/pulls", "pull_requests")
def list_pulls_of_commit(call, ref):
    commit = _commit(call, ref)
    pulls = [
        pr
        for pr in call.repo.pulls
        if pr.merge_sha == commit.sha
        or (pr.state == "open" and not pr.fork and commit in pr.tip.since(pr.merge_base))
    ]
    return call.page(pulls, shapes.pull)


@route("GET R/commits/{p}", "contents")
def get_commit(call, ref):
    commit = call.repo.resolve(ref)
    if not commit:
        raise error(422, f"No commit found for SHA: {ref}")
    return shapes.commit(call.repo, commit) | {"files": _diff(commit.parent, commit)}


@route("GET R/compare/{p}...{p}", "contents")
def compare(call, base_ref, head_ref):
    base, head = _commit(call, base_ref), _commit(call, head_ref)
    ahead, behind, common = head.since(base), base.since(head), head.merge_base(base)
    shape = partial(shapes.commit, call.repo)
    if call.query.keys() & {"page", "per_page"}:
        page = call.page(ahead, shape)
    else:
        page = Response([shape(commit) for commit in ahead[-MAX_COMPARED_COMMITS:]])
    body = {
        "url": f"{call.repo.url}/compare/{base_ref}...{head_ref}",
        "html_url": f"{call.repo.html_url}/compare/{base_ref}...{head_ref}",
        "status": ("identical", "ahead", "behind", "diverged")[bool(ahead) + 2 * bool(behind)],
        "ahead_by": len(ahead),
        "behind_by": len(behind),
        "total_commits": len(ahead),
        "base_commit": shape(base),
        "merge_base_commit": shape(common),
        "commits": page.body,
        "files": _diff(common, head),
    }
    return Response(body, headers=page.headers)


def _blob(call, content, fields, inline=True):
    if "raw" in call.request.headers.get("Accept", ""):
        return Response(content, headers={"content-type": "application/vnd.github.raw"})
    return fields | {
        "sha": object_id("blob", content),
        "size": len(content),
        "encoding": "base64" if inline else "none",
        "content": base64.encodebytes(content).decode() if inline else "",
    }


def _content_fields(call, path, kind):
    url = f"{call.repo.url}/contents/{path}"
    return {"type": kind, "name": path.rpartition("/")[2], "path": path, "url": url}


@route("GET R/contents/{p}", "contents")
def get_contents(call, path):
    commit, path = _commit(call, call.query.get("ref")), path.strip("/")
    if (content := commit.files.get(path)) is not None:
        fields = _content_fields(call, path, "file")
        return _blob(call, content, fields, inline=len(content) <= MAX_INLINE_BYTES)
    kinds = {"blob": "file", "tree": "dir"}
    return [
        entry | _content_fields(call, f"{path}/{entry['path']}".lstrip("/"), kinds[entry["type"]])
        for entry in found(_entries(call.repo, commit, path, recursive=False) or None)
    ]


@route("GET R/git/blobs/{s}", "contents")
def get_blob(call, sha):
    return _blob(call, found(call.repo.blobs.get(sha)), {"url": f"{call.repo.url}/git/blobs/{sha}"})


def _entries(repo, commit, folder, recursive):
    prefix = f"{folder}/" if folder else ""
    paths = set()
    for path in commit.files:
        if path.startswith(prefix):
            parts = path.removeprefix(prefix).split("/")[: None if recursive else 1]
            paths.update("/".join(parts[: depth + 1]) for depth in range(len(parts)))
    return [{"path": path, **_entry(repo, commit, prefix + path)} for path in sorted(paths)]


def _entry(repo, commit, path):
    if (data := commit.files.get(path)) is None:
        return {"mode": "040000", "type": "tree", "sha": repo.tree_id(commit, path)}
    return {"mode": "100644", "type": "blob", "sha": object_id("blob", data), "size": len(data)}


@route("GET R/git/trees/{p}", "contents")
def get_tree(call, ref):
    repo = call.repo
    commit, folder = repo.trees.get(ref) or (_commit(call, ref), "")
    entries = _entries(repo, commit, folder, recursive="recursive" in call.query)
    sha = repo.tree_id(commit, folder)
    return {
        "sha": sha,
        "url": f"{repo.url}/git/trees/{sha}",
        "tree": entries[: repo.tree_limit],
        "truncated": len(entries) > repo.tree_limit,
    }
