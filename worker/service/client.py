"""The worker's side of the gateway's HTTP API."""

import logging
import threading
from contextlib import suppress
from pathlib import Path

import httpx
from pydantic import ValidationError

from petpacs.config import protocol
from petpacs.config.analysis import AnalysisSettings
from petpacs.config.errors import SettingsError
from petpacs.config.gateway_client import USER_AGENT, gateway_client
from petpacs.config.protocol import Failure, Heartbeat, ImageRequest, Lease, WorkerIdentity
from petpacs.config.record import Record
from petpacs.config.settings import Role, Settings
from petpacs.dicom_sr.findings import Refusal

_TIMEOUT_SECONDS = 60
_BRIEF_TIMEOUT_SECONDS = 2
_RETRY_SECONDS = 1

logger = logging.getLogger(__name__)


class NoLeaseError(Exception):
    """The job is finished, replaced, or someone else's."""


class StoppingError(Exception):
    """This worker was told to stop."""


class _OutOfReachError(Exception):
    """The gateway is down, or cannot use its disk."""


class GatewayClient:
    """Waits out an outage of the gateway, until `stopping` is set."""

    def __init__(self, settings: Settings, stopping: threading.Event) -> None:
        self._stopping = stopping
        self._http = gateway_client(settings, Role.WORKER)

    def hello(self, worker: WorkerIdentity) -> AnalysisSettings:
        try:
            return AnalysisSettings.model_validate_json(self._insist("/hello", worker))
        except (httpx.HTTPStatusError, ValidationError):
            raise SettingsError(
                f"What answers at {self._http.base_url} is not a petpacs gateway. Check the URL."
            ) from None

    def claim(self, job_id: str, worker: WorkerIdentity) -> Lease:
        """The lease may be for a more urgent job."""
        return Lease.model_validate_json(self._insist(f"/jobs/{job_id}/claim", worker))

    def download(self, lease: Lease, keys: tuple[str, ...], folder: Path) -> None:
        """Write each image into `folder`, named by its key."""
        for start in range(0, len(keys), protocol.IMAGES_PER_REQUEST):
            wanted = ImageRequest(keys=keys[start : start + protocol.IMAGES_PER_REQUEST])
            images = dict(protocol.unpack(self._insist(_route(lease, "images"), wanted)))
            for key in wanted.keys:
                (folder / key).write_bytes(images[key])

    def heartbeat(self, lease: Lease, stage: str, note: str | None = None) -> None:
        self._mention(_route(lease, "heartbeat"), Heartbeat(stage=stage, note=note))

    def upload(self, lease: Lease, folder: Path) -> None:
        self._insist(_route(lease, "results"), protocol.pack(sorted(folder.iterdir())))

    def refuse(self, lease: Lease, refusal: Refusal) -> None:
        self._insist(_route(lease, "refusal"), refusal)

    def fail(self, lease: Lease, failure: Failure) -> None:
        self._insist(_route(lease, "failure"), failure)

    def release(self, lease: Lease) -> None:
        self._mention(_route(lease, "release"), b"")

    def _mention(self, route: str, body: Record | bytes) -> None:
        """Try once. If this is lost, the worst that follows is that the lease lapses."""
        with suppress(_OutOfReachError):
            self._post(route, body, _BRIEF_TIMEOUT_SECONDS)

    def _insist(self, route: str, body: Record | bytes) -> bytes:
        causes = set()
        while True:
            try:
                return self._post(route, body, _TIMEOUT_SECONDS)
            except _OutOfReachError as error:
                if str(error) not in causes:
                    logger.warning("Waiting for the gateway at %s: %s", self._http.base_url, error)
                causes.add(str(error))
            if self._stopping.wait(_RETRY_SECONDS):
                raise StoppingError

    def _post(self, route: str, body: Record | bytes, timeout_seconds: float) -> bytes:
        is_record = isinstance(body, Record)
        try:
            reply = self._http.post(
                f"/worker{route}",
                content=body.model_dump_json() if isinstance(body, Record) else body,
                headers={
                    "Content-Type": "application/json" if is_record else protocol.ARCHIVE_TYPE
                },
                timeout=timeout_seconds,
            )
        except httpx.TransportError as error:
            # Also for a wrong certificate, which is mended at the gateway as often as here.
            raise _OutOfReachError(str(error) or type(error).__name__) from None
        match reply.status_code:
            case httpx.codes.BAD_GATEWAY | httpx.codes.SERVICE_UNAVAILABLE:
                raise _OutOfReachError(reply.reason_phrase)
            case httpx.codes.CONFLICT:
                raise NoLeaseError
            case httpx.codes.UNAUTHORIZED:
                raise SettingsError(
                    "The gateway answered 401 Unauthorized. Check that the token is the content "
                    "of tokens/worker in its data folder."
                )
            case httpx.codes.UPGRADE_REQUIRED:
                raise SettingsError(
                    f"This worker is {USER_AGENT}, and the gateway another version. "
                    "Install the same on both."
                )
        return reply.raise_for_status().content


def _route(lease: Lease, action: str) -> str:
    return f"/jobs/{lease.job.id}/attempts/{lease.attempt}/{action}"
