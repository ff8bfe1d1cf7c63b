"""The local page that sends a browser to GitHub with a manifest, and receives GitHub's answer.

https://docs.github.com/en/apps/sharing-github-apps/registering-a-github-app-from-a-manifest
"""

import json
import secrets
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread
from urllib.parse import parse_qsl, urlsplit

from router.model.errors import RouterError

# GitHub allows this long for the whole flow.
WAIT_SECONDS = 3600

_HTML = "Content-Type", "text/html"
_PAGE = '<!doctype html><html lang="en"><meta charset="utf-8"><title>owner-router</title>{}</html>'
_FORM = """<form method="post" action="{action}">
<input type="hidden" name="manifest" value="{manifest}"><button>Continue to GitHub</button>
</form><script>document.forms[0].submit()</script>"""


def run_manifest_flow(
    form_url: str,
    manifest: Mapping[str, object],
    show: Callable[[str], None],
    finish: Callable[[str], str],
) -> None:
    """Calls `show` with the page's address, and returns once `finish` has had GitHub's code.

    `finish` returns the address to which the browser goes next.
    """
    # Any web page or local user can reach the port, so each request must bring this secret.
    state = secrets.token_urlsafe(16)
    done: Future[None] = Future()
    first = Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            query = dict(parse_qsl(urlsplit(self.path).query))
            if not secrets.compare_digest(query.get("state", "").encode(), state.encode()):
                self.answer(403, "Open the address that <code>owner-router setup</code> printed.")
            elif "code" not in query:
                filled = escape(json.dumps({**manifest, "redirect_url": origin}))
                action = escape(f"{form_url}?state={state}")
                self.answer(200, _FORM.format(action=action, manifest=filled))
            elif not first.acquire(blocking=False):
                self.answer(409, "The App is made already. See the terminal.")
            else:
                try:
                    self.answer(303, "", finish(query["code"]))
                    done.set_result(None)
                except Exception as error:
                    self.answer(502, "That did not work. The terminal says why.")
                    done.set_exception(error)

        def answer(self, status: int, body: str, location: str = "") -> None:
            # A browser that has left must not undo a finished step.
            with suppress(OSError):
                self.send_response(status)
                self.send_header(*(("Location", location) if location else _HTML))
                self.end_headers()
                self.wfile.write(_PAGE.format(body).encode())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        origin = f"http://127.0.0.1:{server.server_port}/"
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            show(f"{origin}?state={state}")
            done.result(WAIT_SECONDS)
        except TimeoutError:
            raise RouterError("GitHub's form was not sent within an hour. Run it again.") from None
        finally:
            server.shutdown()
