"""How workers and commands reach the gateway's HTTP API."""

from importlib.metadata import version

import httpx

from petpacs.config.errors import SettingsError
from petpacs.config.settings import Role, Settings
from petpacs.config.tls import TlsSettings

USER_AGENT = f"petpacs/{version('petpacs')}"
_TIMEOUT_SECONDS = 60


def gateway_client(settings: Settings, role: Role) -> httpx.Client:
    """Its base URL is the gateway's root."""
    return httpx.Client(
        base_url=str(settings.worker.gateway_url or settings.http.local_url),
        headers={
            b"Authorization": f"Bearer {_token(settings, role)}".encode(),
            b"User-Agent": USER_AGENT.encode(),
        },
        timeout=_TIMEOUT_SECONDS,
        # Images and tokens must not go through whatever proxy the environment names.
        trust_env=False,
        verify=(settings.worker.tls or TlsSettings()).client_context(),
    )


def _token(settings: Settings, role: Role) -> str:
    if role == Role.WORKER and settings.worker.token:
        return settings.worker.token.reveal()
    file = settings.token_file(role)
    try:
        return file.read_text().strip()
    except OSError as error:
        elsewhere = " or, on another host, set PETPACS_WORKER__TOKEN" if role == Role.WORKER else ""
        raise SettingsError(
            f"Cannot read the {role}'s token from {file}: {error.strerror}. "
            f"Name the gateway's folder with --data-dir{elsewhere}."
        ) from None
