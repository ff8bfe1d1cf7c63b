"""The manifests from which GitHub and Slack make an app that fits the rules."""

import json
from collections.abc import Iterable
from urllib.parse import quote

from router.onboarding.permissions import Permission
from router.rules import Rules

_DESCRIPTION = "Pings the team that owns a CI failure, with the real error, once."
# GitHub Docs, "Registering a GitHub App". The name must also be unique on all of GitHub.
_LONGEST_NAME = 34


def github_manifest(
    rules: Rules, permissions: Iterable[Permission], repository_url: str, server: str | None
) -> dict[str, object]:
    """The App's manifest. Without a `server` the App is the Action's, and has no webhook."""
    levels = {p.name.replace("-", "_"): p.level for p in permissions if p.is_requested}
    manifest: dict[str, object] = {
        "name": f"{repository_url.split('/')[-2]}-owner-router"[-_LONGEST_NAME:],
        "url": repository_url,
        "description": _DESCRIPTION,
        "public": False,
        "default_permissions": {"metadata": "read", **levels},
    }
    if server:
        events = ["issue_comment", "pull_request", "workflow_job", "workflow_run"]
        manifest["default_events"] = events + (["check_run", "status"] if rules.checks else [])
        manifest["hook_attributes"] = {"url": f"{server}/webhook/github"}
    return manifest


def slack_link(server: str | None) -> str:
    """The address of Slack's form for a new app, filled in. It has buttons only with a `server`."""
    scopes = ["chat:write", "channels:history", "channels:read", "groups:history", "groups:read"]
    buttons = {"interactivity": {"is_enabled": True, "request_url": f"{server}/webhook/slack"}}
    manifest = {
        "display_information": {"name": "owner-router", "description": _DESCRIPTION},
        "features": {"bot_user": {"display_name": "owner-router"}},
        "oauth_config": {"scopes": {"bot": scopes}},
        "settings": buttons if server else {},
    }
    text = json.dumps(manifest, separators=(",", ":"))
    return f"https://api.slack.com/apps?new_app=1&manifest_json={quote(text, safe='')}"
