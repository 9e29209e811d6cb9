"""The audit trail: who did what, to a job or otherwise. Each event is also a line of the log."""

import logging
import time

from sqlalchemy.orm import Session

from petpacs.plugin.store.tables import EventRow

GATEWAY = "gateway"
_LONGEST_DETAIL = 2000

logger = logging.getLogger(__name__)


def record(
    session: Session,
    job_id: str | None,
    action: str,
    detail: str = "",
    *,
    actor: str = GATEWAY,
    level: int = logging.INFO,
) -> None:
    """Add an event to the session's transaction. `detail` must hold no patient data."""
    event = EventRow(
        at=time.time(), job_id=job_id, actor=actor, action=action, detail=_one_line(detail)
    )
    session.add(event)
    session.info.setdefault(__name__, []).append((level, event))


def log_committed(session: Session) -> bool:
    """Log the session's events, now that they have happened. Tells whether there were any."""
    events = session.info.pop(__name__, [])
    for level, event in events:
        detail = f": {event.detail}" if event.detail else ""
        subject = f"Job {event.job_id}" if event.job_id else f"[{event.actor}]"
        logger.log(level, "%s %s%s", subject, event.action, detail)
    return bool(events)


def _one_line(text: str) -> str:
    """A peer's words must not pass for further lines of the log, nor steer a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text[:_LONGEST_DETAIL])
