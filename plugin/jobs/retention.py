"""Deleting the images and result files that have served their purpose. Findings stay.

A patient's files go together or not at all. Series are selected across a patient's studies, so
a PET that outlived its CT would be analysed again without it.
"""

import math
import time
from collections.abc import Collection, Sequence
from contextlib import suppress

from sqlalchemy import Select, delete, func, select, update
from sqlalchemy.orm import Session

from petpacs.config.locks import locked
from petpacs.config.settings import RetentionSettings
from petpacs.plugin.jobs.dismissal import dismiss
from petpacs.plugin.store import audit
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.objects import ObjectStore
from petpacs.plugin.store.references import KEPT_RESULTS, PREFIXES, keys_in_use, unused
from petpacs.plugin.store.tables import (
    DeliveryRow,
    DeliveryState,
    ImageRow,
    JobRow,
    JobState,
    ResultRow,
    StudyRow,
)

RETENTION = "retention"
LOOK_SECONDS = 300
_ROUND_SECONDS = 3600
_DAY_SECONDS = 86_400
_FILES_PER_LOCK = 200
_ENDED = (JobState.DONE, JobState.REFUSED, JobState.FAILED)


class Retention:
    def __init__(
        self, database: Database, objects: ObjectStore, settings: RetentionSettings
    ) -> None:
        self._database = database
        self._objects = objects
        self._keep_days = math.inf if settings.keep_days == "forever" else settings.keep_days
        patience_days = settings.dismiss_after_days
        self._patience_days = math.inf if patience_days is None else patience_days
        self._next_round_at = -math.inf

    def step(self) -> float:
        # A backup holds the lock until it has copied all that its database refers to.
        with suppress(BlockingIOError), locked(self._objects.folder):
            if time.time() >= self._next_round_at:
                with self._database.read() as session:
                    quiet = _quiet_for(min(self._keep_days, self._patience_days))
                    patient_keys = session.scalars(quiet).all()
                for patient_key in patient_keys:
                    self._review(patient_key)
                self._next_round_at = time.time() + _ROUND_SECONDS
            self._discard_strays()
        return LOOK_SECONDS

    def _review(self, patient_key: str) -> None:
        """Most verdicts are to wait, and those must not hold up images that need the writer."""
        with self._database.read() as session:
            if not any(self._verdict(session, patient_key)):
                return
        with self._database.write() as session:
            to_dismiss, to_delete = self._verdict(session, patient_key)
            for job_id in to_dismiss:
                dismiss(session, job_id, RETENTION, f"after {self._patience_days:g} days")
            keys = _forget_files(session, to_delete) if to_delete else []
        self._discard(keys)

    def _verdict(self, session: Session, patient_key: str) -> tuple[list[str], list[str]]:
        """The ids of the jobs to dismiss, and the UIDs of the studies whose files may go."""
        of_patient = StudyRow.patient_key == patient_key
        uids = list(session.scalars(select(StudyRow.uid).where(of_patient)))
        jobs = session.scalars(select(JobRow).where(JobRow.study_uid.in_(uids))).all()
        waiting = [job for job in jobs if not _is_settled(session, job)]
        to_dismiss = [
            job.id
            for job in waiting
            if job.changed_at <= _days_ago(self._patience_days) and _has_ended(session, job)
        ]
        # A patient without PET has no job that anyone could dismiss.
        days = self._keep_days if jobs else self._keep_days + self._patience_days
        may_go = (
            not waiting
            and all(job.changed_at <= _days_ago(days) for job in jobs)
            and session.scalar(_quiet_for(days).where(of_patient)) is not None
        )
        return to_dismiss, uids if may_go else []

    def _discard_strays(self) -> None:
        """A kill between a file and its row leaves a stray. Each folder has its turn once a day."""
        prefix = PREFIXES[int(time.time() / LOOK_SECONDS) % len(PREFIXES)]
        with self._database.read() as session:
            in_use = keys_in_use(session, prefix)
        self._discard(list(self._objects.keys(prefix) - in_use))

    def _discard(self, keys: Sequence[str]) -> None:
        for start in range(0, len(keys), _FILES_PER_LOCK):
            # As the writer, so that no image can come again between the check and the deletion.
            with self._database.write() as session:
                for key in unused(session, keys[start : start + _FILES_PER_LOCK]):
                    self._objects.discard(key)


def _days_ago(days: float) -> float:
    return time.time() - days * _DAY_SECONDS


def _quiet_for(days: float) -> Select[str]:
    """The patients who have files, and for whom nothing has come in that time."""
    return (
        select(StudyRow.patient_key)
        .where(StudyRow.expired_at.is_(None))
        .group_by(StudyRow.patient_key)
        .having(
            func.max(StudyRow.last_received_at) <= _days_ago(days), ~func.max(StudyRow.receiving)
        )
    )


def _delivery_states(session: Session, job: JobRow) -> set[DeliveryState]:
    states = select(DeliveryRow.state).join(ResultRow).where(ResultRow.job_id == job.id)
    return set(session.scalars(states))


def _is_settled(session: Session, job: JobRow) -> bool:
    """A job that is done but was sent nowhere holds the only copy of its results."""
    return (
        job.dismissed
        or job.state is JobState.SUPERSEDED
        or (
            job.state is JobState.DONE
            and _delivery_states(session, job) == {DeliveryState.CONFIRMED}
        )
    )


def _has_ended(session: Session, job: JobRow) -> bool:
    """However long an outage lasts, only a person gives up what still waits for it."""
    return (
        job.state in _ENDED
        and not job.notice_due
        and DeliveryState.PENDING not in _delivery_states(session, job)
    )


def _forget_files(session: Session, study_uids: Collection[str]) -> list[str]:
    """Gives their keys."""
    of_studies = JobRow.study_uid.in_(study_uids)
    keys = list(session.scalars(KEPT_RESULTS.where(of_studies)))
    for job in session.scalars(select(JobRow).where(of_studies, ~JobRow.expired)).all():
        job.expired, job.identity_image_key = True, None
        audit.record(session, job.id, "expired", "its files are deleted", actor=RETENTION)
    images = session.execute(
        delete(ImageRow)
        .where(ImageRow.study_uid.in_(study_uids))
        .returning(ImageRow.key, ImageRow.size_bytes)
    ).all()
    session.execute(
        update(StudyRow).where(StudyRow.uid.in_(study_uids)).values(expired_at=time.time())
    )
    detail = f"{len(images)} images of {sum(size for _, size in images) / 1e6:.1f} MB"
    audit.record(session, None, "deleted", detail, actor=RETENTION)
    return keys + [key for key, _ in images]
