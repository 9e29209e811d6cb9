"""The headers of the DICOM files in a folder."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from petpacs.config.errors import RefusedError
from petpacs.config.progress import Progress, silent
from petpacs.config.selection.attributes import printable
from petpacs.config.selection.files import NotAnImageError
from petpacs.plugin.selection.header import ImageHeader, read_header

_DICOM_SUFFIXES = frozenset({".dcm", ".dicom", ".ima"})


def read_folder(
    folder: Path, progress: Progress = silent, warn: Callable[[str], None] | None = None
) -> list[ImageHeader]:
    """Search at any depth, leaving out files of other kinds.

    A damaged file may have been the last slice of a volume, where it would leave no gap. So the
    images beside it carry a warning, and the other studies in the folder go on untouched.
    Only `warn` learns its name, which may hold the patient's and must stay out of the results.
    """
    paths = _files_in(folder)
    headers: dict[Path, ImageHeader] = {}
    damaged: defaultdict[Path, dict[Path, RefusedError]] = defaultdict(dict)
    for done, path in enumerate(paths, start=1):
        try:
            headers[path] = read_header(path, key=str(path))
        except RefusedError as error:
            if not isinstance(error, NotAnImageError) or path.suffix.lower() in _DICOM_SUFFIXES:
                damaged[path.parent][path] = error
        progress("Reading headers", done, len(paths))
    if damaged and not headers:
        raise next(error for errors in damaged.values() for error in errors.values())
    if warn:
        for parent, errors in damaged.items():
            warn(f"In {printable(str(parent))}: {next(iter(errors.values())).cause}")
    warnings = {parent: _warning(len(files)) for parent, files in damaged.items()}
    return [
        header.model_copy(update={"folder_warning": warnings.get(path.parent)})
        for path, header in headers.items()
    ]


def _files_in(folder: Path) -> list[Path]:
    """Linked folders are followed, each once. Hidden files are what file managers leave behind."""
    files, waiting, seen = [], [folder], set()
    while waiting:
        current = waiting.pop()
        if (real := current.resolve()) in seen:
            continue
        seen.add(real)
        try:
            entries = [each for each in current.iterdir() if not each.name.startswith(".")]
            waiting += filter(Path.is_dir, entries)
            files += [each for each in entries if each.is_file() or not each.exists()]
        except OSError as error:
            raise RefusedError(
                f"The folder {printable(str(current))} cannot be read: {error.strerror}.",
                "Give a readable folder that holds a study's DICOM files.",
            ) from error
    return sorted(files)


def _warning(count: int) -> str:
    files = "A file" if count == 1 else f"{count} files"
    return f"{files} beside the images could not be read, so slices may be missing."
