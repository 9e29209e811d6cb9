"""Waiting on conditions and ports."""

import socket
import time

PATIENCE_SECONDS = 120


def wait_for(condition):
    """The condition's first true value. The limit only ends a test that would hang."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        started = time.monotonic()
        if value := condition():
            return value
        assert time.monotonic() < deadline, "the condition never held"
        # A costly condition must not take the CPU from what it waits for.
        time.sleep(min(max(0.05, 3 * (time.monotonic() - started)), 2))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
