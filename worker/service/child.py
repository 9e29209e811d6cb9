"""The worker's hold on its child process, which keeps models warm and can be killed at any time.

Celery's own pools will not do: the threads and solo pools ignore time limits, and prefork's
children can use neither a CUDA context from their parent nor processes of their own.
"""

import multiprocessing
import threading
import time
from functools import partial

from petpacs.config.errors import PetpacsError
from petpacs.config.protocol import Failure, Heartbeat
from petpacs.worker.service.analysis import Analysis, Assignment, Outcome
from petpacs.worker.service.client import StoppingError
from petpacs.worker.service.processes import spawn

_POLL_SECONDS = 0.1
_LOAD_LIMIT_SECONDS = 1800


class Child:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._unsent: Assignment | None = None
        self._start(None)

    def wait_until_ready(self, stopping: threading.Event) -> None:
        """A worker that lacks its device or models must leave the jobs to those that have them."""
        if self._is_ready and not self._process.is_alive():
            self.replace()
        self._set_limit(_LOAD_LIMIT_SECONDS)
        while not self._is_ready:
            if stopping.is_set():
                raise StoppingError
            if isinstance(message := self.listen(), Failure):
                raise PetpacsError(f"The worker cannot start. {message.reason}")

    def assign(self, assignment: Assignment) -> None:
        self._set_limit(assignment.lease.time_limit_seconds)
        self._unsent = assignment

    def listen(self) -> Heartbeat | Outcome | None:
        """The child's next message, or None after a moment without one."""
        if time.monotonic() - self._limit_starts_at > self._limit_seconds:
            reason = f"The analysis passed its time limit of {self._limit_seconds:g} s."
            return Failure(reason=reason, retry=True)
        try:
            # Sent any sooner, a long assignment would fill the pipe and stall the heartbeats.
            if self._unsent and self._is_ready:
                self._pipe.send(self._unsent)
                self._unsent = None
            message = self._pipe.recv() if self._pipe.poll(_POLL_SECONDS) else None
        except (EOFError, ConnectionError):
            self.kill()
            reason = f"The analysis process died with exit code {self._process.exitcode}."
            return Failure(reason=reason, retry=True)
        self._is_ready |= message is not None
        return message

    def replace(self, device: str | None = None) -> None:
        """On the worker's own device, unless another is given."""
        self.kill()
        self._start(device)

    def kill(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _set_limit(self, seconds: float) -> None:
        self._limit_starts_at, self._limit_seconds = time.monotonic(), seconds

    def _start(self, device: str | None) -> None:
        self._is_ready = False
        self._unsent = None
        self._pipe, far_end = multiprocessing.Pipe()
        with far_end:
            self._process = spawn(partial(self._analysis.serve, far_end, device))
