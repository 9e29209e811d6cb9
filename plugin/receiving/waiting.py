"""Letting the two threads of an accepted association sleep until they have work.

pynetdicom's each look a thousand times a second. That delays every image, and twenty senders
keep a core busy with looking. Here each look first waits for what it would find. No wait lasts
longer than `_LOOK_SECONDS`, so whatever is not foreseen here is late, but never missed.
"""

import select
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Queue
from typing import Any

from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.events import Event

_LOOK_SECONDS = 0.2
# PS3.8 9.2: awaiting the peer's request, and established.
_PEER_SPEAKS_NEXT = ("Sta2", "Sta6")


class _Announcing(Queue[Any]):
    def __init__(self, news: threading.Event) -> None:
        super().__init__()
        self._news = news

    def put(self, item: object, block: bool = True, timeout: float | None = None) -> None:
        super().put(item, block, timeout)
        self._news.set()


def wait_instead_of_polling(event: Event) -> None:
    """A handler for EVT_CONN_OPEN, which comes before the threads start."""
    dul, dimse = event.assoc.dul, event.assoc.dimse
    dul._is_transport_event = _reader(event.assoc)  # type: ignore[method-assign]

    requested, take = threading.Event(), dimse.get_msg
    dimse.msg_queue, dul.to_user_queue = _Announcing(requested), _Announcing(requested)

    def wait_and_take(block: bool = False) -> Any:
        requested.clear()
        if dimse.msg_queue.empty() and dul.to_user_queue.empty():
            requested.wait(_LOOK_SECONDS)
        return take(block)

    dimse.get_msg = wait_and_take  # type: ignore[method-assign]


def _reader(association: Association) -> Callable[[], bool]:
    """The socket's thread waits for our answer while a request is served, and else for the peer."""
    dul, answered = association.dul, threading.Event()
    assert dul.socket is not None
    connection, read = dul.socket.socket, dul._is_transport_event
    assert connection is not None
    answered.set()
    association.bind(evt.EVT_DIMSE_RECV, lambda _: answered.clear())
    dul.to_provider_queue = _Announcing(answered)

    def wait_and_read() -> bool:
        if dul.event_queue.empty() and dul.state_machine.current_state in _PEER_SPEAKS_NEXT:
            if not answered.is_set():
                answered.wait(_LOOK_SECONDS)
            elif dul.to_provider_queue.empty() and not _has_decrypted(connection):
                with suppress(OSError, ValueError):  # Closed, as `read` will find.
                    select.select([connection], [], [], _LOOK_SECONDS)
            if dul._process_recv_primitive():
                return False
        return read()

    return wait_and_read


def _has_decrypted(connection: object) -> bool:
    return isinstance(connection, ssl.SSLSocket) and connection.pending() > 0
