"""Where a public model's archive comes from, and whether it is the right one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from petpacs.config.errors import ModelError
from petpacs.config.models_folder import models_folder
from petpacs.config.progress import Progress
from petpacs.config.tracer import Tracer
from petpacs.worker.segmentation.installation.archive import (
    ArchiveError,
    digests,
    models_in,
    unpack,
)
from petpacs.worker.segmentation.installation.catalogue import (
    CATALOGUE,
    Checksum,
    Release,
    releases_named,
)
from petpacs.worker.segmentation.installation.download import download, without_password
from petpacs.worker.segmentation.library import Origin
from petpacs.worker.segmentation.weights import CHECKPOINT_FILE

Place = str | Path
"""A URL, or a file that was carried in."""


def locate(name: str, tracer: Tracer | None, source: str | None) -> list[tuple[Release, Place]]:
    """`name` may be an archive. `source` is a mirror, a folder or an archive."""
    if Path(name).is_file():
        return [(_recognised(Path(name), CATALOGUE).only_for(tracer), Path(name))]
    releases = releases_named(name, tracer)
    if source is None:
        return [(release, release.url) for release in releases]
    if source.lower().startswith(("http://", "https://")):
        if not source.partition("?")[0].lower().endswith(".zip"):
            return [(release, f"{source.rstrip('/')}/{release.file_name}") for release in releases]
        named = [release for release in releases if release.file_name in source] or releases
        if len(named) > 1:
            raise ModelError(f"{name} has one archive for each tracer: say which with --tracer.")
        return [(named[0], source)]
    path = Path(source).expanduser()
    if path.is_file():
        return [(_recognised(path, releases), path)]
    for release in releases:
        if not (path / release.file_name).is_file():
            raise ModelError(f"{path / release.file_name} does not exist. It is {release.url}")
    return [(release, path / release.file_name) for release in releases]


@contextmanager
def unpacked(
    release: Release, place: Place, sha256: str | None, folder: Path, progress: Progress
) -> Iterator[Origin]:
    """A sound download is kept until the block has succeeded, so that a second try is quick."""
    carried = isinstance(place, Path)
    if isinstance(place, Path):
        archive, source = place, str(place.resolve())
    else:
        archive = download(place, models_folder() / ".downloads", progress)
        source = without_password(place)
    expected = Checksum(algorithm="sha256", digest=sha256) if sha256 else release.checksum
    try:
        found = digests(archive, progress)
        if expected and found[expected.algorithm] != expected.digest.strip().lower():
            raise ArchiveError(
                f"{source} is not the expected file: its {expected.algorithm.upper()} is "
                f"{found[expected.algorithm]}, and should be {expected.digest}. Fetch it again. "
                "If it was changed on purpose, give its own checksum with --sha256."
            )
        if not _holds(archive, release):
            raise ArchiveError(
                f"{source} is no archive of {release.name}: it has no {release.layout}."
            )
        unpack(archive, folder, {CHECKPOINT_FILE}, progress)
    except ArchiveError:
        if not carried:
            archive.unlink()
        raise
    try:
        yield Origin(source=source, sha256=found["sha256"], verified=expected is not None)
    except ModelError as error:
        if carried:
            raise
        raise ModelError(
            f"{error} The download is kept: to fetch it anew, delete {archive}"
        ) from error
    if not carried:
        archive.unlink()


def _recognised(archive: Path, releases: list[Release]) -> Release:
    """By its layout, because files are renamed on their way."""
    for release in releases:
        if _holds(archive, release):
            return release
    names = ", ".join(dict.fromkeys(release.name for release in releases))
    raise ModelError(
        f"{archive} is no archive of {names}. `petpacs models add` takes other models."
    )


def _holds(archive: Path, release: Release) -> bool:
    return any(folder.match(release.layout) for folder in models_in(archive))
