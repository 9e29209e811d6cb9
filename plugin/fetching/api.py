"""The routes by which an admin has a study fetched."""

from fastapi import APIRouter, HTTPException, Request, status

from petpacs.config.errors import RefusedError
from petpacs.plugin.api.admins import Limit, Position
from petpacs.plugin.fetching.fetches import Fetches
from petpacs.plugin.fetching.messages import FetchReport, FetchRequest
from petpacs.plugin.store.trail import Trail


def fetch_routes(fetches: Fetches, trail: Trail) -> APIRouter:
    router = APIRouter(prefix="/fetches")

    @router.post("", status_code=status.HTTP_202_ACCEPTED)
    def request_fetch(wanted: FetchRequest, request: Request) -> FetchReport:
        """The study's job follows when its images have come."""
        try:
            return fetches.request(wanted, request.state.actor)
        except RefusedError as error:
            raise HTTPException(status.HTTP_400_BAD_REQUEST, str(error)) from None

    @router.get("")
    def latest_fetches(
        request: Request, limit: Limit = 100, offset: Position = 0
    ) -> list[FetchReport]:
        """Newest first."""
        trail.note(request.state.actor, "listed fetches")
        return fetches.latest(limit, offset)

    @router.get("/{fetch_id}")
    def one_fetch(request: Request, fetch_id: str) -> FetchReport:
        if report := fetches.one(fetch_id):
            trail.note(request.state.actor, "read a fetch", fetch_id)
            return report
        raise HTTPException(status.HTTP_404_NOT_FOUND, "There is no such fetch.")

    return router
