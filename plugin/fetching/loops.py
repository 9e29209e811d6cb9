"""The threads that poll and fetch: each source has its own, so a slow one holds up no other."""

import logging
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from sqlalchemy import delete, update

from petpacs.config.settings import Settings
from petpacs.plugin.archives.connect import archive_of
from petpacs.plugin.fetching.fetcher import Fetcher
from petpacs.plugin.fetching.fetches import IS_OPEN
from petpacs.plugin.fetching.poller import Poller
from petpacs.plugin.loop import Loop
from petpacs.plugin.receiving.inbox import Inbox
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.tables import FetchRow, FetchState

_KEEP_SECONDS = 7 * 86_400
_TIDY_SECONDS = 3600

logger = logging.getLogger(__name__)


@contextmanager
def fetching(database: Database, inbox: Inbox, settings: Settings) -> Iterator[None]:
    _resume(database, settings.sources)
    with ExitStack() as stack:
        stack.enter_context(Loop("list of fetches", partial(_forget_old, database)))
        for name, source in settings.sources.items():
            archive = archive_of(source, settings)
            loop = Loop(
                f"fetcher for {name}", Fetcher(database, inbox, settings, name, archive).step
            )
            database.watch(loop.wake)
            stack.enter_context(loop)
            stack.callback(archive.close)
            if source.poll:
                archive = archive_of(source, settings)
                poller = Poller(database, settings, name, archive)
                stack.enter_context(Loop(f"poller for {name}", poller.step))
                stack.callback(archive.close)
                logger.info(
                    "Polling %s, at %s, every %g s", name, source.address, source.poll_seconds
                )
        yield


def _resume(database: Database, sources: Collection[str]) -> None:
    with database.write() as session:
        session.execute(
            update(FetchRow)
            .where(IS_OPEN, FetchRow.source.not_in(sources))
            .values(state=FetchState.FAILED, problem="Its source is no longer in the settings.")
        )
        # The settings may have been corrected, so nothing need wait out its pause.
        session.execute(
            update(FetchRow)
            .where(IS_OPEN, FetchRow.problem.is_not(None))
            .values(due_at=time.time())
        )


def _forget_old(database: Database) -> float:
    """A fetch holds a study's UID, which should not outlast its use."""
    with database.write() as session:
        is_old = FetchRow.due_at < time.time() - _KEEP_SECONDS
        session.execute(delete(FetchRow).where(~IS_OPEN, is_old))
    return _TIDY_SECONDS
