"""The routes that workers use. A request without the job's lease gets 409."""

from typing import Annotated

from fastapi import Body, Depends, FastAPI, Header, HTTPException, Request, Response, status

from petpacs.config.analysis import AnalysisSettings
from petpacs.config.gateway_client import USER_AGENT
from petpacs.config.protocol import (
    ARCHIVE_TYPE,
    Failure,
    Heartbeat,
    ImageRequest,
    Lease,
    WorkerIdentity,
    pack,
)
from petpacs.dicom_sr.findings import Refusal
from petpacs.plugin.api.server import storage_failed
from petpacs.plugin.api.uploads import read_results
from petpacs.plugin.delivery.outbox import keep
from petpacs.plugin.jobs.leases import Leases, NoLeaseError
from petpacs.plugin.store.database import STORAGE_ERRORS
from petpacs.plugin.store.objects import ObjectStore, key_of
from petpacs.plugin.store.trail import Trail

_ATTEMPT = "/jobs/{job_id}/attempts/{attempt}"


def worker_routes(
    leases: Leases, objects: ObjectStore, trail: Trail, analysis: AnalysisSettings
) -> FastAPI:
    app = FastAPI(
        openapi_url=None, exception_handlers=dict.fromkeys(STORAGE_ERRORS, storage_failed)
    )
    app.add_exception_handler(NoLeaseError, _conflict)

    @app.post("/hello", dependencies=[Depends(_same_version)])
    def hello(request: Request, worker: WorkerIdentity) -> AnalysisSettings:
        """Tells a worker that starts which models to load."""
        leases.end_all_of(worker.name)
        trail.note(request.state.actor, "joined", f"as worker {worker.name}")
        return analysis

    @app.post("/jobs/{job_id}/claim", dependencies=[Depends(_same_version)])
    def claim(job_id: str, worker: WorkerIdentity) -> Lease:
        return leases.claim(job_id, worker.name)

    @app.post(f"{_ATTEMPT}/images")
    def images(job_id: str, attempt: int, wanted: ImageRequest) -> Response:
        return _images(leases, objects, job_id, attempt, wanted)

    @app.post(f"{_ATTEMPT}/heartbeat")
    def heartbeat(job_id: str, attempt: int, beat: Heartbeat) -> None:
        leases.renew(job_id, attempt, beat.stage, beat.note)

    @app.post(f"{_ATTEMPT}/results")
    def results(
        job_id: str, attempt: int, archive: Annotated[bytes, Body(media_type=ARCHIVE_TYPE)]
    ) -> None:
        leases.renew(job_id, attempt, "Storing the results")
        findings, files = read_results(archive, leases.job(job_id, attempt).examination.study_uid)
        with objects.holding([key_of(content) for content in files.values()]):
            kept = [keep(objects, name, content) for name, content in files.items()]
            leases.complete(job_id, attempt, findings, kept)

    @app.post(f"{_ATTEMPT}/refusal")
    def refuse(job_id: str, attempt: int, refusal: Refusal) -> None:
        leases.refuse(job_id, attempt, refusal)

    @app.post(f"{_ATTEMPT}/failure")
    def fail(job_id: str, attempt: int, failure: Failure) -> None:
        leases.fail(job_id, attempt, failure)

    @app.post(f"{_ATTEMPT}/release")
    def release(job_id: str, attempt: int) -> None:
        leases.release(job_id, attempt)

    return app


def _images(
    leases: Leases, objects: ObjectStore, job_id: str, attempt: int, wanted: ImageRequest
) -> Response:
    examination = leases.job(job_id, attempt).examination
    ct_keys = examination.ct.image_keys if examination.ct else ()
    if not set(wanted.keys) <= {*examination.pet.image_keys, *ct_keys}:
        raise HTTPException(status.HTTP_404_NOT_FOUND, "Not an image of this job.")
    try:
        return Response(pack(map(objects.path, wanted.keys)), media_type=ARCHIVE_TYPE)
    except OSError as error:
        # Waiting would bring no file back, and the worker has other jobs to do.
        reason = f"The gateway cannot read a stored image: {error.strerror}."
        leases.fail(job_id, attempt, Failure(reason=reason, retry=True))
        raise NoLeaseError from None


async def _conflict(_request: Request, _error: Exception) -> Response:
    return Response(status_code=status.HTTP_409_CONFLICT)


def _same_version(user_agent: Annotated[str, Header()] = "") -> None:
    """A worker of another version could not read its jobs, and would use up their attempts."""
    if user_agent != USER_AGENT:
        raise HTTPException(status.HTTP_426_UPGRADE_REQUIRED, f"Workers must be {USER_AGENT}.")
