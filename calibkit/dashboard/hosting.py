"""What the host sets through the environment, and the guard in front of Streamlit's own routes."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME
from streamlit.web.server.starlette.starlette_websocket import _get_signed_cookie_with_chunks

from calibkit.errors import InputError

SIGN_IN_VARIABLES = ("OIDC_ISSUER", "OIDC_CLIENT_ID", "OIDC_CLIENT_SECRET", "COOKIE_SECRET", "ALLOW")
RETURN_COOKIE = "calibkit_return"
# Streamlit serves these to anyone who has the address: downloads, uploads, and statistics about both.
GUARDED = ("/media/", "/_stcore/upload_file", "/_stcore/metrics")


def setting(name: str) -> str:
    return os.environ.get(f"CALIBKIT_{name}", "").strip()


@dataclass(frozen=True)
class SignIn:
    allowed: tuple[str, ...]

    def allows(self, claims: Mapping[str, Any]) -> bool:
        address = str(claims.get("email") or "").lower()
        if not claims.get("is_logged_in") or str(claims.get("email_verified")).lower() == "false":
            return False
        name, _, domain = address.rpartition("@")
        return "*" in self.allowed or (bool(name) and bool({address, domain, f"@{domain}"} & set(self.allowed)))


def sign_in() -> SignIn | None:
    """Half a configuration is refused, so that a typo never leaves the door open."""
    if not any(map(setting, SIGN_IN_VARIABLES)):
        return None
    if missing := [f"CALIBKIT_{name}" for name in (*SIGN_IN_VARIABLES, "PUBLIC_URL") if not setting(name)]:
        raise InputError(f"Sign-in is only partly set up. Also set {', '.join(missing)}.")
    if len(setting("COOKIE_SECRET")) < 32:
        raise InputError("CALIBKIT_COOKIE_SECRET must be at least 32 random characters.")
    return SignIn(tuple(setting("ALLOW").lower().replace(",", " ").split()))


def secrets() -> dict[str, Any] | None:
    try:
        if sign_in() is None:
            return None
    except InputError as error:
        sys.exit(str(error))
    issuer = setting("OIDC_ISSUER").rstrip("/").removesuffix("/.well-known/openid-configuration")
    return {
        "auth": {
            "redirect_uri": f"{setting('PUBLIC_URL').rstrip('/')}/oauth2callback",
            "cookie_secret": setting("COOKIE_SECRET"),
            "client_id": setting("OIDC_CLIENT_ID"),
            "client_secret": setting("OIDC_CLIENT_SECRET"),
            "server_metadata_url": f"{issuer}/.well-known/openid-configuration",
        }
    }


def middleware() -> list[Middleware]:
    return [Middleware(Guard)]


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket" and not _accept_origin(scope):
            return await send({"type": "websocket.close", "code": 1008})
        if scope["type"] != "http" or (rules := sign_in()) is None:
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        if scope["path"].endswith("/oauth2callback"):
            return await self.app(scope, receive, _returning(request, send))
        if rules.allows(_claims(request)):
            return await self.app(scope, receive, send)
        if any(part in scope["path"] for part in GUARDED):
            return await PlainTextResponse("Sign in first.", 403)(scope, receive, send)
        is_link = (
            scope["query_string"] and "text/html" in request.headers.get("accept", "") and "/auth/" not in scope["path"]
        )
        return await self.app(scope, receive, _remembering(request, send) if is_link else send)


def _accept_origin(scope: Scope) -> bool:
    """Decided here, because Streamlit would ask an outside service for our IP before refusing another origin."""
    headers = MutableHeaders(scope=scope)
    origin = urlsplit(headers.get("origin", "")).netloc
    if origin and origin == urlsplit(setting("PUBLIC_URL")).netloc:
        # A reverse proxy may have put its own idea of the host there.
        headers["host"] = origin
    return "origin" not in headers or origin == headers.get("host")


def _claims(request: HTTPConnection) -> dict[str, Any]:
    signed = _get_signed_cookie_with_chunks(dict(request.cookies), USER_COOKIE_NAME)
    return json.loads(signed) if signed else {}


def _remembering(request: HTTPConnection, send: Send) -> Send:
    """Streamlit's sign-in always ends on the first page, so the link that was opened waits in a cookie."""

    async def wrapped(message: Message) -> None:
        if message["type"] == "http.response.start":
            link = quote(f"{request.url.path}?{request.url.query}", safe="")
            MutableHeaders(scope=message).append(
                "set-cookie", f"{RETURN_COOKIE}={link}; Max-Age=900; Path=/; HttpOnly; SameSite=Lax"
            )
        await send(message)

    return wrapped


def _returning(request: HTTPConnection, send: Send) -> Send:
    link, public = unquote(request.cookies.get(RETURN_COOKIE, "")), urlsplit(setting("PUBLIC_URL"))

    async def wrapped(message: Message) -> None:
        if message["type"] == "http.response.start" and link.startswith("/"):
            headers = MutableHeaders(scope=message)
            # Always under our own address, whatever the cookie says.
            headers["location"] = f"{public.scheme}://{public.netloc}{quote(link, safe='/?&=%+')}"
            headers.append("set-cookie", f"{RETURN_COOKIE}=; Max-Age=0; Path=/")
        await send(message)

    return wrapped
