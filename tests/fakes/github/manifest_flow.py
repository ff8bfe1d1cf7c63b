"""The pages and routes with which an App is made from a manifest, installed, and given secrets."""

import json
import re
import secrets
from base64 import b64decode, b64encode
from dataclasses import replace
from html import escape
from urllib.parse import parse_qsl, urlencode, urlsplit

from nacl.public import PrivateKey, SealedBox

from ..server import Response
from .routing import found, invalid, route
from .service import FakeGitHub

# An App may subscribe to an event only with one of these permissions.
EVENTS = {
    "check_run": {"checks"},
    "issue_comment": {"issues", "pull_requests"},
    "pull_request": {"pull_requests"},
    "status": {"statuses"},
    "workflow_job": {"actions"},
    "workflow_run": {"actions"},
}
PERMISSIONS = {"contents", "members", "metadata"}.union(*EVENTS.values())


class FakeGitHubSite(FakeGitHub):
    """A fake GitHub that also serves web pages. `manifests` holds each (owner, manifest) made."""

    def __init__(self):
        super().__init__()
        self.web_url = f"{self.origin}/web"
        self.manifests, self.secrets, self.secrets_key = [], {}, PrivateKey.generate()
        self.organisations = set()
        self._forms, self._codes = {}, {}

    def respond(self, request):
        for pattern, page in (
            (r"POST /web(?:/organizations/([^/]+))?/settings/apps/new", self._show_form),
            (r"POST /web/create/(\w+)", self._create),
            (r"POST /app-manifests/([^/]+)/conversions", self._convert),
            (r"(?:GET|POST) /web/apps/(\d+)/installations/new", self._install),
        ):
            if match := re.fullmatch(pattern, f"{request.method} {request.path}"):
                return page(request, match[1])
        if (login := request.path.removeprefix("/users/")) in self.organisations:
            request = replace(request, path=f"/orgs/{login}")
        return super().respond(request)

    def _show_form(self, request, owner):
        manifest = json.loads(dict(parse_qsl(request.body.decode()))["manifest"])
        if fault := _fault(manifest):
            return _page(f"Invalid GitHub App configuration: {escape(fault)}", 422)
        self._forms[key := secrets.token_hex(8)] = owner, manifest, request.query["state"]
        return _button(f"{self.web_url}/create/{key}", "Create GitHub App")

    def _create(self, _request, key):
        owner, manifest, state = self._forms.pop(key)
        self.manifests.append((owner, manifest))
        self._codes[code := secrets.token_hex(20)] = manifest
        location = f"{manifest['redirect_url']}?{urlencode({'code': code, 'state': state})}"
        return Response(status=302, headers={"location": location})

    def _convert(self, _request, code):
        manifest = found(self._codes.pop(code, None))
        app, variables = self.new_app()
        app.manifest = manifest
        app.webhook_secret = secrets.token_hex(20) if "hook_attributes" in manifest else None
        body = {
            "id": app.id,
            "slug": app.slug,
            "html_url": f"{self.web_url}/apps/{app.id}",
            "pem": variables["GITHUB_APP_PRIVATE_KEY"],
            "webhook_secret": app.webhook_secret,
            "client_id": "Iv1.fake",
            "client_secret": secrets.token_hex(20),
        }
        return Response(body, 201)

    def _install(self, request, id):
        if request.method == "GET":
            return _button(f"{self.origin}{request.path}", "Install")
        app = self.apps[id]
        app.install(*self.repos.values(), permissions=app.manifest["default_permissions"])
        return _page("Installed")


def _fault(manifest):
    permissions = set(manifest.get("default_permissions", ()))
    hook = manifest.get("hook_attributes")
    if "url" not in manifest or (hook is not None and "url" not in hook):
        return '"url" wasn\'t supplied'
    if hook and urlsplit(hook["url"]).hostname in ("localhost", "127.0.0.1"):
        return "the hook is not reachable over the public Internet"
    if len(manifest.get("name", "")) > 34:
        return "the name is too long"
    if unknown := permissions - PERMISSIONS:
        return f"unknown permissions: {unknown}"
    lacking = [e for e in manifest.get("default_events", ()) if not EVENTS[e] & permissions]
    return f"events without their permission: {lacking}" if lacking else None


def _page(body, status=200):
    return Response(f"<!doctype html>{body}", status, {"content-type": "text/html"})


def _button(action, label):
    return _page(f'<form method="post" action="{action}"><button>{label}</button></form>')


@route("GET R/actions/secrets/public-key", "secrets")
def get_secrets_key(call):
    return {"key_id": "7", "key": b64encode(bytes(call.github.secrets_key.public_key)).decode()}


@route("GET R/actions/secrets/{s}", "secrets")
def get_secret(call, name):
    found(call.github.secrets.get(name))
    return {"name": name}


@route("PUT R/actions/secrets/{s}", "secrets")
def put_secret(call, name):
    if name.upper().startswith("GITHUB_") or call.json["key_id"] != "7":
        raise invalid("name", "Secret names must not start with GITHUB_, and the key must be ours")
    sealed = b64decode(call.json["encrypted_value"])
    call.github.secrets[name] = SealedBox(call.github.secrets_key).decrypt(sealed).decode()
    return Response({}, 201)
