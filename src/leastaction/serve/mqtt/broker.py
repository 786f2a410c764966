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
MOST_BYTES = 32 * 2**10  # of a packet that is sent; many brokers take no more than 128 KiB
_UNSENT = 10_000  # messages that wait for the broker


class Broker(NamedTuple):
    host: str
    port: int
    prefix: str  # of the topics
    user: str | None
    password: str | None
    tls: ssl.SSLContext | None
    client_id: str | None = None
    most_bytes: int = MOST_BYTES

    @classmethod
    def of(
        cls,
        url: str,
        password: str | None,
        authority: Path | None,
        certificate: Path | None = None,
        key: Path | None = None,
    ) -> Self:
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
        if key and not certificate:
            raise InputError("--mqtt-key is the key of a certificate; give --mqtt-cert")
        if (authority or certificate) and parts.scheme != "mqtts":
            option = "--mqtt-ca" if authority else "--mqtt-cert"
            raise InputError(f"{option} is for TLS; begin --mqtt with mqtts://")
        tls = _tls(authority, certificate, key) if parts.scheme == "mqtts" else None
        user = unquote(parts.username) if parts.username else None
        return cls(parts.hostname, port, prefix, user, password, tls)

    def __repr__(self) -> str:
        return f"{self.host}:{self.port}"

    def first_name(self, model: Path) -> str:
        """The client's id, until the model's file holds one. It is the same after a restart."""
        place = ascii((socket.gethostname(), str(model.resolve()), self.prefix))
        return "leastaction" + hashlib.sha256(place.encode()).hexdigest()[:12]

    def client(self, name: str) -> Client:
        """The broker keeps the messages for this name while it is away."""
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


def _tls(authority: Path | None, certificate: Path | None, key: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise InputError(f"{authority}: --mqtt-ca cannot read certificates ({error})") from None
    # From 3.13, Python wants extensions that a plant's own authority seldom has, such as one from
    # Mosquitto's recipe. The signatures, the dates and the host's name are still checked.
    if authority:
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if certificate:
        try:
            context.load_cert_chain(certificate, key, password="")  # so that none is asked for
        except OSError as error:
            raise InputError(
                f"{certificate}: --mqtt-cert cannot read a certificate and its key ({error}); the "
                "key must be in that file or in --mqtt-key, in PEM and with no passphrase"
            ) from None
    return context
