"""The gateway's SQLite database."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DatabaseError, OperationalError
from sqlalchemy.orm import Session

from petpacs.config.errors import SettingsError
from petpacs.plugin.store import audit
from petpacs.plugin.store.folder import make_private

STORAGE_ERRORS = (OSError, OperationalError, sqlite3.OperationalError)
"""What a full or failing disk raises."""


def cause_of(error: Exception) -> str:
    """Of one of those, without the path or the statement, which can hold patient data."""
    return str(error.strerror if isinstance(error, OSError) else getattr(error, "orig", error))


class Database:
    def __init__(self, file: Path, *, upgrade: bool = True) -> None:
        """Opens the file. Only the holder of its folder may create or `upgrade` the schema."""
        make_private(file.parent)
        url = URL.create("sqlite", database=str(file))
        self._engine = create_engine(url, hide_parameters=True, max_overflow=-1)
        event.listen(self._engine, "connect", _configure)
        event.listen(self._engine, "begin", _begin)
        # A transaction that read first would fail to write if a backup had written meanwhile.
        self._writing_engine = self._engine.execution_options(begin="BEGIN IMMEDIATE")
        # SQLite would make a second writer sleep and poll; a lock hands over at once.
        self._writer = threading.Lock()
        self._watchers: list[Callable[[], None]] = []
        try:
            self._migrate(upgrade)
        except DatabaseError as error:
            raise SettingsError(f"Cannot open the database {file}: {error.orig}.") from None
        except CommandError:
            raise SettingsError(f"{file} was written by a newer version of petpacs.") from None

    def read(self) -> Session:
        """A consistent snapshot, which neither waits for writers nor holds them up."""
        return Session(self._engine)

    def look_up(self, sql: str, *parameters: str) -> str | None:
        """The first value. For a query made for each image, where a session costs far more."""
        with closing(self._engine.raw_connection()) as connection:
            cursor = connection.cursor()
            cursor.execute(sql, parameters)
            return next((str(row[0]) for row in cursor.fetchall()), None)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, which is on the disk when the block ends."""
        with self._writer, Session(self._writing_engine, expire_on_commit=False) as session:
            yield session
            session.commit()
            any_events = audit.log_committed(session)
        if any_events:
            for watcher in self._watchers:
                watcher()

    def watch(self, watcher: Callable[[], None]) -> None:
        """Have `watcher` called after each commit that adds to the audit trail."""
        self._watchers.append(watcher)

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self, upgrade: bool) -> None:
        config = Config()
        config.set_main_option("script_location", f"{__package__}:migrations")
        with self._engine.begin() as connection:
            head = ScriptDirectory.from_config(config).get_current_head()
            if MigrationContext.configure(connection).get_current_revision() == head:
                return
            if not upgrade:
                raise SettingsError(
                    "The database is of another version of petpacs. "
                    "Stop the gateway and copy its folder, or start this version's first."
                )
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    # Python's driver would leave reads and schema changes outside of transactions.
    connection.isolation_level = None
    connection.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
    )


def _begin(connection: Connection) -> None:
    connection.exec_driver_sql(connection.get_execution_options().get("begin", "BEGIN"))
