"""Emptying one destination's part of the outbox."""

import logging
import time

from sqlalchemy import Exists, func, select, update
from sqlalchemy.orm import Session

from petpacs.config.connections import DeliverySettings
from petpacs.plugin.archives.archive import Archive, OutOfReachError, Parcel, TurnedDownError
from petpacs.plugin.delivery.outbox import IS_PENDING, any_pending, finish_if_delivered
from petpacs.plugin.store import audit
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.objects import ObjectStore
from petpacs.plugin.store.tables import DeliveryRow, DeliveryState, ResultRow

_OBJECTS_PER_STEP = 50

logger = logging.getLogger(__name__)


class Courier:
    """An object that the archive turns down backs off alone, so it holds up no other.

    In an outage the whole destination backs off, so a backlog costs one call for each try.
    """

    def __init__(
        self,
        database: Database,
        objects: ObjectStore,
        settings: DeliverySettings,
        destination: str,
        archive: Archive,
    ) -> None:
        self._database = database
        self._objects = objects
        self._settings = settings
        self._destination = destination
        self._archive = archive
        self._is_waiting = IS_PENDING & (DeliveryRow.destination == destination)
        self._outage_began_at: float | None = None
        self._paused_until = 0.0

    def step(self) -> float:
        """Send what is due. Gives the seconds until more is."""
        if time.time() >= self._paused_until:
            try:
                self._send_due()
            finally:
                self._archive.rest()
        with self._database.read() as session:
            next_due = session.scalar(select(func.min(DeliveryRow.due_at)).where(self._is_waiting))
        if next_due is None:
            return self._settings.longest_retry_seconds
        return max(next_due, self._paused_until) - time.time()

    def _send_due(self) -> None:
        with self._database.read() as session:
            due = session.execute(
                select(DeliveryRow.id, ResultRow)
                .join(ResultRow.deliveries)
                .where(self._is_waiting, DeliveryRow.due_at <= time.time())
                .order_by(DeliveryRow.due_at)
                .limit(_OBJECTS_PER_STEP)
            ).all()
        for delivery_id, result in due:
            if not self._still_waits(delivery_id):
                continue
            try:
                self._archive.store(
                    Parcel(self._objects.path(result.key), str(result.sop_class_uid))
                )
            except OutOfReachError as error:
                self._pause(delivery_id, str(error))
                return
            except TurnedDownError as error:
                self._postpone(delivery_id, result.job_id, str(error))
            except Exception as error:  # An object that trips a library must block no other.
                logger.exception("Job %s: sending an object crashed", result.job_id)
                self._postpone(delivery_id, result.job_id, f"of a {type(error).__name__}")
            else:
                self._confirm(delivery_id, result.job_id)
            self._outage_began_at = None

    def _still_waits(self, delivery_id: int) -> bool:
        """Its job may have been superseded while the objects before it were sent."""
        with self._database.read() as session:
            return bool(session.scalar(select(IS_PENDING).where(DeliveryRow.id == delivery_id)))

    def _confirm(self, delivery_id: int, job_id: str) -> None:
        with self._database.write() as session:
            delivery = session.get_one(DeliveryRow, delivery_id)
            delivery.state = DeliveryState.CONFIRMED
            delivery.problem = None
            if not session.scalar(select(self._any_waiting(job_id))):
                audit.record(session, job_id, "delivered", f"to {self._destination}")
                finish_if_delivered(session, job_id)

    def _postpone(self, delivery_id: int, job_id: str, problem: str) -> None:
        with self._database.write() as session:
            self._report(session, job_id, problem)
            delivery = session.get_one(DeliveryRow, delivery_id)
            pause_seconds = self._settings.pause_after_refusal(delivery.failed_attempts)
            delivery.due_at = time.time() + pause_seconds
            delivery.failed_attempts += 1
            delivery.problem = problem

    def _pause(self, delivery_id: int, problem: str) -> None:
        now = time.time()
        self._outage_began_at = self._outage_began_at or now
        self._paused_until = now + self._settings.pause_in_outage(now - self._outage_began_at)
        is_news = self._is_waiting & DeliveryRow.problem.is_distinct_from(problem)
        with self._database.write() as session:
            jobs = select(ResultRow.job_id).join(ResultRow.deliveries).where(is_news).distinct()
            for job_id in session.scalars(jobs).all():
                self._report(session, job_id, problem)
            session.execute(update(DeliveryRow).where(is_news).values(problem=problem))
            # To the back of the line, in case it is this object that brings the archive down.
            session.get_one(DeliveryRow, delivery_id).due_at = now

    def _report(self, session: Session, job_id: str, problem: str) -> None:
        """An outage of days leaves one line for each job, not for each object and try."""
        known = self._any_waiting(job_id).where(DeliveryRow.problem == problem)
        if not session.scalar(select(known)):
            detail = f"to {self._destination}, because {problem}; still trying"
            audit.record(session, job_id, "not delivered", detail, level=logging.WARNING)

    def _any_waiting(self, job_id: str) -> Exists:
        return any_pending(job_id).where(DeliveryRow.destination == self._destination)
