"""Which earlier result a job replaces in the PACS."""

from datetime import UTC, datetime

from sqlalchemy.orm import Session

from petpacs.config.output import EarlierResult
from petpacs.plugin.store.tables import JobRow, JobState

NOTICE_MADE = "notice made"


def earlier_results(session: Session, superseded_id: str | None) -> tuple[EarlierResult, ...]:
    """Newest first. Any job in the chain that stored something may have left it in a PACS."""
    results = []
    while superseded_id:
        job = session.get_one(JobRow, superseded_id)
        results += [
            EarlierResult(
                job_id=job.id,
                made_at=datetime.fromtimestamp(event.at, UTC),
                refused=event.action == NOTICE_MADE,
            )
            for event in job.events
            if event.action in (JobState.DELIVERING, NOTICE_MADE)
        ]
        superseded_id = job.supersedes
    return tuple(results)
