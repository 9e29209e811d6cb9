"""Room beside the library, from which a model is renamed in: no worker sees half of one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from petpacs.config.errors import ModelError
from petpacs.config.models_folder import models_folder


@contextmanager
def workspace() -> Iterator[Path]:
    """An empty folder, for one command at a time."""
    scratch = models_folder() / ".incoming"
    models_folder().mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(models_folder() / ".lock").acquire(blocking=False)
    except Timeout:
        raise ModelError("Another command is changing the models. Wait until it ends.") from None
    with lock:
        # A command that was killed may have left gigabytes.
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
