"""What pynetdicom's sockets lack: speed with ordinary peers, limits, and a quick way out."""

import logging
import socket
import threading
from contextlib import suppress

from pynetdicom import AE, _config, evt
from pynetdicom.dul import DULServiceProvider
from pynetdicom.events import Event

_READ_BYTES = 1 << 20

logger = logging.getLogger(__name__)

# pynetdicom would otherwise describe each PDU for a log that nobody may see.
_config.LOG_HANDLER_LEVEL = "none"


class _Link:
    def __init__(self, connection: socket.socket, max_message_mb: int) -> None:
        self._connection = connection
        self._max_message_mb = max_message_mb
        self._unanswered_bytes = 0

    def receive(self, size: int) -> bytearray:
        """Fewer bytes than were asked for make pynetdicom close the connection."""
        received = bytearray()
        self._unanswered_bytes += size
        if self._unanswered_bytes > self._max_message_mb * 1_000_000:
            logger.warning("Hung up on a message over the limit of %d MB", self._max_message_mb)
            return received
        while len(received) < size:
            # Most peers hold back a message's tail until its head is acknowledged, which Linux
            # delays by 40 ms. It forgets this option again and again.
            if hasattr(socket, "TCP_QUICKACK"):
                self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            chunk = self._connection.recv(min(size - len(received), _READ_BYTES))
            if not chunk:
                break
            received += chunk
        return received

    def answered(self, _event: Event) -> None:
        self._unanswered_bytes = 0


def tune(event: Event, max_message_mb: int) -> None:
    """A handler for EVT_CONN_OPEN."""
    transport = event.assoc.dul.socket
    assert transport is not None
    assert transport.socket is not None
    transport.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # pynetdicom's own time-outs do not cover a peer that stalls in the middle of a PDU.
    transport.socket.settimeout(event.assoc.network_timeout)
    link = _Link(transport.socket, max_message_mb)
    transport.recv = link.receive  # type: ignore[method-assign, assignment]
    event.assoc.bind(evt.EVT_DATA_SENT, link.answered)


def hang_up(ae: AE) -> None:
    """Cut all of an entity's connections. An abort would wait for the peer, and miss new ones."""
    for thread in threading.enumerate():
        if isinstance(thread, DULServiceProvider) and thread.assoc.ae is ae:
            connection = thread.socket.socket if thread.socket else None
            if connection is not None:
                with suppress(OSError):
                    # A TLS socket's own method drops encryption while its thread still sends.
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)
