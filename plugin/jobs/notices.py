"""The "NOT PROCESSED" capture of a refused or failed job: silence would look like a clear scan."""

import logging
from collections.abc import Mapping
from io import BytesIO

from sqlalchemy import select

from petpacs.config.connections import Destination
from petpacs.config.output import EarlierResult, OutputSettings
from petpacs.config.selection.files import read_dicom
from petpacs.dicom_sr.refusal import build_refusal
from petpacs.plugin.delivery import outbox
from petpacs.plugin.jobs.predecessors import NOTICE_MADE, earlier_results
from petpacs.plugin.store import audit
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.objects import ObjectStore, key_of
from petpacs.plugin.store.tables import JobRow

NOTICE_FILE = "not-processed.dcm"
_LOOK_SECONDS = 60

logger = logging.getLogger(__name__)


def post_notices(
    database: Database,
    objects: ObjectStore,
    destinations: Mapping[str, Destination],
    output: OutputSettings,
) -> float:
    """Put each notice that is due in the outbox. Gives the seconds until the next look."""
    with database.read() as session:
        jobs = session.scalars(select(JobRow).where(JobRow.notice_due)).all()
    for job in jobs:
        with database.read() as session:
            supersedes = earlier_results(session, job.supersedes)
        content = _notice(job, objects, output, supersedes)
        with objects.holding([key_of(content)] if content else []), database.write() as session:
            current = session.get_one(JobRow, job.id)
            if current.notice_due:
                current.notice_due = False
                results = [outbox.keep(objects, NOTICE_FILE, content)] if content else []
                audit.record(session, job.id, NOTICE_MADE if results else "notice impossible")
                outbox.post(session, job.id, results, destinations)
    return _LOOK_SECONDS


def _notice(
    job: JobRow, objects: ObjectStore, output: OutputSettings, supersedes: tuple[EarlierResult, ...]
) -> bytes | None:
    assert job.refusal is not None
    assert job.identity_image_key is not None
    file = BytesIO()
    try:
        source = read_dicom(objects.path(job.identity_image_key)).header
        build_refusal(job.id, job.refusal, source, output=output, supersedes=supersedes).save_as(
            file, enforce_file_format=True
        )
    except Exception:  # The source is known to be bad input, and other notices are waiting.
        logger.exception("Job %s: cannot make the notice for the PACS", job.id)
        return None
    return file.getvalue()
