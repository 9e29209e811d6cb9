"""The moves between a job's states. Each is one conditional update and one audit event."""

import logging
import time

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from petpacs.plugin.store import audit
from petpacs.plugin.store.tables import JobRow, JobState

QUEUE_ORDER = (
    select(JobRow.id)
    .where(JobRow.state == JobState.QUEUED)
    .order_by(JobRow.rank, JobRow.created_at)
)

_UNFINISHED = {JobState.QUEUED, JobState.RUNNING, JobState.DELIVERING}
_REACHED_FROM = {
    JobState.QUEUED: {JobState.RUNNING},
    JobState.RUNNING: {JobState.QUEUED},
    JobState.DELIVERING: {JobState.RUNNING},
    JobState.DONE: {JobState.DELIVERING},
    JobState.REFUSED: {JobState.RUNNING},
    JobState.FAILED: {JobState.RUNNING},
    JobState.CANCELLED: _UNFINISHED,
    JobState.SUPERSEDED: set(JobState) - {JobState.SUPERSEDED},
}
_LOG_LEVELS = {
    JobState.QUEUED: logging.WARNING,
    JobState.REFUSED: logging.WARNING,
    JobState.FAILED: logging.ERROR,
}


def move(
    session: Session,
    job_id: str,
    state: JobState,
    *conditions: ColumnElement[bool],
    actor: str = audit.GATEWAY,
    detail: str = "",
    **values: object,
) -> bool:
    """Set the job's state and other `values`, if its present state and the `conditions` allow."""
    moved = session.scalar(
        update(JobRow)
        .where(JobRow.id == job_id, JobRow.state.in_(_REACHED_FROM[state]), *conditions)
        .values(state=state, changed_at=time.time())
        .values({"stage": None, "lease_ends_at": None, **values})
        .returning(JobRow.id)
    )
    if moved:
        level = _LOG_LEVELS.get(state, logging.INFO)
        audit.record(session, job_id, state, detail, actor=actor, level=level)
    return moved is not None
