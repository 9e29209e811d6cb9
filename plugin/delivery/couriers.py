"""One courier for each destination, so that a slow one holds up no other."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from petpacs.config.settings import Settings
from petpacs.plugin.archives.connect import archive_of
from petpacs.plugin.delivery import outbox
from petpacs.plugin.delivery.courier import Courier
from petpacs.plugin.loop import Loop
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.objects import ObjectStore

logger = logging.getLogger(__name__)


@contextmanager
def delivering(database: Database, objects: ObjectStore, settings: Settings) -> Iterator[None]:
    if settings.delivery.shadow:
        # What an earlier run left in the outbox waits too.
        logger.warning("Shadow mode: results are kept here, and none is sent")
        yield
        return
    if not settings.destinations:
        logger.warning("Results go to no PACS: name one with --send-to")
    with database.write() as session:
        outbox.resume(session, settings.destinations)
    with ExitStack() as stack:
        for name, destination in settings.destinations.items():
            archive = archive_of(destination, settings)
            courier = Courier(database, objects, settings.delivery, name, archive)
            loop = Loop(f"courier for {name}", courier.step)
            database.watch(loop.wake)
            stack.enter_context(loop)
            stack.callback(archive.close)
            logger.info("Results go to %s, at %s", name, destination.address)
        yield
