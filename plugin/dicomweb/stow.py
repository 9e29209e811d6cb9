"""The STOW-RS routes. Each object goes through the same inbox as one that comes by C-STORE."""

import asyncio
import logging
from collections.abc import AsyncIterator
from io import BytesIO

from fastapi import FastAPI, HTTPException, Request, Response, status
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from petpacs.config.errors import RefusedError
from petpacs.config.peers import checked_ae_title
from petpacs.config.selection.attributes import text
from petpacs.config.selection.files import read_dicom
from petpacs.config.settings import DicomSettings
from petpacs.plugin.dicomweb.multipart import Splitter, TooLargeError, boundary_of
from petpacs.plugin.dicomweb.receipt import Outcome, receipt
from petpacs.plugin.receiving.inbox import CANNOT_UNDERSTAND, Inbox
from petpacs.plugin.store.trail import Trail

MAX_OBJECTS = 50_000
STALL_SECONDS = 60.0

_PROCESSING_FAILURE = 0x0110
_LONGEST_UID = 128
_SEND_AGAIN = "Send it again."

logger = logging.getLogger(__name__)


def stow_app(inbox: Inbox, trail: Trail, settings: DicomSettings) -> FastAPI:
    """To be mounted behind the guard, whose credential stands in for a calling AE title."""
    app = FastAPI(openapi_url=None)

    @app.post("/studies")
    @app.post("/studies/{study_uid}")
    @app.post("/aets/{ae_title}/studies")
    @app.post("/aets/{ae_title}/studies/{study_uid}")
    async def store(request: Request) -> Response:
        boundary = boundary_of(request.headers.get("Content-Type", ""))
        if boundary is None:
            raise HTTPException(
                status.HTTP_415_UNSUPPORTED_MEDIA_TYPE,
                'Send multipart/related; type="application/dicom", with its boundary.',
            )
        calling_ae_title = request.state.credential.rpartition(".")[2].upper()
        titles = calling_ae_title, _called_ae_title(request, settings.ae_title)
        study_uid = request.path_params.get("study_uid")
        await run_in_threadpool(trail.note, request.state.actor, "sent images", "by STOW-RS")
        try:
            outcomes = [
                await run_in_threadpool(_keep, inbox, content, titles, study_uid)
                async for content in _files(request, Splitter(boundary, settings.max_object_mb))
            ]
        except RefusedError as error:
            logger.warning("Refused an upload from %r: %s", calling_ae_title, error.cause)
            raise HTTPException(
                413 if isinstance(error, TooLargeError) else 400, str(error)
            ) from None
        if not outcomes:
            raise HTTPException(status.HTTP_400_BAD_REQUEST, "The body holds no object.")
        return await run_in_threadpool(receipt, outcomes, request.headers.get("Accept", ""))

    return app


def _called_ae_title(request: Request, own_ae_title: str) -> str:
    try:
        return checked_ae_title(request.path_params.get("ae_title", own_ae_title))
    except ValueError as error:
        raise HTTPException(status.HTTP_400_BAD_REQUEST, f"In the URL, {error}.") from None


async def _files(request: Request, splitter: Splitter) -> AsyncIterator[bytes]:
    """Its refusals are about the envelope and quote nothing, so they may be logged."""
    chunks = request.stream()
    count = 0
    try:
        while chunk := await asyncio.wait_for(anext(chunks, b""), STALL_SECONDS):
            for content in splitter.feed(chunk):
                if (count := count + 1) > MAX_OBJECTS:
                    raise TooLargeError(
                        f"The body holds over {MAX_OBJECTS:,} objects.", "Send a series at a time."
                    )
                yield content
    except (ClientDisconnect, TimeoutError):
        raise RefusedError("The upload broke off.", _SEND_AGAIN) from None
    if not splitter.finished:
        raise RefusedError("The body ends before its closing boundary.", _SEND_AGAIN)


def _keep(inbox: Inbox, content: bytes, titles: tuple[str, str], study_uid: str | None) -> Outcome:
    try:
        image = read_dicom(BytesIO(content)).header
    except RefusedError:
        return Outcome(CANNOT_UNDERSTAND)
    uids = [_safe_to_echo(text(image, keyword)) for keyword in ("SOPClassUID", "SOPInstanceUID")]
    if study_uid not in (None, text(image, "StudyInstanceUID")):
        return Outcome(_PROCESSING_FAILURE, *uids)
    return Outcome(inbox.offer(content, *titles), *uids)


def _safe_to_echo(uid: str) -> str:
    return uid if len(uid) <= _LONGEST_UID and uid.isprintable() and "\\" not in uid else ""
