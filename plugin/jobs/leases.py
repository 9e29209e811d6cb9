"""Who may work on which job, and what becomes of each attempt.

A broker cannot tell a slow worker from a dead one. A lease can: it lapses without heartbeats.
"""

import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from petpacs.config.connections import Destination
from petpacs.config.job import Job
from petpacs.config.protocol import Failure, Lease
from petpacs.config.settings import JobSettings
from petpacs.dicom_sr.findings import Findings, Refusal
from petpacs.plugin.delivery import outbox
from petpacs.plugin.jobs.states import QUEUE_ORDER, move
from petpacs.plugin.store import audit
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.tables import JobRow, JobState, ResultRow

_IS_RUNNING = JobRow.state == JobState.RUNNING
_REMEDY = "Ask the administrator of petpacs to check its log, then send the study again."


class NoLeaseError(Exception):
    """The job is finished, replaced, or someone else's."""


class Leases:
    def __init__(
        self,
        database: Database,
        settings: JobSettings,
        destinations: Mapping[str, Destination],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._database = database
        self._settings = settings
        self._destinations = destinations
        self._clock = clock
        self._watched_until = -math.inf

    def claim(self, job_id: str, worker: str) -> Lease:
        """The job, or one that has come since its id was published and is more urgent."""
        with self._database.write() as session:
            job = session.get(JobRow, job_id)
            if job and job.state is JobState.QUEUED:
                ahead = QUEUE_ORDER.where(JobRow.rank < job.rank).limit(1)
                job = session.get_one(JobRow, session.scalar(ahead) or job_id)
                move(
                    session,
                    job.id,
                    JobState.RUNNING,
                    actor=worker,
                    detail=f"on worker {worker}",
                    worker=worker,
                    attempt=job.attempt + 1,
                    lease_ends_at=self._new_end(),
                )
            # A worker that claims its own job before any heartbeat has missed the first answer.
            elif not job or (job.state, job.worker, job.stage) != (JobState.RUNNING, worker, None):
                raise NoLeaseError
            return Lease(
                job=_description(job),
                attempt=job.attempt,
                lease_seconds=self._settings.lease_seconds,
                time_limit_seconds=self._settings.time_limit_seconds,
            )

    def job(self, job_id: str, attempt: int) -> Job:
        with self._database.read() as session:
            return _description(_leased(session, job_id, attempt))

    def renew(self, job_id: str, attempt: int, stage: str, note: str | None = None) -> None:
        with self._holding(job_id, attempt) as (session, job):
            job.stage = stage
            job.lease_ends_at = self._new_end()
            if note:
                audit.record(
                    session, job_id, "slowed", note, actor=_holder(job), level=logging.WARNING
                )

    def complete(
        self, job_id: str, attempt: int, findings: Findings, results: Sequence[ResultRow]
    ) -> None:
        with self._holding(job_id, attempt) as (session, job):
            models = ", ".join(
                f"{model.name} {model.version} ({model.fingerprint})" for model in findings.models
            )
            move(
                session,
                job_id,
                JobState.DELIVERING,
                actor=_holder(job),
                detail=f"results of {models}",
                findings=findings,
            )
            outbox.post(session, job_id, results, self._destinations)

    def refuse(self, job_id: str, attempt: int, refusal: Refusal) -> None:
        with self._holding(job_id, attempt) as (session, job):
            move(
                session,
                job_id,
                JobState.REFUSED,
                actor=_holder(job),
                detail=f"by the analysis; see /api/jobs/{job_id}",
                refusal=refusal,
                notice_due=True,
            )

    def fail(self, job_id: str, attempt: int, failure: Failure) -> None:
        with self._holding(job_id, attempt) as (session, job):
            self._fail(session, job, failure)

    def release(self, job_id: str, attempt: int) -> None:
        """Give the job back, without counting the attempt against it."""
        with self._holding(job_id, attempt) as (session, job):
            move(session, job_id, JobState.QUEUED, actor=_holder(job), detail="its worker stopped")

    def watch(self) -> float:
        """Take back the jobs of silent workers. Gives the seconds until the next look.

        No heartbeat got through while the gateway was down, frozen or unable to write.
        """
        was_away = self._clock() > self._watched_until
        self._watched_until = -math.inf
        if was_away:
            self.renew_all()
        else:
            self.end_lapsed()
        self._watched_until = self._clock() + self._settings.lease_seconds / 2
        return self._settings.lease_seconds / 10

    def renew_all(self) -> None:
        with self._database.write() as session:
            session.execute(update(JobRow).where(_IS_RUNNING).values(lease_ends_at=self._new_end()))

    def end_all_of(self, worker: str) -> None:
        """For a worker that starts: whoever had its name before is dead."""
        self._take_back(JobRow.worker == worker)

    def end_lapsed(self) -> None:
        self._take_back(JobRow.lease_ends_at < self._clock())

    def _take_back(self, condition: ColumnElement[bool]) -> None:
        with self._database.write() as session:
            for job in session.scalars(select(JobRow).where(_IS_RUNNING, condition)).all():
                reason = f"Worker {job.worker} stopped answering."
                self._fail(session, job, Failure(reason=reason, retry=True))

    def _fail(self, session: Session, job: JobRow, failure: Failure) -> None:
        job.failed_attempts += 1
        limit = self._settings.max_attempts
        detail = failure.reason
        if failure.retry:
            detail += f" That was attempt {job.failed_attempts} of {limit}."
        if failure.retry and job.failed_attempts < limit:
            move(session, job.id, JobState.QUEUED, detail=detail)
        else:
            refusal = Refusal(reason=detail, remedy=_REMEDY)
            move(session, job.id, JobState.FAILED, detail=detail, refusal=refusal, notice_due=True)

    @contextmanager
    def _holding(self, job_id: str, attempt: int) -> Iterator[tuple[Session, JobRow]]:
        with self._database.write() as session:
            yield session, _leased(session, job_id, attempt)

    def _new_end(self) -> float:
        return self._clock() + self._settings.lease_seconds


def _leased(session: Session, job_id: str, attempt: int) -> JobRow:
    job = session.get(JobRow, job_id)
    if job is None or job.state is not JobState.RUNNING or job.attempt != attempt:
        raise NoLeaseError
    return job


def _description(job: JobRow) -> Job:
    assert job.description is not None, "a job without one is refused from the start"
    return job.description


def _holder(job: JobRow) -> str:
    assert job.worker is not None
    return job.worker
