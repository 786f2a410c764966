"""Where a server is, and how a client of it is secured.

asyncua by itself neither encrypts nor asks who the server is, so both are seen to here.
"""

import hashlib
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from asyncua import Client, ua
from asyncua.crypto import security_policies, uacrypto
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

from leastaction.errors import InputError
from leastaction.options import secret
from leastaction.serve.settings import OpcUaSettings

_log = logging.getLogger("leastaction")
_Loaded = TypeVar("_Loaded")

PATIENCE = 10.0  # seconds for which a server may be silent
_SESSION = 60_000  # ms for which the server keeps the session of a client that has died
_ENCRYPTED = ua.MessageSecurityMode.SignAndEncrypt
_POLICIES = (  # those that the standard has not withdrawn, from the strongest
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyBasic256Sha256,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
)


class Endpoint:
    """Unless the settings name the server's certificate, the first is kept in the file `met`."""

    def __init__(self, settings: OpcUaSettings, met: Path) -> None:
        self._settings, self.url = settings, _checked(settings.url)
        self._password = secret(settings.password_file, "password_file")
        self._trusted = settings.server_certificate or met
        self._own: tuple[x509.Certificate, PrivateKeyTypes] | None = None
        self._uri = "urn:leastaction"
        if self._password and not settings.user:
            raise InputError("password_file needs a user")
        if settings.security == "none":
            if self._password or settings.certificate or settings.server_certificate:
                raise InputError('security = "none" goes with no password and no certificate')
            return
        if not (settings.certificate and settings.key):
            raise InputError(
                "the connection is signed and encrypted, so give certificate and key, or else "
                'say security = "none"'
            )
        self._own = certificate, key = _certificate(settings.certificate), _key(settings.key)
        if certificate.public_key() != key.public_key():
            raise InputError(f"{settings.key} is not the key of {settings.certificate}")
        self._uri = _application(certificate, settings.certificate)
        if settings.server_certificate:
            _certificate(settings.server_certificate)

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Client]:
        client = Client(self.url, timeout=PATIENCE, watchdog_intervall=PATIENCE)
        client.name = client.description = "leastaction"
        client.application_uri, client.session_timeout = self._uri, _SESSION
        if self._settings.user:
            client.set_user(self._settings.user)
        if self._password:
            client.set_password(self._password)
        try:
            theirs = await self._secure(client, *self._own) if self._own else None
            async with client:
                if theirs and not self._trusted.exists():  # it has now shown that it has the key
                    self._trusted.write_bytes(theirs.public_bytes(serialization.Encoding.DER))
                    said = "from now on only the certificate %s is trusted at %s; it is kept in %s"
                    _log.warning(said, _thumbprint(theirs), self.url, self._trusted)
                yield client
        finally:
            client.disconnect_socket()  # which it leaves open if it is cancelled

    async def _secure(
        self, client: Client, own: x509.Certificate, key: PrivateKeyTypes
    ) -> x509.Certificate:
        """Returns the server's certificate."""
        endpoints = await client.connect_and_get_server_endpoints()
        offered = {x.SecurityPolicyUri: x for x in endpoints if x.SecurityMode == _ENCRYPTED}
        policy = next((each for each in _POLICIES if each.URI in offered), None)
        if policy is None:
            raise ConnectionError(
                'it offers no encryption with SHA-256; turn that on there, or say security = "none"'
            )
        theirs: x509.Certificate = uacrypto.x509_from_der(offered[policy.URI].ServerCertificate)
        is_known = self._settings.server_certificate or self._trusted.exists()
        if is_known and theirs != _certificate(self._trusted):
            raise ConnectionError(
                f"its certificate, {_thumbprint(theirs)}, is not the trusted one; if it was "
                f"renewed, put the new one in {self._trusted}"
            )
        if not theirs.not_valid_before_utc <= datetime.now(UTC) <= theirs.not_valid_after_utc:
            raise ConnectionError(f"its certificate, {_thumbprint(theirs)}, is out of date")
        client.security_policy = policy(theirs, own, key, _ENCRYPTED)
        client.uaclient.set_security(client.security_policy)
        return theirs


def _checked(url: str) -> str:
    """No message repeats the address, which may have a password in it by mistake."""
    try:
        parts = urlsplit(url)
        whole = parts.scheme == "opc.tcp" and parts.hostname and parts.port
    except ValueError:
        whole = False
    if not whole or "@" in url:
        raise InputError("url takes opc.tcp://HOST:PORT[/PATH]; a user goes in user")
    return url


def _certificate(path: Path) -> x509.Certificate:
    return _loaded(
        path, "a certificate", x509.load_pem_x509_certificate, x509.load_der_x509_certificate
    )


def _key(path: Path) -> PrivateKeyTypes:
    return _loaded(
        path,
        "a key with no passphrase",
        lambda pem: serialization.load_pem_private_key(pem, None),
        lambda der: serialization.load_der_private_key(der, None),
    )


def _loaded(
    path: Path, what: str, pem: Callable[[bytes], _Loaded], der: Callable[[bytes], _Loaded]
) -> _Loaded:
    try:
        content = path.read_bytes()
        return pem(content) if b"-----BEGIN" in content else der(content)
    except OSError as error:
        raise InputError(f"{path}: cannot read {what}: {error.strerror}") from None
    except (ValueError, TypeError):
        raise InputError(f"{path}: this is not {what}, in PEM or DER") from None


def _application(certificate: x509.Certificate, path: Path) -> str:
    """A server refuses a client that goes by another URI than its certificate's."""
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
        return names.value.get_values_for_type(x509.UniformResourceIdentifier)[0]
    except (x509.ExtensionNotFound, IndexError):
        raise InputError(f"{path}: OPC UA needs a URI in its subjectAltName") from None


def _thumbprint(certificate: x509.Certificate) -> str:
    """As servers show it. Trust goes by the whole certificate."""
    der = certificate.public_bytes(serialization.Encoding.DER)
    return hashlib.sha1(der, usedforsecurity=False).hexdigest().upper()
