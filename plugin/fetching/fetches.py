"""The queue of studies to fetch. It is in the database, so a request survives a restart."""

import time
import uuid
from collections.abc import Collection
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from petpacs.config.errors import RefusedError
from petpacs.plugin.fetching.messages import FetchReport, FetchRequest
from petpacs.plugin.store import audit
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.tables import FetchRow, FetchState, StudyRow

MAX_OPEN_FETCHES = 10_000

IS_OPEN = FetchRow.state.in_([FetchState.WAITING, FetchState.RUNNING])
PATIENTS_BEING_FETCHED = (
    select(StudyRow.patient_key)
    .join(FetchRow, FetchRow.study_uid == StudyRow.uid)
    .where(FetchRow.state == FetchState.RUNNING)
    .correlate(None)
)
"""Their quiet time does not end, because an archive may pause or fail in the middle of a study."""


class Fetches:
    def __init__(self, database: Database, sources: Collection[str]) -> None:
        self._database = database
        self._sources = sources

    def request(self, wanted: FetchRequest, actor: str) -> FetchReport:
        """Returns at once. Asking again for what is still on its way only hurries that up."""
        source = self._source(wanted.source)
        if wanted.study_uid:
            is_same = FetchRow.study_uid == wanted.study_uid
        else:
            is_same = FetchRow.accession_number == wanted.accession_number
        with self._database.write() as session:
            fetch = _open_request(session, source, is_same) or _add(session, source, wanted)
            fetch.due_at, fetch.problem = time.time(), None
            audit.record(session, None, "fetch requested", f"{fetch.id} from {source}", actor=actor)
            session.flush()
            return _report(fetch)

    def one(self, fetch_id: str) -> FetchReport | None:
        with self._database.read() as session:
            fetch = session.get(FetchRow, fetch_id)
            return _report(fetch) if fetch else None

    def latest(self, limit: int = 100, offset: int = 0) -> list[FetchReport]:
        """Newest first, with those that polls have found."""
        newest = select(FetchRow).order_by(FetchRow.created_at.desc()).limit(limit).offset(offset)
        with self._database.read() as session:
            return [_report(fetch) for fetch in session.scalars(newest)]

    def _source(self, name: str | None) -> str:
        if not self._sources:
            raise RefusedError(
                "The gateway knows no archive to fetch from.",
                "Add a [sources.NAME] table to its settings, and restart it.",
            )
        if name is None and len(self._sources) == 1:
            return next(iter(self._sources))
        if name is None or name not in self._sources:
            cause = "There is no source of that name." if name else "There are several sources."
            raise RefusedError(cause, f"Choose one of: {', '.join(self._sources)}.")
        return name


def new_fetch(source: str, *, due_at: float, **what: str | int | None) -> FetchRow:
    return FetchRow(
        id=uuid.uuid4().hex,
        source=source,
        state=FetchState.WAITING,
        created_at=time.time(),
        due_at=due_at,
        **what,
    )


def _open_request(session: Session, source: str, is_same: ColumnElement[bool]) -> FetchRow | None:
    return session.scalar(
        select(FetchRow).where(
            IS_OPEN, FetchRow.source == source, FetchRow.polled_images.is_(None), is_same
        )
    )


def _add(session: Session, source: str, wanted: FetchRequest) -> FetchRow:
    if session.scalars(select(func.count()).where(IS_OPEN)).one() >= MAX_OPEN_FETCHES:
        raise RefusedError(
            f"{MAX_OPEN_FETCHES:,} studies are already waiting to be fetched.", "Ask again later."
        )
    fetch = new_fetch(
        source,
        due_at=time.time(),
        study_uid=wanted.study_uid,
        accession_number=wanted.accession_number,
    )
    session.add(fetch)
    return fetch


def _report(fetch: FetchRow) -> FetchReport:
    return FetchReport(
        id=fetch.id,
        source=fetch.source,
        study_uid=fetch.study_uid,
        accession_number=fetch.accession_number,
        polled=fetch.polled_images is not None,
        created_at=datetime.fromtimestamp(fetch.created_at, UTC),
        state=fetch.state.value,
        images=fetch.images,
        problem=fetch.problem,
    )
