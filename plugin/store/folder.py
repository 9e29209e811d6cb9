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


def sync_folder(folder: Path) -> None:
    with _opened(folder) as descriptor:
        os.fsync(descriptor)


@contextmanager
def no_deletions(objects_folder: Path) -> Iterator[None]:
    """For a backup, which may run in another process."""
    with _opened(objects_folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield


@contextmanager
def deleting(objects_folder: Path) -> Iterator[None]:
    """Raises BlockingIOError while a backup runs."""
    with _opened(objects_folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
