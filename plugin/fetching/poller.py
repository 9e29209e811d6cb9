"""Noticing a source's new PET studies and series.

An archive cannot be asked what has arrived since a time, only for the studies of a date. So each
poll covers the days since the last poll and a few before, and one older day in turn. That sweep
finds what was filed late, however late, at a fixed cost for each poll.
"""

import logging
import time
from collections.abc import Callable
from datetime import date, timedelta

from sqlalchemy import exists, select

from petpacs.config.settings import Settings
from petpacs.plugin.archives.archive import Archive, OutOfReachError, TurnedDownError
from petpacs.plugin.fetching.catalogue import Catalogue, Study
from petpacs.plugin.fetching.fetches import IS_OPEN, new_fetch
from petpacs.plugin.fetching.ledger import Ledger
from petpacs.plugin.store import audit
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.tables import FetchRow, FetchState, PollRow

_DAY = timedelta(days=1)
_REST_AFTER_FAILURE_SECONDS = 86_400


class Poller:
    def __init__(
        self,
        database: Database,
        settings: Settings,
        source: str,
        archive: Archive,
        today: Callable[[], date] = date.today,
    ) -> None:
        self._database = database
        self._source = source
        self._settings = settings.sources[source]
        self._quiet_seconds = settings.intake.quiet_seconds
        self._archive = archive
        self._catalogue = Catalogue(archive)
        self._ledger = Ledger(database, source)
        self._today = today
        self._complete: set[Study] = set()
        """Recent studies that we have whole. One that has grown no longer compares equal."""
        self._problem: str | None = None

    def step(self) -> float:
        today = self._today()
        position = self._position(today)
        self._problem = None
        try:
            self._poll_recent(position, today)
            position.last_day, position.polled_at = today, time.time()
            self._sweep(position, today)
        except OutOfReachError as error:
            self._problem = str(error)
        finally:
            self._archive.rest()
        self._save(position)
        return self._settings.poll_seconds

    def _position(self, today: date) -> PollRow:
        with self._database.read() as session:
            position = session.get(PollRow, self._source) or PollRow(
                source=self._source, first_day=today, last_day=today, sweep_day=today
            )
        position.first_day = self._settings.since or position.first_day
        return position

    def _poll_recent(self, position: PollRow, today: date) -> None:
        start = min(position.last_day, today) - self._settings.recent_days * _DAY
        # The scanner's clock may be in tomorrow already.
        day = today + _DAY
        complete = set()
        while day >= max(start, position.first_day):
            for study in self._studies_of(day):
                if study in self._complete or self._look_into(study):
                    complete.add(study)
            day -= _DAY
        self._complete = {study for study in complete if study.images is not None}

    def _sweep(self, position: PollRow, today: date) -> None:
        """It looks into every study, because a series can be replaced by one of the same size."""
        if today < position.first_day or self._has_backlog():
            return
        day = position.sweep_day if position.first_day <= position.sweep_day <= today else today
        for study in self._studies_of(day):
            self._look_into(study)
        position.sweep_day = day - _DAY

    def _has_backlog(self) -> bool:
        """Old studies must not pile up in front of today's."""
        untried = (FetchRow.source == self._source) & FetchRow.problem.is_(None)
        with self._database.read() as session:
            return bool(session.scalar(select(exists().where(IS_OPEN, untried))))

    def _studies_of(self, day: date) -> list[Study]:
        try:
            return self._catalogue.pet_studies_of(day)
        except TurnedDownError as error:
            self._problem = str(error)
            return []

    def _look_into(self, study: Study) -> bool:
        """Queue the study if we lack any of it. Tells whether we have it whole, with its CT."""
        try:
            listed = self._catalogue.series_for(study)
        except TurnedDownError as error:
            self._problem = str(error)
            return False
        if self._ledger.lacking(listed):
            self._queue(study, sum(series.images for series in listed))
            return False
        return any(series.modality == "CT" and series.study_uid == study.uid for series in listed)

    def _queue(self, study: Study, images: int) -> None:
        has_just_failed = (
            (FetchRow.state == FetchState.FAILED)
            & (FetchRow.polled_images == images)
            & (FetchRow.due_at > time.time() - _REST_AFTER_FAILURE_SECONDS)
        )
        known = exists().where(
            FetchRow.source == self._source,
            FetchRow.study_uid == study.uid,
            IS_OPEN | has_just_failed,
        )
        with self._database.write() as session:
            if not session.scalar(select(known)):
                due_at = time.time() + self._quiet_seconds
                fetch = new_fetch(
                    self._source, due_at=due_at, study_uid=study.uid, polled_images=images
                )
                session.add(fetch)
                audit.record(session, None, "study found", f"in {self._source}; fetch {fetch.id}")

    def _save(self, position: PollRow) -> None:
        with self._database.write() as session:
            if self._problem and self._problem != position.problem:
                detail = f"{self._source}, because {self._problem}; still trying"
                audit.record(session, None, "not polled", detail, level=logging.WARNING)
            elif position.problem and not self._problem:
                audit.record(session, None, "polled again", self._source)
            position.problem = self._problem
            session.merge(position)
