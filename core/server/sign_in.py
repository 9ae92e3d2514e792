"""Who sent a request: by the cookie of Streamlit's OpenID Connect sign-in, or by a proxy's word."""

import json
import secrets
import time
from dataclasses import dataclass
from hmac import compare_digest
from ipaddress import ip_address, ip_network
from typing import Any

from starlette.requests import HTTPConnection

from core.access import Access, Oidc, Proxy

SIGN_IN_HOURS = 12
CALLBACK = "/oauth2callback"
PROXY_SECRET_HEADER = "X-Retrace-Secret"


class RefusedError(Exception):
    """Signing in again as the same person would not help."""


@dataclass(frozen=True)
class User:
    name: str
    until: float | None = None
    """When the sign-in lapses, in seconds since 1970."""


def streamlit_secrets(settings: Access) -> dict[str, Any] | None:
    if not (oidc := settings.oidc):
        return None
    auth = {
        "redirect_uri": settings.url.rstrip("/") + CALLBACK,
        # Never on disk, where a copy would let its holder sign in as anyone.
        "cookie_secret": secrets.token_hex(32),
        "server_metadata_url": oidc.server_metadata_url,
        "client_id": oidc.client_id,
        "client_secret": oidc.client_secret,
    }
    return {"auth": auth}


def user_by_cookie(verified: bytes | None, oidc: Oidc) -> User | None:
    claims = json.loads(verified or "{}")
    until = claims.get("iat", 0) + SIGN_IN_HOURS * 3600
    if until < time.time():
        return None
    if not (name := claims.get(oidc.claim)):
        raise RefusedError(f"The identity provider sent no {oidc.claim} for your account.")
    # Some providers let anyone type any address, and some send this flag as text.
    if oidc.claim == "email" and claims.get("email_verified") in (False, "false"):
        raise RefusedError(f"The identity provider has not verified that {name} is yours.")
    return User(str(name), until)


def user_by_header(request: HTTPConnection, proxy: Proxy) -> User:
    if not _is_from(proxy, request):
        raise RefusedError("This server answers only through its proxy.")
    # A second copy is the browser's own, which the proxy failed to remove.
    names = request.headers.getlist(proxy.header)
    if len(names) != 1 or not names[0]:
        raise RefusedError("The proxy did not say who you are.")
    return User(names[0].encode("latin-1").decode(errors="replace"))


def _is_from(proxy: Proxy, request: HTTPConnection) -> bool:
    if not request.client:
        return False
    # A socket that serves both families shows an IPv4 peer as ::ffff:10.0.0.5.
    peer = ip_address(request.client.host)
    peer = getattr(peer, "ipv4_mapped", None) or peer
    secret = request.headers.get(PROXY_SECRET_HEADER, "").encode("latin-1")
    return any(peer in ip_network(address) for address in proxy.addresses) and (
        not proxy.secret or compare_digest(secret, proxy.secret.encode())
    )
