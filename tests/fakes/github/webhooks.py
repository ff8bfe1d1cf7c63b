"""Webhook payloads, and their signed deliveries."""

import hmac
import json
import uuid

from . import shapes


def payload(repo, action, sender, parts):
    common = {"repository": shapes.repository(repo), "sender": shapes.user(repo.github, sender)}
    for app in repo.github.apps.values():
        if installation := app.installation_of(repo):
            common["installation"] = {"id": installation.id}
    return {"action": action, **parts, **common}


def delivery(event, secret, guid=None):
    """Turn what an `event()` method returns into the body and headers that GitHub would post."""
    name, content = event
    body = json.dumps(content).encode()
    return body, {
        "Content-Type": "application/json",
        "X-GitHub-Event": name,
        "X-GitHub-Delivery": guid or str(uuid.uuid4()),
        "X-Hub-Signature-256": "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex(),
    }
