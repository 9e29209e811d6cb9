"""What an admin can read about jobs. Unlike the log, this holds patient data."""

from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Select, select
from sqlalchemy.orm import selectinload, undefer

from petpacs.config.record import Record
from petpacs.dicom_sr.findings import Findings, Refusal
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.objects import ObjectStore
from petpacs.plugin.store.references import KEPT_RESULTS
from petpacs.plugin.store.tables import DeliveryState, EventRow, JobRow, JobState, ResultRow

_IN_PROGRESS = {JobState.QUEUED, JobState.RUNNING}


class DeliveryReport(Record):
    file: str
    destination: str
    state: DeliveryState
    problem: str | None


class EventReport(Record):
    at: datetime
    actor: str
    action: str
    detail: str


class AuditReport(EventReport):
    number: int
    job_id: str | None


class JobReport(Record):
    id: str
    study_uid: str
    state: JobState
    finished: bool
    """Nothing is left to compute or to deliver."""
    dismissed: bool
    expired: bool
    """Retention has deleted its images and files."""
    stage: str | None
    attempts: int
    supersedes: str | None
    findings: Findings | None
    refusal: Refusal | None
    files: tuple[str, ...]
    deliveries: tuple[DeliveryReport, ...]
    events: tuple[EventReport, ...]


class Reports:
    def __init__(self, database: Database, objects: ObjectStore) -> None:
        self._database = database
        self._objects = objects

    def latest(
        self, limit: int = 100, offset: int = 0, state: JobState | None = None
    ) -> list[JobReport]:
        """Newest first."""
        jobs = select(JobRow) if state is None else select(JobRow).where(JobRow.state == state)
        return self._load(jobs.order_by(JobRow.created_at.desc()).limit(limit).offset(offset))

    def one(self, job_id: str) -> JobReport | None:
        return next(iter(self._load(select(JobRow).where(JobRow.id == job_id))), None)

    def file(self, job_id: str, name: str) -> Path | None:
        """Where one of a report's `files` is stored. It must not be changed."""
        with self._database.read() as session:
            key = session.scalar(KEPT_RESULTS.where(JobRow.id == job_id, ResultRow.name == name))
        return None if key is None else self._objects.path(key)

    def audit(self, after: int = 0, limit: int = 1000) -> list[AuditReport]:
        """The events whose numbers follow `after`, oldest first."""
        events = select(EventRow).where(EventRow.id > after).order_by(EventRow.id).limit(limit)
        with self._database.read() as session:
            return [
                AuditReport(number=event.id, job_id=event.job_id, **dict(_event(event)))
                for event in session.scalars(events)
            ]

    def _load(self, jobs: Select[JobRow]) -> list[JobReport]:
        complete = jobs.options(
            undefer(JobRow.findings),
            selectinload(JobRow.events),
            selectinload(JobRow.results).selectinload(ResultRow.deliveries),
        )
        with self._database.read() as session:
            return [_report(job) for job in session.scalars(complete)]


def _report(job: JobRow) -> JobReport:
    deliveries = tuple(
        DeliveryReport(
            file=result.name, destination=one.destination, state=one.state, problem=one.problem
        )
        for result in job.results
        for one in result.deliveries
    )
    undelivered = any(delivery.state is DeliveryState.PENDING for delivery in deliveries)
    return JobReport(
        id=job.id,
        study_uid=job.study_uid,
        state=job.state,
        finished=not (job.state in _IN_PROGRESS or job.notice_due or undelivered),
        dismissed=job.dismissed,
        expired=job.expired,
        stage=job.stage,
        attempts=job.attempt,
        supersedes=job.supersedes,
        findings=job.findings,
        refusal=job.refusal,
        files=() if job.expired else tuple(result.name for result in job.results),
        deliveries=deliveries,
        events=tuple(map(_event, job.events)),
    )


def _event(event: EventRow) -> EventReport:
    at = datetime.fromtimestamp(event.at, UTC)
    return EventReport(at=at, actor=event.actor, action=event.action, detail=event.detail)
