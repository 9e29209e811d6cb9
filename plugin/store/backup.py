"""A consistent copy of a data folder, made while its gateway runs, and the way back.

A backup is a folder. Files are named by their hash, so the next backup into it copies only the
new ones. The database is put in place last, so a run that is cut short spoils nothing.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sqlalchemy import URL, NullPool, create_engine, select
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from petpacs.config.errors import PetpacsError
from petpacs.config.locks import locked
from petpacs.config.progress import Progress, silent
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.folder import database_file, has_objects, holding, make_private, sync
from petpacs.plugin.store.objects import ObjectStore, key_of, path_of
from petpacs.plugin.store.references import PREFIXES, keys_in_use
from petpacs.plugin.store.tables import EventRow
from petpacs.plugin.store.trail import Trail

_DATABASE, _UNFINISHED, _MARK = "backup.sqlite", "unfinished.sqlite", "README.txt"
_MARK_TEXT = "A petpacs backup, with patient data and tokens. `petpacs restore` brings it back.\n"
# Each file waits for the disk twice.
_COPIERS = 8


@dataclass
class Tally:
    files: int = 0
    copied: int = 0
    damaged: list[Path] = field(default_factory=list)
    """Files that are missing from the source, or no longer match their hash."""


def back_up(data_dir: Path, target: Path, progress: Progress = silent) -> Tally:
    if not (source := database_file(data_dir)).is_file():
        raise PetpacsError(f"{data_dir} is no gateway's data folder. Name one with --data-dir.")
    with (
        closing(Database(source, upgrade=False)) as database,
        _claimed(target),
        locked(data_dir / "objects", shared=True),
    ):
        _check_follows(database, target)
        Trail(database).note(_user(), "backed up", f"to {target.absolute()}")
        snapshot = _snapshot(source, target)
        objects = ObjectStore(target / "objects")
        with _reading(snapshot) as session:
            tally = _copy_objects(session, data_dir / "objects", objects, progress)
        _copy_tokens(data_dir, target)
        _put_in_place(snapshot, target / _DATABASE)
        with _reading(target / _DATABASE) as session:
            for prefix in PREFIXES:
                for key in objects.keys(prefix) - keys_in_use(session, prefix):
                    objects.discard(key)
    return tally


def restore(backup: Path, data_dir: Path, progress: Progress = silent) -> Tally:
    if not (backup / _DATABASE).is_file():
        raise PetpacsError(f"{backup} holds no complete backup.")
    file = database_file(data_dir)
    with holding(data_dir), locked(backup, shared=True):
        # Images that came after the backup would be unknown to its database, and so be deleted.
        has_other_files = has_objects(data_dir) and not (file.parent / _UNFINISHED).exists()
        if has_other_files or any(file.parent.glob(f"{file.name}*")):
            raise PetpacsError(
                f"{data_dir} holds a gateway's data, which a restore never overwrites. "
                "Move it away, or choose another --data-dir."
            )
        make_private(file.parent)
        snapshot = _snapshot(backup / _DATABASE, file.parent)
        objects = ObjectStore(data_dir / "objects")
        with closing(Database(snapshot)) as database:
            Trail(database).note(_user(), "restored", f"from {backup.absolute()}")
            with database.read() as session:
                tally = _copy_objects(session, backup / "objects", objects, progress)
        if not (data_dir / "tokens").exists():
            _copy_tokens(backup, data_dir)
        _put_in_place(snapshot, file)
    return tally


@contextmanager
def _claimed(target: Path) -> Iterator[None]:
    """Files get deleted here, so it must be a folder of ours."""
    target.mkdir(parents=True, exist_ok=True)
    mark = target / _MARK
    if any(target.iterdir()) and not (mark.is_file() and mark.read_bytes() == _MARK_TEXT.encode()):
        raise PetpacsError(f"{target} holds other files. Name a new folder, or an earlier backup.")
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(target))
        except BlockingIOError:
            raise PetpacsError(f"Another backup or restore is using {target}.") from None
        make_private(target)
        if not mark.exists():
            mark.write_text(_MARK_TEXT)
        yield


def _check_follows(database: Database, target: Path) -> None:
    """After a loss, the nightly backup of a new, empty gateway must not replace the good one."""
    if not (target / _DATABASE).exists():
        return
    with _reading(target / _DATABASE) as backed_up, database.read() as live:
        last = backed_up.execute(
            select(EventRow.id, EventRow.at).order_by(EventRow.id.desc()).limit(1)
        ).first()
        if last and live.scalar(select(EventRow.at).filter_by(id=last.id)) != last.at:
            raise PetpacsError(
                f"{target} is the backup of another data folder, or of a later state of this one. "
                "Restore it, or name a new folder."
            )


def _snapshot(source: Path, folder: Path) -> Path:
    """One moment of the database, read through and written anew, so that damage shows now."""
    snapshot = folder / _UNFINISHED
    for leftover in folder.glob(f"{snapshot.name}*"):
        leftover.unlink()
    try:
        with closing(sqlite3.connect(source)) as connection:
            connection.execute("VACUUM INTO ?", [str(snapshot.absolute())])
    except sqlite3.DatabaseError as error:
        raise PetpacsError(f"Cannot copy {source} to {folder}: {error}.") from None
    return snapshot


@contextmanager
def _reading(file: Path) -> Iterator[Session]:
    """Without a `Database`'s write-ahead log, which does not work on a network's disks."""
    engine = create_engine(URL.create("sqlite", database=str(file)), poolclass=NullPool)
    try:
        with Session(engine) as session:
            yield session
    except DatabaseError as error:
        raise PetpacsError(f"Cannot read {file}: {error.orig}.") from None


def _copy_objects(session: Session, source: Path, target: ObjectStore, progress: Progress) -> Tally:
    tally = Tally()
    with ThreadPoolExecutor(_COPIERS) as pool:
        for done, prefix in enumerate(PREFIXES):
            progress("Copying", done, len(PREFIXES))
            keys = keys_in_use(session, prefix)
            new = sorted(keys - target.keys(prefix))
            intact = list(pool.map(partial(_copy_if_intact, source, target), new))
            tally.files += len(keys)
            tally.copied += sum(intact)
            tally.damaged += [
                path_of(source, key) for key, is_ok in zip(new, intact, strict=True) if not is_ok
            ]
    return tally


def _copy_if_intact(source: Path, target: ObjectStore, key: str) -> bool:
    try:
        content = path_of(source, key).read_bytes()
    except OSError:
        return False
    if is_intact := key_of(content) == key:
        target.put(key, content)
    return is_intact


def _copy_tokens(source: Path, target: Path) -> None:
    """A token that was withdrawn must not come back."""
    shutil.rmtree(target / "tokens", ignore_errors=True)
    if (source / "tokens").is_dir():
        shutil.copytree(source / "tokens", target / "tokens")
        make_private(target / "tokens")


def _put_in_place(snapshot: Path, file: Path) -> None:
    sync(snapshot)
    snapshot.replace(file)
    sync(file.parent)


def _user() -> str:
    return f"local user {os.getuid()}"
