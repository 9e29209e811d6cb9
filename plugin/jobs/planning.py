"""One job per distinct input: which of the selected examinations are new, and what they replace."""

import hashlib
import json
import logging
import time
import uuid
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from petpacs.config.clinical.values import ClinicalContext
from petpacs.config.job import Examination, Job
from petpacs.config.settings import Settings
from petpacs.config.tracer import Tracer
from petpacs.dicom_sr.findings import Refusal
from petpacs.plugin.clinical.case import Case
from petpacs.plugin.delivery.outbox import withdraw
from petpacs.plugin.jobs.predecessors import earlier_results
from petpacs.plugin.jobs.states import move
from petpacs.plugin.selection.select import Entry, RefusedStudy
from petpacs.plugin.store import audit
from petpacs.plugin.store.tables import DeliveryState, ImageRow, JobRow, JobState


def plan(
    session: Session,
    entries: Sequence[Entry],
    settings: Settings,
    *,
    just_sent: Collection[str],
    cases: Mapping[str, Case],
) -> list[str]:
    """Bring the jobs of the entries' studies in line with them. Gives the ids of the new jobs.

    Sending a PET again, which puts its study in `just_sent`, asks for another run if the last one
    was lost or had other settings. A patient's older studies never run again for that alone.
    """
    created = []
    for study_uid in dict.fromkeys(entry.study_uid for entry in entries):
        case = cases.get(study_uid)
        jobs = session.scalars(
            select(JobRow).where(JobRow.study_uid == study_uid, JobRow.state != JobState.SUPERSEDED)
        ).all()
        wanted = {
            _input_hash(entry, case): entry for entry in entries if entry.study_uid == study_uid
        }
        _drop_remnants(session, wanted, jobs, just_sent=study_uid in just_sent)
        outdated = []
        for job in jobs:
            run_again = (
                study_uid in just_sent
                and _could_end_otherwise(job, settings)
                and _pet_came_again(session, job)
            )
            if run_again or wanted.pop(job.input_hash, None) is None:
                outdated.append(job)
            else:
                job.case = case
        # Examinations go first, so that a refusal takes no predecessor that is theirs.
        for entry in sorted(wanted.values(), key=lambda entry: isinstance(entry, RefusedStudy)):
            if predecessor := _predecessor(entry, outdated):
                outdated.remove(predecessor)
                _supersede(session, predecessor)
            supersedes = predecessor.id if predecessor else None
            created.append(_create(session, entry, case, settings, supersedes))
        for job in outdated:
            # The images of an expired job are absent because we deleted them.
            if not job.expired:
                _supersede(session, job)
    return created


def _could_end_otherwise(job: JobRow, settings: Settings) -> bool:
    if job.description is None:
        return False
    if job.state is JobState.DONE and job.dismissed:
        states = {one.state for result in job.results for one in result.deliveries}
        if states != {DeliveryState.CONFIRMED}:
            return True
    is_lost = job.state in (JobState.FAILED, JobState.CANCELLED)
    return is_lost or job.description.settings != settings.analysis


def _pet_came_again(session: Session, job: JobRow) -> bool:
    """A report or key image that a PACS forwards asks for nothing."""
    assert job.description is not None
    since = select(ImageRow.key).where(
        ImageRow.study_uid == job.study_uid, ImageRow.received_at > job.created_at
    )
    return not set(session.scalars(since)).isdisjoint(job.description.examination.pet.image_keys)


def _drop_remnants(
    session: Session, wanted: dict[str, Entry], jobs: Sequence[JobRow], *, just_sent: bool
) -> None:
    for job in jobs:
        remnants = [key for key, entry in wanted.items() if _is_remnant(entry, job)]
        for key in remnants:
            del wanted[key]
        if remnants and just_sent:
            detail = "part of its study came after its images were deleted; send all of it"
            audit.record(session, job.id, "not run again", detail, level=logging.WARNING)


def _is_remnant(entry: Entry, job: JobRow) -> bool:
    """After retention, part of a study that comes again must not replace the whole's result."""
    if not (job.expired and job.state is JobState.DONE and job.description):
        return False
    if isinstance(entry, RefusedStudy):
        return True
    old = job.description.examination
    return entry.tracer is old.tracer and (
        entry.pet.series_uid in {series.series_uid for series in old.skipped}
        or _image_keys(entry) < _image_keys(old)
        or (old.ct is not None and entry.ct is None)
    )


def _image_keys(examination: Examination) -> set[str]:
    return {*examination.pet.image_keys, *(examination.ct.image_keys if examination.ct else ())}


def _predecessor(entry: Entry, outdated: Sequence[JobRow]) -> JobRow | None:
    """The job of the same tracer, or else any whose images are still here to be judged anew."""
    tracer = entry.tracer if isinstance(entry, Examination) else None
    for job in outdated:
        if (job.description.examination.tracer if job.description else None) is tracer:
            return job
    return next((job for job in outdated if not (job.expired and job.description)), None)


def _supersede(session: Session, job: JobRow) -> None:
    move(session, job.id, JobState.SUPERSEDED, notice_due=False)
    withdraw(session, job.id)


def _input_hash(entry: Entry, case: Case | None) -> str:
    """Leaves out the skipped series, because one more of those changes no result."""
    if isinstance(entry, RefusedStudy):
        parts: list[object] = [entry.error.cause, entry.identity_conflict]
    else:
        ct_keys = entry.ct.image_keys if entry.ct else ()
        parts = [entry.tracer, sorted(entry.pet.image_keys), sorted(ct_keys)]
        if case and case.eligible and entry.tracer is Tracer.FDG:
            parts.append(sorted(case.numbers))
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _create(
    session: Session, entry: Entry, case: Case | None, settings: Settings, supersedes: str | None
) -> str:
    now = time.time()
    job = JobRow(
        id=uuid.uuid4().hex,
        study_uid=entry.study_uid,
        created_at=now,
        changed_at=now,
        input_hash=_input_hash(entry, case),
        case=case,
        supersedes=supersedes,
    )
    if isinstance(entry, RefusedStudy):
        job.state = JobState.REFUSED
        job.refusal = Refusal(reason=entry.error.cause, remedy=entry.error.remedy)
        job.identity_image_key = None if entry.identity_conflict else entry.image_keys[0]
        job.notice_due = not entry.identity_conflict
        step = "clinical.only_pretreatment" if case and case.held_back else "series selection"
        level, detail = logging.WARNING, f"by {step}; see /api/jobs/{job.id}"
    else:
        image = session.get_one(ImageRow, entry.pet.image_keys[0])
        job.state = JobState.QUEUED
        job.rank = _age_days(image.header.acquired_at)
        job.identity_image_key = image.key
        job.description = Job(
            id=job.id,
            examination=entry,
            settings=settings.analysis,
            clinical=case.context if case else ClinicalContext(),
            output=settings.output,
            supersedes=earlier_results(session, supersedes),
        )
        ct_count = len(entry.ct.image_keys) if entry.ct else 0
        level, detail = logging.INFO, f"{len(entry.pet.image_keys)} PET and {ct_count} CT images"
        detail += f" from {image.calling_ae_title}"
    if supersedes:
        detail += f"; supersedes {supersedes}"
    session.add(job)
    audit.record(session, job.id, job.state, detail, level=level)
    return job.id


def _age_days(acquired_at: datetime | None) -> int:
    """A scan without a date could be today's."""
    return max(0, (datetime.now() - acquired_at).days) if acquired_at else 0
