"""Where a broker is, and a client for it."""

import hashlib
import socket
import ssl
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from leastaction.errors import InputError

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_FORM = "--mqtt takes mqtt://[USER@]HOST[:PORT][/PREFIX], or the same with mqtts://"
_UNSENT = 10_000  # messages that wait for the broker


class Broker(NamedTuple):
    host: str
    port: int
    prefix: str  # of the topics
    user: str | None
    password: str | None
    tls: ssl.SSLContext | None

    @classmethod
    def of(cls, url: str, password: str | None, authority: Path | None) -> Self:
        """No message repeats the address, which may have a password in it by mistake."""
        try:
            parts = urlsplit(url)
            port = parts.port or _PORTS[parts.scheme]
        except (ValueError, KeyError):
            raise InputError(_FORM) from None
        prefix = unquote(parts.path).strip("/") or "leastaction"
        if parts.password is not None:
            raise InputError("other users can see a command's arguments; give --mqtt-password-file")
        if parts.scheme not in _PORTS or not parts.hostname or parts.query or "#" in url:
            raise InputError(_FORM)
        if set(prefix) & set("+#") or prefix.startswith("$") or not prefix.isprintable():
            raise InputError("the prefix in --mqtt may not hold + or #, or begin with $")
        if password is not None and not parts.username:
            raise InputError("--mqtt-password-file needs a user, as in mqtts://USER@HOST")
        if authority and parts.scheme != "mqtts":
            raise InputError("--mqtt-ca is for TLS; begin --mqtt with mqtts://")
        try:
            tls = ssl.create_default_context(cafile=authority) if parts.scheme == "mqtts" else None
        except OSError as error:
            raise InputError(f"{authority}: --mqtt-ca cannot read certificates ({error})") from None
        user = unquote(parts.username) if parts.username else None
        return cls(parts.hostname, port, prefix, user, password, tls)

    def __repr__(self) -> str:
        return f"{self.host}:{self.port}"

    def client(self, model: Path) -> Client:
        """Its name is the same after a restart, so that the broker keeps its messages meanwhile."""
        place = ascii((socket.gethostname(), str(model.resolve()), self.prefix))
        name = "leastaction" + hashlib.sha256(place.encode()).hexdigest()[:12]
        client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False, manual_ack=True)
        # With no limit an answer goes out at once, and so before its row is acknowledged.
        client.max_inflight_messages_set(0)
        client.max_queued_messages_set(_UNSENT)
        client.reconnect_delay_set(1, 30)
        if self.user:
            client.username_pw_set(self.user, self.password)
        if self.tls:
            client.tls_set_context(self.tls)
        return client
