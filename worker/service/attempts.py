"""One attempt at a job: claim it, keep its lease alive while the child works, and report."""

import logging
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from petpacs.config.errors import PetpacsError
from petpacs.config.protocol import Failure, Heartbeat, Lease, WorkerIdentity
from petpacs.dicom_sr.findings import Refusal
from petpacs.worker.service.analysis import Assignment, Outcome, OutOfGpuMemory
from petpacs.worker.service.child import Child
from petpacs.worker.service.client import GatewayClient, NoLeaseError, StoppingError

_HEARTBEATS_PER_LEASE = 5
_LOOK_SECONDS = 1

logger = logging.getLogger(__name__)


class Attempts:
    def __init__(
        self,
        identity: WorkerIdentity,
        gateway: GatewayClient,
        child: Child,
        scratch: Path,
        min_free_mb: int,
        stopping: threading.Event,
    ) -> None:
        self._identity = identity
        self._gateway = gateway
        self._child = child
        self._scratch = scratch
        self._min_free_mb = min_free_mb
        self._stopping = stopping
        self._busy = threading.Lock()
        self.unfit: PetpacsError | None = None
        """Why this worker can take no more jobs."""

    def make(self, job_id: str) -> None:
        """The Celery task. A worker that would only fail must not use up a job's attempts."""
        with self._busy:
            try:
                if not (self.unfit or self._stopping.is_set()):
                    self._wait_for_room()
                    self._child.wait_until_ready(self._stopping)
                    self._work(self._gateway.claim(job_id, self._identity))
            except (NoLeaseError, StoppingError):
                pass
            except PetpacsError as error:
                self.unfit = error
            except Exception:  # Celery would log the message. The lease will lapse by itself.
                logger.exception("Job %s: the worker could not finish its attempt", job_id)

    def wait_until_idle(self, timeout_seconds: float) -> None:
        if self._busy.acquire(timeout=timeout_seconds):
            self._busy.release()

    def _wait_for_room(self) -> None:
        if not self._has_room():
            logger.error("Under %d MB are free in %s; jobs wait", self._min_free_mb, self._scratch)
        while not self._has_room():
            if self._stopping.wait(_LOOK_SECONDS):
                raise StoppingError

    def _has_room(self) -> bool:
        # A cleaner of temporary files removes the folder of a worker that has long been idle.
        self._scratch.mkdir(mode=0o700, exist_ok=True)
        return shutil.disk_usage(self._scratch).free >= self._min_free_mb * 1_000_000

    def _work(self, lease: Lease) -> None:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            assignment = Assignment(lease, Path(folder, "images"), Path(folder, "results"))
            try:
                self._report(assignment, self._analyse(assignment))
            except StoppingError:
                self._gateway.release(lease)
            except NoLeaseError:
                logger.info("Job %s was taken back, so its attempt here ends", lease.job.id)
            except httpx.HTTPStatusError as error:
                reason = f"The gateway answered the worker with {error.response.status_code}."
                self._gateway.fail(lease, Failure(reason=reason, retry=True))

    def _analyse(self, assignment: Assignment) -> Outcome:
        child_is_sound = False
        try:
            outcome = self._supervise(assignment)
            if isinstance(outcome, OutOfGpuMemory):
                # Fewer folds or smaller tiles would give another answer; the CPU gives the same.
                note = "its GPU ran out of memory, so it starts again on the CPU"
                self._gateway.heartbeat(assignment.lease, "Changing to the CPU", note)
                self._child.replace(device="cpu")
                outcome = self._supervise(assignment)
            else:
                # A crash can leave a device unusable, and only a new process is sure of it.
                child_is_sound = not (isinstance(outcome, Failure) and outcome.retry)
            return outcome
        finally:
            if self._stopping.is_set():
                self._child.kill()
            elif not child_is_sound:
                self._child.replace()

    def _supervise(self, assignment: Assignment) -> Outcome:
        lease = assignment.lease
        stage = "Starting"
        next_beat = 0.0
        self._child.assign(assignment)
        while True:
            message = self._child.listen()
            if self._stopping.is_set():
                raise StoppingError
            if isinstance(message, Outcome):
                return message
            if isinstance(message, Heartbeat):
                stage = message.stage
            if message is not None or time.monotonic() >= next_beat:
                self._gateway.heartbeat(lease, stage)
                next_beat = time.monotonic() + lease.lease_seconds / _HEARTBEATS_PER_LEASE

    def _report(self, assignment: Assignment, outcome: Outcome) -> None:
        if isinstance(outcome, Refusal):
            self._gateway.refuse(assignment.lease, outcome)
        elif isinstance(outcome, Failure):
            self._gateway.fail(assignment.lease, outcome)
        else:
            with self._beating(assignment.lease, "Uploading the results"):
                self._gateway.upload(assignment.lease, assignment.results_dir)

    @contextmanager
    def _beating(self, lease: Lease, stage: str) -> Iterator[None]:
        """Over a slow link, an upload can outlast a lease."""
        over = threading.Event()

        def beat() -> None:
            # The upload meets the same errors, and deals with them.
            with suppress(NoLeaseError, PetpacsError, httpx.HTTPStatusError):
                while not over.wait(lease.lease_seconds / _HEARTBEATS_PER_LEASE):
                    self._gateway.heartbeat(lease, stage)

        threading.Thread(target=beat, name="heartbeat", daemon=True).start()
        try:
            yield
        finally:
            over.set()
