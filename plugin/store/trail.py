"""Audit events that are part of no other change: who came, who looked, who was turned away."""

import logging
import threading
import time

from sqlalchemy.exc import OperationalError

from petpacs.plugin.store import audit
from petpacs.plugin.store.database import Database

REFUSALS_PER_MINUTE = 20

logger = logging.getLogger(__name__)


class Trail:
    """The same event counts once a minute, so that no client in a loop can fill the disk."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._minute_ends_at = 0.0
        self._seen: set[tuple[str, str, str]] = set()
        self._refusals = 0

    def note(self, actor: str, action: str, detail: str = "") -> None:
        with self._lock:
            if not self._is_new(actor, action, detail):
                return
        self._write(actor, action, detail, logging.INFO)

    def note_refusal(self, actor: str, reason: str) -> None:
        """Strangers can vary what they say at will, so their events have a limit as well."""
        with self._lock:
            self._turn_minute()
            if self._refusals >= REFUSALS_PER_MINUTE or not self._is_new(actor, "", reason):
                return
            self._refusals += 1
            if self._refusals == REFUSALS_PER_MINUTE:
                reason += "; further refusals in this minute go unrecorded"
        self._write(actor, "turned away", reason, logging.WARNING)

    def _is_new(self, actor: str, action: str, detail: str) -> bool:
        self._turn_minute()
        is_new = (actor, action, detail) not in self._seen
        self._seen.add((actor, action, detail))
        return is_new

    def _turn_minute(self) -> None:
        if time.monotonic() >= self._minute_ends_at:
            self._minute_ends_at = time.monotonic() + 60
            self._seen.clear()
            self._refusals = 0

    def _write(self, actor: str, action: str, detail: str, level: int) -> None:
        try:
            with self._database.write() as session:
                audit.record(session, None, action, detail, actor=actor, level=level)
        except OperationalError as error:
            # A full disk must not lock out the admin who has come to mend it.
            logger.error("Not in the audit trail (%s): %s %s %r", error.orig, actor, action, detail)
