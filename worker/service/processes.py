"""Child processes that never outlive their parent, and stopping on a signal."""

import multiprocessing
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess

# A fork would copy the parent's threads' locks, and cannot use CUDA.
_CONTEXT = multiprocessing.get_context("spawn")
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def spawn(target: Callable[[], None]) -> BaseProcess:
    """Ctrl-C reaches the whole process group, but this child leaves it to its parent."""
    process = _CONTEXT.Process(target=target)
    # Starting the tracker unblocks SIGINT, so that must be over first.
    resource_tracker.ensure_running()
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)
    return process


def when_orphaned(action: Callable[[], None]) -> None:
    """Have a thread call `action` when this process's parent ends, even by `kill -9`."""
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        action()

    threading.Thread(target=watch, name="parent watch", daemon=True).start()


def wait_for_stop(stopping: threading.Event) -> None:
    # If another thread catches the signal, its handler runs only once this one wakes.
    while not stopping.wait(0.2):
        pass


@contextmanager
def stop_signal() -> Iterator[threading.Event]:
    """An event that Ctrl-C and SIGTERM set, instead of interrupting whatever is under way."""
    stopping = threading.Event()

    def on_signal(*_: object) -> None:
        # From a thread, because the interrupted code may hold the event's lock.
        threading.Thread(target=stopping.set).start()

    previous = {number: signal.signal(number, on_signal) for number in _STOP_SIGNALS}
    try:
        yield stopping
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
