"""Takes a model's own files out of a ZIP archive, and nothing else."""

import hashlib
import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from petpacs.config.errors import ModelError
from petpacs.config.progress import Progress
from petpacs.worker.segmentation.manifest import MANIFEST_NAME
from petpacs.worker.segmentation.nnunet_folder import DATASET_FILE, PLANS_FILE

LARGEST_BYTES = 32 * 10**9
"""Of an archive, and of what is taken out of it."""
DESCRIPTION_FILES = (PLANS_FILE, DATASET_FILE, MANIFEST_NAME, "training.json")
DEEPEST_MODEL = 3
"""How many folders down a model is looked for."""
_LARGEST_JSON_BYTES = 20 * 10**6
_MOST_ENTRIES = 100_000
_CHUNK_BYTES = 2**20
# zipfile raises RuntimeError for a password, and its subclass for an unknown compression.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)


class ArchiveError(ModelError):
    """The file is not worth keeping."""


def digests(archive: Path, progress: Progress) -> dict[str, str]:
    """Its MD5, which Zenodo publishes, and its SHA-256, from one reading."""
    hashes = [hashlib.md5(usedforsecurity=False), hashlib.sha256()]
    size_bytes = archive.stat().st_size
    with archive.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            for running in hashes:
                running.update(chunk)
            progress("Computing the checksum", file.tell(), size_bytes)
    return {running.name: running.hexdigest() for running in hashes}


def models_in(archive: Path) -> list[PurePosixPath]:
    with _opened(archive) as entries:
        return [path.parent for path in _by_path(entries) if path.name == PLANS_FILE]


def unpack(archive: Path, folder: Path, weight_files: set[str], progress: Progress) -> None:
    """Only plain files are written, so no link can lead out of `folder`."""
    with _opened(archive) as entries:
        by_path = _by_path(entries)
        models = {path.parent for path in by_path if path.name == PLANS_FILE}
        wanted = {
            path: entry
            for path, entry in by_path.items()
            if (path.name in DESCRIPTION_FILES and path.parent in models)
            or (path.name in weight_files and path.parent.parent in models)
        }
        # zipfile reads no more of an entry than its stated size.
        total = sum(entry.file_size for entry in wanted.values())
        for path, entry in wanted.items():
            if path.name in DESCRIPTION_FILES and entry.file_size > _LARGEST_JSON_BYTES:
                limit = f"{_LARGEST_JSON_BYTES / 1e6:.0f} MB"
                raise ArchiveError(f"The archive's {path.name} is larger than {limit}.")
        if total > LARGEST_BYTES:
            raise ArchiveError(f"The archive unpacks to more than {LARGEST_BYTES / 1e9:.0f} GB.")
        folder.mkdir()
        require_space(folder, total)
        done = 0
        for path, entry in wanted.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with entries.open(entry) as source, (folder / path).open("wb") as target:
                while chunk := source.read(_CHUNK_BYTES):
                    done += target.write(chunk)
                    progress("Unpacking", done, total)


def require_space(folder: Path, size_bytes: int) -> None:
    if (free_bytes := shutil.disk_usage(folder).free) < size_bytes:
        raise ModelError(
            f"The model needs {size_bytes / 1e9:.1f} GB more, but the disk of {folder} has "
            f"{free_bytes / 1e9:.1f} GB free. Make room, or set PETPACS_MODELS_DIR."
        )


@contextmanager
def _opened(archive: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(archive) as entries:
            yield entries
    except _UNREADABLE as error:
        raise ArchiveError(
            f"The archive is damaged, incomplete, encrypted or no ZIP file ({error!r}). "
            "Fetch it again."
        ) from error


def _by_path(entries: zipfile.ZipFile) -> dict[PurePosixPath, zipfile.ZipInfo]:
    if len(entries.infolist()) > _MOST_ENTRIES:
        raise ArchiveError(f"The archive has more than {_MOST_ENTRIES:,} entries.")
    by_path = {}
    for entry in entries.infolist():
        # Some Windows programs write backslashes.
        path = PurePosixPath(entry.filename.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts or re.match("[A-Za-z]:", entry.filename):
            raise ArchiveError(f"The archive names a file outside itself: {entry.filename!r}.")
        # A model's files lie up to two levels below it.
        if not entry.is_dir() and len(path.parts) <= DEEPEST_MODEL + 2:
            by_path[path] = entry
    return by_path
