"""The second server, which holds logs and artifacts behind signed URLs."""

import secrets
from datetime import timedelta

from ..server import Fake, Refusal, Response, as_bytes

URL_LIFETIME = timedelta(minutes=1)


def _refusal(status, code):
    body = f'<?xml version="1.0" encoding="utf-8"?><Error><Code>{code}</Code></Error>'
    return Refusal(body, status, {"content-type": "application/xml"})


class Storage(Fake):
    """Its paths are `/logs/{job id}` and `/artifacts/{artifact id}`."""

    def __init__(self, github):
        super().__init__(lambda: github.clock())
        self.github = github
        self._grants = {}

    def delay(self):
        return self.latency or self.github.latency

    def redirect(self, path, content):
        signature = secrets.token_hex(16)
        self._grants[path, signature] = (content, self.clock() + URL_LIFETIME)
        return Response(status=302, headers={"location": f"{self.origin}{path}?sig={signature}"})

    def respond(self, request):
        if "Authorization" in request.headers:
            raise _refusal(401, "InvalidAuthenticationInfo")
        content, deadline = self._grants.get((request.path, request.query.get("sig")), (None, None))
        if deadline is None or self.clock() > deadline:
            raise _refusal(403, "AuthenticationFailed")
        if content is None:
            raise _refusal(404, "BlobNotFound")
        kind = "text/plain" if request.path.startswith("/logs/") else "application/zip"
        return Response(as_bytes(content), headers={"content-type": kind})
