"""What every request passes through: who may ask, how much they may send, and the metrics."""

import base64
import hmac
import logging
import time
import traceback
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry, Histogram
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ktbench.server.schemas import MOST_BYTES

logger = logging.getLogger("uvicorn.error")
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"cross-origin-resource-policy", b"same-origin"),
]
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 10)
_TOO_LARGE = f"body: It may have {MOST_BYTES >> 20} MiB at most."


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, registry: CollectorRegistry) -> None:
        self.app, self.token = app, token
        self.seconds = Histogram(
            "ktbench_request_seconds",
            "The time to reply, by the route's pattern.",
            ["method", "route", "status"],
            registry=registry,
            buckets=_BUCKETS,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status, size = time.perf_counter(), 0, 0

        async def limited() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > MOST_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
                if scope["path"].startswith("/xapi/"):  # which has it in refusals too
                    message["headers"].append((b"x-experience-api-version", b"1.0.3"))
            await send(message)

        try:
            await (self._refusal(scope) or self.app)(scope, limited, with_headers)
        except Exception as error:
            # Its message could quote a learner's id, so only the type and the place are logged.
            place = "".join(traceback.format_tb(error.__traceback__))
            logger.error("A request failed with %s:\n%s", type(error).__name__, place)
            if not status:
                await fault(500, "The server failed. See its log.")(scope, receive, with_headers)
        # Nothing that the client wrote may become a label.
        route = getattr(scope.get("route"), "path_format", "none")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self.seconds.labels(method, route, status).observe(time.perf_counter() - started)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
        host = headers.get(b"host", "")
        # Another site can point a name of its own at this machine. It cannot know a token.
        if self.token is None and not is_loopback(_name_in(host)):
            return fault(403, "Host: With no token, ask for localhost or 127.0.0.1.")
        if _is_from_another_site(scope, headers):
            return fault(403, "Origin: Pages of other sites may not call this server.")
        if self.token and scope["path"] != "/health":
            given = _token_in(headers.get(b"authorization", ""))
            if not hmac.compare_digest(given, self.token.encode()):
                detail = "Authorization: Give the token, as in 'Bearer TOKEN'."
                return fault(401, detail, {"WWW-Authenticate": 'Basic realm="ktbench"'})
        length = headers.get(b"content-length", "0")
        if length.isdigit() and int(length) > MOST_BYTES:
            return fault(413, _TOO_LARGE)
        has_body = length != "0" or b"transfer-encoding" in headers
        kind = headers.get(b"content-type", "").partition(";")[0].strip().lower()
        if has_body and kind != "application/json":  # which no form on a page can send
            return fault(415, "Content-Type: It must be application/json.")
        return None


def fault(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers)


def _name_in(host: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname or ""
    return ""


def _is_from_another_site(scope: Scope, headers: dict[bytes, str]) -> bool:
    """A link to the class page is let through, as the page that has the link cannot read it."""
    site = headers.get(b"sec-fetch-site")
    if site is not None and site not in ("same-origin", "none"):
        is_link = scope["method"] == "GET" and headers.get(b"sec-fetch-dest") == "document"
        return not (is_link and scope["path"] == "/class")
    origin = headers.get(b"origin")
    return origin is not None and origin.partition("://")[2] != headers.get(b"host")


def _token_in(authorization: str) -> bytes:
    """A bearer token, or the password of Basic, which browsers and xAPI clients send."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
