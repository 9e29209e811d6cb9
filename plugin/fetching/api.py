"""The routes by which an admin has a study fetched."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, status

from petpacs.config.errors import RefusedError
from petpacs.plugin.fetching.fetches import Fetches
from petpacs.plugin.fetching.messages import FetchReport, FetchRequest


def fetch_routes(fetches: Fetches) -> APIRouter:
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
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    ) -> list[FetchReport]:
        """Newest first."""
        return fetches.latest(limit, offset)

    @router.get("/{fetch_id}")
    def one_fetch(fetch_id: str) -> FetchReport:
        if report := fetches.one(fetch_id):
            return report
        raise HTTPException(status.HTTP_404_NOT_FOUND, "There is no such fetch.")

    return router
