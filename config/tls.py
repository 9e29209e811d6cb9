"""TLS for every kind of connection, and the rule that no credential travels without it."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from petpacs.config.errors import SettingsError
from petpacs.config.record import Record
from petpacs.config.secret import Secret

UserPath = Annotated[Path, AfterValidator(Path.expanduser)]


class TlsSettings(Record):
    """One end of a connection. The files are PEM. Both contexts insist on TLS 1.2 or later."""

    certificate_file: UserPath | None = None
    """Ours, followed by any intermediates. A caller needs one only if the server asks."""
    key_file: UserPath | None = None
    """Needed unless the key is in `certificate_file`."""
    key_password: Secret | None = None
    ca_file: UserPath | None = None
    """Whose certificates to accept. Without it, a caller trusts the system's authorities, and a
    server asks for no certificate."""

    @model_validator(mode="after")
    def _key_has_its_certificate(self) -> Self:
        if self.key_file and not self.certificate_file:
            raise ValueError("key_file needs certificate_file")
        return self

    def client_context(self) -> ssl.SSLContext:
        """It checks the server's certificate, and that this names the host."""
        return self._context(ssl.Purpose.SERVER_AUTH)

    def server_context(self) -> ssl.SSLContext:
        context = self._context(ssl.Purpose.CLIENT_AUTH)
        if self.ca_file:
            context.verify_mode = ssl.CERT_REQUIRED
        return context

    def _context(self, purpose: ssl.Purpose) -> ssl.SSLContext:
        with _loading(f"the authorities in {self.ca_file}"):
            context = ssl.create_default_context(purpose, cafile=self.ca_file)
        if self.certificate_file:
            # With None, OpenSSL would ask for a locked key's password on the terminal, and wait.
            password = self.key_password.reveal() if self.key_password else ""
            key_file = self.key_file or self.certificate_file
            with _loading(f"the certificate {self.certificate_file} with the key in {key_file}"):
                context.load_cert_chain(self.certificate_file, key_file, password)
        return context


@contextmanager
def _loading(what: str) -> Iterator[None]:
    try:
        yield
    except ssl.SSLError as error:
        cause = error.reason or "not PEM, or a wrong key_password"
        raise SettingsError(f"Cannot load {what}: {cause}.") from None
    except OSError as error:
        raise SettingsError(f"Cannot load {what}: {error.strerror}.") from None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def require_encryption(host: str, *, encrypted: bool, allow_unencrypted: bool, how: str) -> None:
    """For the validator of each table that names a host. `how` says what would turn TLS on."""
    if not (encrypted or allow_unencrypted or is_loopback(host)):
        raise ValueError(
            f"traffic with {host} would cross the network unencrypted. Use {how} or, "
            "on a network that you trust, set its allow_unencrypted = true"
        )
