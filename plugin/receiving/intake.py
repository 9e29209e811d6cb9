"""Deciding when a patient's images have all come, and turning them into jobs.

The end of an association proves nothing, so the rule is a quiet time. It counts per patient,
because a PET's CT can come under another study UID. All of its state is in the database.
"""

import logging
import time
from collections.abc import Sequence

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from petpacs.config.errors import RefusedError
from petpacs.config.job import Examination
from petpacs.config.settings import Settings
from petpacs.plugin.clinical.triage import Triage, routed
from petpacs.plugin.fetching.fetches import PATIENTS_BEING_FETCHED
from petpacs.plugin.jobs.planning import plan
from petpacs.plugin.routing.router import Router
from petpacs.plugin.selection import select as selection
from petpacs.plugin.selection.header import ImageHeader
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.tables import ImageRow, StudyRow

logger = logging.getLogger(__name__)


class Intake:
    def __init__(
        self, database: Database, triage: Triage, router: Router, settings: Settings
    ) -> None:
        self._database = database
        self._triage = triage
        self._router = router
        self._settings = settings
        # Time in which nobody could send does not count as quiet.
        self._started_at = time.time()

    def step(self) -> float:
        """Settle each patient who has been quiet for long enough."""
        quiet_seconds = self._settings.intake.quiet_seconds
        # An image that comes from now on cannot be due any sooner than this.
        due_times = [time.time() + quiet_seconds]
        with self._database.read() as session:
            waiting = session.execute(
                select(StudyRow.patient_key, func.max(StudyRow.last_received_at).label("last"))
                .where(StudyRow.receiving, StudyRow.patient_key.not_in(PATIENTS_BEING_FETCHED))
                .group_by(StudyRow.patient_key)
                .order_by("last")
            ).all()
        for patient_key, last_received_at in waiting:
            quiet_since = max(last_received_at, self._started_at)
            if time.time() < quiet_since + quiet_seconds:
                due_times.append(quiet_since + quiet_seconds)
                continue
            limit = quiet_since + quiet_seconds * self._settings.intake.incomplete_factor
            try:
                if not self._settle(
                    patient_key, last_received_at, even_with_gaps=time.time() >= limit
                ):
                    due_times.append(limit)
            except Exception:  # The patient stays in line, but must not hold up those behind.
                logger.exception("A patient's images could not be turned into jobs")
        return min(due_times) - time.time()

    def _settle(self, patient_key: str, last_received_at: float, *, even_with_gaps: bool) -> bool:
        of_patient = StudyRow.patient_key == patient_key
        with self._database.read() as session:
            headers = _current_headers(session, patient_key)
            sent = set(session.scalars(select(StudyRow.uid).where(of_patient, StudyRow.receiving)))
        new_headers = [header for header in headers if header.study_uid in sent]
        try:
            if not even_with_gaps and selection.may_be_incomplete(new_headers):
                return False
            entries = selection.select(headers, self._settings.selection)
        except Exception:  # Headers that no rule foresaw must not hold up other patients.
            logger.exception("Series selection crashed")
            entries = _unsortable(new_headers)
        cases = self._triage.cases(entries, sent)
        routes = [self._router.route(routed(one, cases.get(one.study_uid))) for one in entries]
        entries = [entry for entry, _ in routes]

        with self._database.write() as session:
            latest = select(func.max(StudyRow.last_received_at)).where(
                of_patient, StudyRow.receiving
            )
            if session.scalar(latest) != last_received_at:
                return False
            created = plan(session, entries, self._settings, just_sent=sent, cases=cases)
            self._router.address(session, routes, created)
            session.execute(update(StudyRow).where(StudyRow.uid.in_(sent)).values(receiving=False))
        if not created:
            logger.info("No new job from %d objects: no PET, or nothing new", len(new_headers))
        return True


def _current_headers(session: Session, patient_key: str) -> list[ImageHeader]:
    """Where an instance came again with other content, such as a corrected weight, the latest."""
    headers = session.scalars(
        select(ImageRow.header)
        .join(StudyRow)
        .where(StudyRow.patient_key == patient_key)
        .order_by(ImageRow.received_at)
    )
    latest = {(one.study_uid, one.series_uid, one.sop_instance_uid): one for one in headers}
    # Sorted, so that the selection cannot depend on the order of arrival.
    return [latest[instance] for instance in sorted(latest)]


def _unsortable(headers: Sequence[ImageHeader]) -> list[Examination | selection.RefusedStudy]:
    error = RefusedError(
        "petpacs could not sort the study's images into series.",
        "Report this, with the gateway's log, to whoever maintains petpacs.",
    )
    pet = [header for header in headers if header.modality == "PT"]
    return [
        selection.RefusedStudy(
            study_uid=study_uid,
            error=error,
            image_keys=tuple(header.key for header in pet if header.study_uid == study_uid),
            # Nothing has checked whose images these are, so nothing may go to the PACS.
            identity_conflict=True,
        )
        for study_uid in {header.study_uid for header in pet}
    ]
