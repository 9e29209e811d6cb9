"""Working off one source's fetches, a study at a time."""

import logging
import time
from collections.abc import Sequence

from sqlalchemy import func, select, update

from petpacs.config.errors import RefusedError
from petpacs.config.settings import Settings
from petpacs.plugin.archives.archive import Archive, OutOfReachError, TurnedDownError
from petpacs.plugin.fetching.catalogue import Catalogue, Series
from petpacs.plugin.fetching.fetches import IS_OPEN
from petpacs.plugin.fetching.ledger import Ledger
from petpacs.plugin.receiving.inbox import OUT_OF_RESOURCES, Inbox
from petpacs.plugin.store import audit
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.tables import FetchRow, FetchState

MAX_TRIES = 12
"""For a study that a working archive will not give. An outage uses up none."""

logger = logging.getLogger(__name__)


class Fetcher:
    def __init__(
        self, database: Database, inbox: Inbox, settings: Settings, source: str, archive: Archive
    ) -> None:
        self._database = database
        self._inbox = inbox
        self._retries = settings.delivery
        self._quiet_seconds = settings.intake.quiet_seconds
        self._source = source
        self._called_ae_title = settings.sources[source].called_ae_title or settings.dicom.ae_title
        self._archive = archive
        self._catalogue = Catalogue(archive)
        self._ledger = Ledger(database, source)
        self._is_ours = IS_OPEN & (FetchRow.source == source)

    def step(self) -> float:
        """Fetch one study, and first one that someone waits for."""
        with self._database.read() as session:
            fetch = session.scalar(
                select(FetchRow)
                .where(self._is_ours, FetchRow.due_at <= time.time())
                .order_by(FetchRow.polled_images.is_not(None), FetchRow.due_at)
                .limit(1)
            )
        if fetch:
            self._attempt(fetch)
        with self._database.read() as session:
            next_due = session.scalar(select(func.min(FetchRow.due_at)).where(self._is_ours))
        return self._retries.longest_retry_seconds if next_due is None else next_due - time.time()

    def _attempt(self, fetch: FetchRow) -> None:
        try:
            self._fetch(fetch)
        except RefusedError as error:
            self._fail(fetch, str(error), "the archive has no one PET study that fits")
        except OutOfReachError as error:
            self._wait(
                fetch, str(error), self._retries.pause_in_outage(time.time() - fetch.created_at)
            )
        except TurnedDownError as error:
            self._count_failure(fetch, str(error))
        except Exception as error:  # An answer that trips a library must block no other study.
            logger.exception("Fetch %s crashed", fetch.id)
            self._count_failure(fetch, f"its answer caused a {type(error).__name__}")
        finally:
            self._archive.rest()

    def _fetch(self, fetch: FetchRow) -> None:
        study = self._catalogue.the_study(fetch.study_uid, fetch.accession_number)
        wanted = self._catalogue.series_for(study)
        if fetch.polled_images is not None:
            images = sum(series.images for series in wanted)
            if images != fetch.polled_images:
                # The scanner is still sending it, and half a study would give a wrong result.
                self._set(fetch, polled_images=images, due_at=time.time() + self._quiet_seconds)
                return
            wanted = self._ledger.lacking(wanted)
        self._set(fetch, state=FetchState.RUNNING, study_uid=study.uid, images=0)
        images = self._retrieve(fetch, wanted)
        detail = f"{fetch.id}, {images} images from {self._source}"
        self._set(fetch, ("fetched", detail, logging.INFO), state=FetchState.DONE, problem=None)

    def _retrieve(self, fetch: FetchRow, wanted: Sequence[Series]) -> int:
        """A series that fails holds up no other: it may be one that the analysis can do without."""
        images = 0
        failures = []
        for series in wanted:
            try:
                self._retrieve_series(series)
            except TurnedDownError as error:
                failures.append(error)
            else:
                images += series.images
                self._set(fetch, images=images)
        if failures:
            raise failures[0]
        return images

    def _retrieve_series(self, series: Series) -> None:
        self._archive.retrieve(series.study_uid, series.uid, self._keep)
        arrived = self._ledger.held([series])[series.uid]
        if arrived < series.images:
            raise TurnedDownError(
                f"only {arrived} of the {series.images} images of a {series.modality} series "
                "have arrived"
            )
        self._ledger.enter(series)

    def _keep(self, content: bytes) -> None:
        calling_ae_title = self._source.upper()
        if self._inbox.offer(content, calling_ae_title, self._called_ae_title) == OUT_OF_RESOURCES:
            raise OutOfReachError("the gateway's disk has no room")

    def _count_failure(self, fetch: FetchRow, cause: str) -> None:
        tries = fetch.failed_attempts + 1
        if tries < MAX_TRIES:
            pause_seconds = self._retries.pause_after_refusal(fetch.failed_attempts)
            self._wait(fetch, cause, pause_seconds, failed_attempts=tries)
        else:
            self._fail(fetch, f"{self._problem(cause)} That was the last of {tries} tries.", cause)

    def _wait(self, fetch: FetchRow, cause: str, pause_seconds: float, **values: object) -> None:
        """One that has begun stays running, so that no half of its study is analysed."""
        problem = self._problem(cause)
        detail = f"{fetch.id} from {self._source}, because {cause}; still trying"
        self._set(
            fetch,
            None if problem == fetch.problem else ("not fetched", detail, logging.WARNING),
            due_at=time.time() + pause_seconds,
            problem=problem,
            **values,
        )

    def _fail(self, fetch: FetchRow, problem: str, cause_to_log: str) -> None:
        detail = f"{fetch.id} from {self._source}, because {cause_to_log}"
        event = ("fetch failed", detail, logging.ERROR)
        self._set(fetch, event, state=FetchState.FAILED, problem=problem)

    def _problem(self, cause: str) -> str:
        return f"Cannot fetch from {self._source}: {cause}."

    def _set(
        self, fetch: FetchRow, event: tuple[str, str, int] | None = None, **values: object
    ) -> None:
        with self._database.write() as session:
            session.execute(update(FetchRow).where(FetchRow.id == fetch.id).values(**values))
            if event:
                action, detail, level = event
                audit.record(session, None, action, detail, level=level)
