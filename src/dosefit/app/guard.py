"""Who may use the app: the browser that was given the key, and no other page or program."""

import logging
import secrets
import traceback

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"
_COOKIE = "dosefit_key"
_HEADERS = {
    # Plotly sets its styles inline. No script may be inline, and nothing comes from another host.
    "content-security-policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
_NO_KEY = "This page needs the app's key. Open the address that dosefit showed when it started."


class Guard:
    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app, self._hosts = app, (f"{HOST}:{port}", f"localhost:{port}")
        self._key = secrets.token_urlsafe(32)
        # A browser sends a cookie to every port of its host, but only along the cookie's path.
        # So the pages lie under a path that another program on this computer cannot guess.
        self._root = f"/{secrets.token_urlsafe(9)}"
        self.address = f"http://{self._hosts[0]}/?key={self._key}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                is_static = scope["path"].startswith(f"{self._root}/static/")
                headers["cache-control"] = "private, max-age=86400" if is_static else "no-store"
            await send(message)

        app = self._turned_away(Request(scope)) or self._app
        try:
            await app(scope | {"root_path": self._root}, receive, send_with_headers)  # type: ignore[operator]
        except Exception as error:
            log_fault(error)

    def _turned_away(self, request: Request) -> Response | None:
        if (host := request.headers.get("host")) not in self._hosts:
            return PlainTextResponse(f"The app answers only at {self._hosts[0]}.", 400)
        if request.method == "GET" and self._is_key(request.query_params.get("key")):
            response = RedirectResponse(f"{self._root}/", 303)
            response.set_cookie(
                _COOKIE, self._key, path=self._root, httponly=True, samesite="strict"
            )
            return response
        within = request.scope["path"].startswith(f"{self._root}/")
        if not (within and self._is_key(request.cookies.get(_COOKIE))):
            return PlainTextResponse(_NO_KEY, 403)
        is_own = request.headers.get("origin") == f"http://{host}"
        if request.method not in ("GET", "HEAD") and not is_own:
            return PlainTextResponse("Only the app's own pages can change its data.", 403)
        return None

    def _is_key(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(errors="replace"), self._key.encode())


def log_fault(error: BaseException) -> None:
    """Without the error's own text, which could quote a name, a note or a token."""
    where = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("dosefit.app").error("%s%s", where, type(error).__name__)
