"""Who may ask: the token, and the names by which this service and its page are known."""

import hashlib
import hmac
import ipaddress
import socket
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from urllib.parse import urlsplit

from leastaction.serve.limits import RefusalError
from leastaction.tables.place import quoted


def is_loopback(host: str) -> bool:
    address = _address(host)
    return host.lower() == "localhost" if address is None else address.is_loopback


class Guard:
    """`host` is what the service listens on, and `names` are the others that clients may use."""

    def __init__(self, host: str, names: Iterable[str], token: str | None) -> None:
        self._given = {_host(name) for name in names} - {""}
        self._names = {"localhost", host.lower(), *self._given}
        self._local = is_loopback(host)
        if not self._local:
            self._names.add(socket.gethostname().lower())
        self._token = None if token is None else _digest(token.encode())

    @property
    def needs_token(self) -> bool:
        return self._token is not None

    def check_place(self, headers: Mapping[str, str], writing: bool) -> None:
        """Another site's page can reach this address, or have its own name lead here."""
        host = headers.get("host", "")
        name = _host(host)
        address = None if name in self._names else _address(name)
        if name not in self._names and (
            address is None or (self._local and not address.is_loopback)
        ):
            cause = f"this service does not go by the name {quoted(host)}; see --allow-host"
            raise RefusalError(cause, status=HTTPStatus.FORBIDDEN)
        if writing and (origin := headers.get("origin")) is not None:
            own = origin.partition("://")[2].lower()
            if own != host.lower() and _host(own) not in self._given:
                cause = f"a page of {quoted(origin)} may not write here"
                raise RefusalError(cause, status=HTTPStatus.FORBIDDEN)

    def check_token(self, headers: Mapping[str, str]) -> None:
        if not self.has_token(headers):
            cause = "send the token, as `Authorization: Bearer ...`"
            raise RefusalError(cause, status=HTTPStatus.UNAUTHORIZED)

    def has_token(self, headers: Mapping[str, str]) -> bool:
        """Digests are compared, so that the time taken shows nothing, not even the length."""
        if self._token is None:
            return True
        scheme, _, token = headers.get("authorization", "").partition(" ")
        same = hmac.compare_digest(_digest(token.strip().encode("latin-1")), self._token)
        return same and scheme.lower() == "bearer"


def _digest(token: bytes) -> bytes:
    return hashlib.sha256(token).digest()


def _host(text: str) -> str:
    """The name in a Host header, or nothing if it is not one."""
    try:
        parts = urlsplit(f"//{text}")
    except ValueError:
        return ""
    return parts.hostname or "" if parts.netloc == text and "@" not in text else ""


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
