"""The private folder in which a worker holds a job's images."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from petpacs.config.locks import locked

_PREFIX = "petpacs-scratch-"


@contextmanager
def scratch_folder(parent: Path | None) -> Iterator[Path]:
    """Also removes those of killed workers, whose locks the kernel has dropped."""
    new = Path(tempfile.mkdtemp(dir=parent))
    for other in new.parent.glob(f"{_PREFIX}tmp*"):
        with suppress(OSError), locked(other):
            shutil.rmtree(other)
    with locked(new):
        # Named only now, so that no other worker finds it unlocked.
        folder = new.rename(new.with_name(_PREFIX + new.name))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
