"""What the gateway and its workers say to each other over HTTP."""

import tarfile
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path

from pydantic import Field

from petpacs.config.job import Job
from petpacs.config.record import Record

IMAGES_PER_REQUEST = 64
MAX_RESULTS_MB = 1000
FINDINGS_FILE = "result.json"
ARCHIVE_TYPE = "application/x-tar"


class WorkerIdentity(Record):
    name: str = Field(pattern=r"^[\w.-]{1,100}$")
    """No two live workers share a name."""


class Lease(Record):
    """The right to work on a job. It lapses `lease_seconds` after the last heartbeat."""

    job: Job
    attempt: int
    """Rises with each claim, which shuts out a worker that wakes up after its lease has lapsed."""
    lease_seconds: float
    time_limit_seconds: float


class Heartbeat(Record):
    stage: str = Field(max_length=200)
    note: str | None = None
    """For the audit trail, so it holds no patient data."""


class ImageRequest(Record):
    keys: tuple[str, ...] = Field(max_length=IMAGES_PER_REQUEST)


class Failure(Record):
    """An attempt went wrong through no fault of the images."""

    reason: str
    """It is logged, so it holds no patient data."""
    retry: bool


def pack(files: Iterable[Path]) -> bytes:
    """Many files as one request body: an uncompressed tar archive of their names and contents."""
    archive = BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path in files:
            content = path.read_bytes()
            member = tarfile.TarInfo(path.name)
            member.size = len(content)
            tar.addfile(member, BytesIO(content))
    return archive.getvalue()


def unpack(archive: bytes) -> Iterator[tuple[str, bytes]]:
    """The name and content of each file. The names are the sender's: check before using one."""
    with tarfile.open(fileobj=BytesIO(archive), mode="r:") as tar:
        for member in tar:
            if member.isfile() and (file := tar.extractfile(member)):
                yield member.name, file.read()
