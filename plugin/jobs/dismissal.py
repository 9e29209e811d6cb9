"""Giving a job up: the one way, besides delivery, in which its files may come to be deleted."""

import time

from sqlalchemy.orm import Session

from petpacs.plugin.delivery.outbox import withdraw
from petpacs.plugin.jobs.states import move
from petpacs.plugin.store import audit
from petpacs.plugin.store.tables import JobRow, JobState


def dismiss(session: Session, job_id: str, actor: str, detail: str = "") -> None:
    """Cancels a job that is under way. Does nothing to one that is dismissed or unknown."""
    job = session.get(JobRow, job_id)
    if job is None or job.dismissed:
        return
    move(session, job_id, JobState.CANCELLED, actor=actor)
    withdraw(session, job_id)
    job.dismissed, job.notice_due, job.changed_at = True, False, time.time()
    audit.record(session, job_id, "dismissed", detail, actor=actor)
