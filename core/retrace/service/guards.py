"""What a request must pass before its body is parsed: the token, and limits on size and load."""

import asyncio
import hmac
from typing import Any

from fastapi import HTTPException, Request
from pydantic_core import from_json
from starlette.requests import HTTPConnection

from retrace.api.live import MOST_ITEMS
from retrace.service.batching import OverloadedError

MOST_BODY_BYTES, MOST_BYTES_AT_ONCE = 2 * 2**20, 32 * 2**20
SLOWEST_BODY_S = 10.0


def check_token(token: str, request: HTTPConnection) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(
        given.encode("latin-1"), token.encode()
    ):
        message = "Authorization: send the service's token as a bearer token."
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


class Bodies:
    """Keeps count of the bytes of all requests that are under way, so that memory is bounded."""

    def __init__(self) -> None:
        self._bytes = 0

    def reserve(self, request: Request) -> int:
        """A body of unknown length counts as the largest. Give the result to `release`."""
        if (size := int(request.headers.get("content-length", MOST_BODY_BYTES))) > MOST_BODY_BYTES:
            raise _too_large()
        if self._bytes + size > MOST_BYTES_AT_ONCE:
            raise OverloadedError("Too many requests are under way. Send this one again shortly.")
        self._bytes += size
        return size

    def release(self, size: int) -> None:
        self._bytes -= size


async def read_items(request: Request) -> Any:
    """The body's JSON: one item, or a list of them."""
    body = bytearray()
    try:
        async with asyncio.timeout(SLOWEST_BODY_S):
            async for chunk in request.stream():
                if len(body := body + chunk) > MOST_BODY_BYTES:
                    raise _too_large()
        items = from_json(body)
    except TimeoutError:
        raise HTTPException(408, f"body: it took over {SLOWEST_BODY_S:.0f} seconds.") from None
    except ValueError as error:
        raise HTTPException(400, f"body: it is not JSON ({error}).") from None
    if isinstance(items, list) and len(items) > MOST_ITEMS:
        raise HTTPException(413, f"body: a batch has at most {MOST_ITEMS} items.")
    return items


def _too_large() -> HTTPException:
    return HTTPException(413, f"body: it may have at most {MOST_BODY_BYTES // 2**20} MiB.")
