"""The private folder in which a worker holds a job's images."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "petpacs-worker-"


@contextmanager
def scratch_folder(parent: Path | None) -> Iterator[Path]:
    """Also removes those of killed workers, whose locks the kernel has dropped."""
    new = Path(tempfile.mkdtemp(dir=parent))
    for other in new.parent.glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(other):
            shutil.rmtree(other)
    with _locked(new):
        # Named only now, so that no other worker finds it unlocked.
        folder = new.rename(new.with_name(_PREFIX + new.name))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
