import json
import time

import pytest
from starlette.requests import HTTPConnection
from streamlit.auth_util import get_signing_secret
from streamlit.web.server.starlette.starlette_app_utils import create_signed_value

from core.access import Oidc, Proxy
from core.server.launcher import verified_cookie
from core.server.sign_in import SIGN_IN_HOURS, RefusedError, user_by_cookie, user_by_header


def request(headers, peer="10.0.0.5"):
    raw = [(name.encode(), value.encode()) for name, value in headers]
    return HTTPConnection({"type": "http", "headers": raw, "client": (peer, 1)})


def signed_in(secret=None, **claims):
    claims = {"email": "ana@example.com", "iat": time.time()} | claims
    name = "_streamlit_user"
    value = create_signed_value(secret or get_signing_secret(), name, json.dumps(claims))
    return verified_cookie(request([("cookie", f"{name}={value.decode()}")]))


def test_a_cookie_counts_only_if_it_is_ours_and_recent():
    assert user_by_cookie(signed_in(), Oidc()).name == "ana@example.com"
    assert not user_by_cookie(signed_in(secret="another server's"), Oidc())
    assert not user_by_cookie(signed_in(iat=time.time() - SIGN_IN_HOURS * 3600 - 1), Oidc())


def test_the_name_comes_from_the_chosen_claim_and_an_unverified_address_is_none():
    assert user_by_cookie(signed_in(upn="ana"), Oidc(claim="upn")).name == "ana"
    with pytest.raises(RefusedError, match="sent no upn"):
        user_by_cookie(signed_in(), Oidc(claim="upn"))
    with pytest.raises(RefusedError, match="not verified"):
        user_by_cookie(signed_in(email_verified=False), Oidc())


def test_a_proxy_is_known_by_its_network_and_must_give_one_name():
    proxy = Proxy("X-User", ["10.0.0.0/24"])
    assert user_by_header(request([("x-user", "王芳")], "::ffff:10.0.0.5"), proxy).name == "王芳"
    with pytest.raises(RefusedError, match="who you are"):
        user_by_header(request([("x-user", "ana"), ("x-user", "bo")]), proxy)
