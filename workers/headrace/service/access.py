"""Who may see the console and call the API. Metrics and probes are open to all."""

import hmac
from ipaddress import ip_address

from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized
from werkzeug.wrappers import Request


def _is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Access:
    def __init__(self, listening_address: str, token: str | None) -> None:
        # A Secret made from a file usually ends in a newline, which no header can carry.
        self._token = (token or "").strip().encode(errors="surrogateescape")
        self.closed = not self._token and not _is_loopback(listening_address)

    def check(self, request: Request) -> None:
        if self.closed:
            raise Forbidden("off loopback the console and the API need a token: set HEADRACE_HTTP_TOKEN on the worker")
        if self._token:
            if not hmac.compare_digest(_offered_token(request), self._token):
                raise Unauthorized(
                    "send the worker's token as `Authorization: Bearer TOKEN`, or as any user's password",
                    www_authenticate=WWWAuthenticate("basic", {"realm": "Headrace", "charset": "UTF-8"}),
                )
        elif not _is_loopback(_host_name(request.host)):
            # Any web page can make its own name resolve to 127.0.0.1, and would then be free to read the answers.
            raise Forbidden("call the worker as localhost or 127.0.0.1, or set HEADRACE_HTTP_TOKEN to use another name")


def _offered_token(request: Request) -> bytes:
    given = request.authorization
    if given and given.type == "basic":
        return (given.password or "").encode()
    # Headers are read as Latin-1, so this gives back the bytes that were sent.
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


def _host_name(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
