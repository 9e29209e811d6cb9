"""The routes from which an admin reads jobs and the audit trail, and dismisses jobs."""

from typing import Annotated

from fastapi import FastAPI, HTTPException, Query, Request, status
from fastapi.responses import FileResponse

from petpacs.plugin.api.server import storage_failed
from petpacs.plugin.jobs.dismissal import dismiss
from petpacs.plugin.jobs.reports import AuditReport, JobReport, Reports
from petpacs.plugin.store.database import STORAGE_ERRORS, Database
from petpacs.plugin.store.tables import JobState
from petpacs.plugin.store.trail import Trail

MAX_REQUEST_MB = 1

Limit = Annotated[int, Query(ge=1, le=1000)]
Position = Annotated[int, Query(ge=0, le=10**12)]


def admin_routes(database: Database, reports: Reports, trail: Trail) -> FastAPI:
    # FastAPI's documentation pages would load scripts from the internet.
    app = FastAPI(
        title="petpacs",
        docs_url=None,
        redoc_url=None,
        exception_handlers=dict.fromkeys(STORAGE_ERRORS, storage_failed),
    )

    def existing(job_id: str) -> JobReport:
        if report := reports.one(job_id):
            return report
        raise HTTPException(status.HTTP_404_NOT_FOUND, "There is no such job.")

    @app.get("/jobs")
    def jobs(
        request: Request, state: JobState | None = None, limit: Limit = 100, offset: Position = 0
    ) -> list[JobReport]:
        """Newest first."""
        trail.note(request.state.actor, "listed jobs")
        return reports.latest(limit, offset, state)

    @app.get("/jobs/{job_id}")
    def job(request: Request, job_id: str) -> JobReport:
        report = existing(job_id)
        trail.note(request.state.actor, "read a job", job_id)
        return report

    @app.get("/jobs/{job_id}/files/{name}")
    def file(request: Request, job_id: str, name: str) -> FileResponse:
        if path := reports.file(job_id, name):
            trail.note(request.state.actor, "downloaded", f"{name} of job {job_id}")
            return FileResponse(path, filename=name)
        raise HTTPException(status.HTTP_404_NOT_FOUND, "There is no such file.")

    @app.post("/jobs/{job_id}/dismiss")
    def dismiss_job(request: Request, job_id: str) -> JobReport:
        """Compute and send no more of the job, and let retention delete its files."""
        with database.write() as session:
            dismiss(session, job_id, request.state.actor)
        return existing(job_id)

    @app.get("/audit")
    def audit(request: Request, after: Position = 0, limit: Limit = 1000) -> list[AuditReport]:
        """Oldest first. To follow the trail, give the last `number` as `after`."""
        events = reports.audit(after, limit)
        trail.note(request.state.actor, "read the audit trail")
        return events

    return app
