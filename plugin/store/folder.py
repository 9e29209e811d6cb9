"""The data folder: private to its user, and held by one gateway at a time."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from petpacs.config.errors import SettingsError


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """The kernel drops the lock with the process, so none is left after a crash."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            # A folder that holds other things keeps its mode; our subfolders are private anyway.
            if not any(folder.iterdir()):
                folder.chmod(0o700)
            lock = stack.enter_context((folder / "gateway.lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SettingsError(
                f"Another gateway is using {folder}. Stop it, or choose another --data-dir."
            ) from None
        except OSError as error:
            raise SettingsError(
                f"Cannot use {folder} as the data folder: {error.strerror}."
            ) from None
        yield


def make_private(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    folder.chmod(0o700)


def database_file(folder: Path) -> Path:
    return folder / "database" / "gateway.sqlite"


def has_objects(folder: Path) -> bool:
    return any(folder.glob("objects/??/*"))


def check_has_its_database(folder: Path) -> None:
    """A new database would know none of the files, and they would be cleared away as strays."""
    if not database_file(folder).exists() and has_objects(folder):
        raise SettingsError(
            f"{folder} has images but no database. Put the database back, or move the "
            "folder away and run `petpacs restore`."
        )


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
