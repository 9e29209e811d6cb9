"""The listener's port: which connections become associations."""

import socket
import socketserver
import ssl
from typing import Any

from pynetdicom.transport import ThreadedAssociationServer

from petpacs.config.settings import DicomSettings
from petpacs.plugin.store.trail import Trail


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
        """In the connection's own thread.

        pynetdicom shakes hands in the one that accepts, where a silent peer would stop all others.
        """
        request.settimeout(self.ae.acse_timeout)
        try:
            # A port probe would otherwise occupy an association until that times out.
            if not request.recv(1, socket.MSG_PEEK):
                raise ConnectionError
            if self._tls:
                request = self._tls.wrap_socket(request, server_side=True)
        except ssl.SSLError as error:
            cause = getattr(error, "verify_message", error.reason)
            self._trail.note_refusal(client_address[0], f"its TLS handshake failed: {cause}")
        except OSError:
            request.close()
        else:
            super().finish_request(request, client_address)

    def shutdown(self) -> None:
        """pynetdicom's would look for this server among those that it started itself."""
        socketserver.BaseServer.shutdown(self)
        self.server_close()
