"""The listener's port: which connections become associations."""

import socketserver
import ssl
from typing import Any

from pynetdicom.transport import ThreadedAssociationServer

from petpacs.config.settings import DicomSettings
from petpacs.plugin.store.trail import Trail

_HANDSHAKE_SECONDS = 10


class GuardedServer(ThreadedAssociationServer):
    # The default of 5 makes the rest of a burst of senders wait a second or more.
    request_queue_size = 128
    daemon_threads = True

    def __init__(
        self, *arguments: Any, settings: DicomSettings, trail: Trail, **options: Any
    ) -> None:
        self._callers = settings.allowed_callers
        self._tls = settings.tls.server_context() if settings.tls else None
        self._trail = trail
        super().__init__(*arguments, **options)

    def verify_request(self, request: object, client_address: Any) -> bool:
        """Nothing is read from an address that no caller has, and it takes no one's place."""
        address = client_address[0]
        if not self._callers or any(one.matches(one.ae_title, address) for one in self._callers):
            return True
        self._trail.note_refusal(address, "its address is not in dicom.allowed_callers")
        return False

    def finish_request(self, request: Any, client_address: Any) -> None:
        """pynetdicom shakes hands in the thread that accepts, where one silent peer stops all."""
        if self._tls:
            request.settimeout(_HANDSHAKE_SECONDS)
            try:
                request = self._tls.wrap_socket(request, server_side=True)
            except (ssl.SSLEOFError, ConnectionError):
                return  # A port probe.
            except OSError as error:
                cause = getattr(error, "verify_message", None) or getattr(
                    error, "reason", "silence"
                )
                self._trail.note_refusal(client_address[0], f"its TLS handshake failed: {cause}")
                return
        super().finish_request(request, client_address)

    def shutdown(self) -> None:
        """pynetdicom's would look for this server among those that it started itself."""
        socketserver.BaseServer.shutdown(self)
        self.server_close()
