"""Files named by the hash of their content, so that no UID ever becomes a path."""

import hashlib
import os
import shutil
import threading
import uuid
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from petpacs.plugin.store.folder import make_private, sync

# Skips the timestamps; macOS lacks it.
_sync_content = getattr(os, "fdatasync", os.fsync)


def key_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def path_of(folder: Path, key: str) -> Path:
    return folder / key[:2] / key


class ObjectStore:
    """Only one process at a time may have a store of a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._partial = folder / "partial"
        make_private(folder)
        shutil.rmtree(self._partial, ignore_errors=True)
        self._partial.mkdir()
        self._synced_subfolders: set[Path] = set()
        self._held: Counter[str] = Counter()
        self._deleting = threading.Lock()
        sync(folder.parent)

    def path(self, key: str) -> Path:
        return path_of(self.folder, key)

    def put(self, key: str, content: bytes) -> None:
        """When this returns, the file will survive a power cut. It never exists in part."""
        path = self.path(key)
        if path.parent not in self._synced_subfolders:
            path.parent.mkdir(exist_ok=True)
            sync(self.folder)
            self._synced_subfolders.add(path.parent)
        if not path.exists():
            partial = self._partial / uuid.uuid4().hex
            try:
                with partial.open("xb") as file:
                    file.write(content)
                    file.flush()
                    _sync_content(file.fileno())
                partial.replace(path)
            except OSError:
                partial.unlink(missing_ok=True)
                raise
        # Also for a file that exists: whoever renamed it may not have got this far.
        sync(path.parent)

    @contextmanager
    def holding(self, keys: Collection[str]) -> Iterator[None]:
        """Shields files from `discard` between their `put` and the commit that refers to them."""
        with self._deleting:
            self._held += Counter(keys)
        try:
            yield
        finally:
            with self._deleting:
                self._held -= Counter(keys)

    def discard(self, key: str) -> None:
        with self._deleting:
            if key not in self._held:
                self.path(key).unlink(missing_ok=True)

    def keys(self, prefix: str) -> set[str]:
        return {path.name for path in (self.folder / prefix).glob(prefix + "?" * 62)}

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.folder).free
