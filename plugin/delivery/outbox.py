"""The outbox: which stored result still has to reach which destination."""

import logging
import time
from collections.abc import Collection, Mapping, Sequence
from io import BytesIO

from pydicom import dcmread
from sqlalchemy import ColumnElement, Exists, exists, func, select, update
from sqlalchemy.orm import Session

from petpacs.config.connections import Destination
from petpacs.config.output import ObjectKind
from petpacs.plugin.jobs.states import move
from petpacs.plugin.store import audit
from petpacs.plugin.store.objects import ObjectStore, key_of
from petpacs.plugin.store.tables import DeliveryRow, DeliveryState, JobRow, JobState, ResultRow

IS_PENDING = DeliveryRow.state == DeliveryState.PENDING

logger = logging.getLogger(__name__)


def keep(objects: ObjectStore, name: str, content: bytes) -> ResultRow:
    """Store one file of a job's results. It belongs to the job once it is posted."""
    result = ResultRow(name=name, key=key_of(content))
    if name.endswith(".dcm"):
        result.sop_class_uid = dcmread(BytesIO(content), specific_tags=["SOPClassUID"]).SOPClassUID
    objects.put(result.key, content)
    return result


def post(
    session: Session,
    job_id: str,
    results: Sequence[ResultRow],
    destinations: Mapping[str, Destination],
) -> None:
    job = session.get_one(JobRow, job_id)
    job.results.extend(results)
    if results and not add_deliveries(job, destinations):
        audit.record(session, job_id, "kept here", "no destination takes its objects")
    finish_if_delivered(session, job_id)


def add_deliveries(job: JobRow, destinations: Mapping[str, Destination]) -> set[str]:
    """Address each object to those that take it and do not have it yet. Gives their names."""
    added = set()
    for result in (result for result in job.results if result.sop_class_uid):
        served = {delivery.destination for delivery in result.deliveries}
        for name, destination in destinations.items():
            is_routed = job.destinations is None or name in job.destinations
            if is_routed and name not in served and _takes(destination, result):
                result.deliveries.append(
                    DeliveryRow(destination=name, state=DeliveryState.PENDING, due_at=time.time())
                )
                added.add(name)
    return added


def any_pending(job_id: str) -> Exists:
    return exists().where(_of_job(job_id), IS_PENDING)


def finish_if_delivered(session: Session, job_id: str) -> None:
    move(session, job_id, JobState.DONE, ~any_pending(job_id))


def withdraw(session: Session, job_id: str) -> None:
    """Send no more of the job's results."""
    session.execute(
        update(DeliveryRow).where(IS_PENDING, _of_job(job_id)).values(state=DeliveryState.CANCELLED)
    )


def resume(session: Session, destinations: Collection[str]) -> None:
    """For a gateway that starts, perhaps with corrected addresses: try everything at once."""
    session.execute(update(DeliveryRow).where(IS_PENDING).values(due_at=time.time()))
    for name, count in session.execute(
        select(DeliveryRow.destination, func.count())
        .where(IS_PENDING, DeliveryRow.destination.not_in(destinations))
        .group_by(DeliveryRow.destination)
    ):
        logger.warning("%d objects wait for destination %r, which is not configured", count, name)


def _takes(destination: Destination, result: ResultRow) -> bool:
    try:
        return destination.takes(ObjectKind.of_file(result.name))
    except ValueError:
        # A newer worker's new kind goes only where nothing was left out.
        return all(map(destination.takes, ObjectKind))


def _of_job(job_id: str) -> ColumnElement[bool]:
    return DeliveryRow.result_id.in_(select(ResultRow.id).where(ResultRow.job_id == job_id))
