"""An archive that speaks STOW-RS, QIDO-RS and WADO-RS."""

import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from typing import Any

import requests
from dicomweb_client.web import DICOMwebClient
from pydicom import Dataset
from pydicom.datadict import tag_for_keyword
from pydicom.errors import InvalidDicomError

from petpacs.config.connections import Peer
from petpacs.config.selection.attributes import items, text
from petpacs.plugin.archives.archive import (
    CONNECT_SECONDS,
    MAX_MATCHES,
    MAX_REPLY_MB,
    RETURN_KEYS,
    ArchiveError,
    Level,
    Match,
    OutOfReachError,
    Parcel,
    TurnedDownError,
    too_many_matches,
)
from petpacs.plugin.archives.web_session import WebSession, plain_failures, status_of

PAGE_SIZE = 1000

_AS_STORED = (("application/dicom", "*"),)
# These find fault with the content, so the URL and the credentials were right.
_REFUSAL_STATUSES = {400, 409, 415, 422}


class WebArchive:
    def __init__(self, peer: Peer, *, timeout_seconds: float, max_object_mb: int) -> None:
        self._peer = peer
        self._timeouts = (min(timeout_seconds, CONNECT_SECONDS), timeout_seconds)
        self._max_object_mb = max_object_mb
        self._session: WebSession | None = None
        self._closed = False

    def store(self, parcel: Parcel) -> None:
        """One object to a request, so that its size or content can fail no other."""
        dataset = parcel.read()
        with self._client(MAX_REPLY_MB) as (client, _):
            try:
                reply = client.store_instances([dataset])
            except requests.HTTPError as error:
                if status_of(error) in _REFUSAL_STATUSES:
                    _check_none_failed(_receipt_in(error.response))
                raise
        # A status of 200 or 202 proves nothing.
        _check_none_failed(reply)
        listed = items(reply, "ReferencedSOPSequence")
        if dataset.SOPInstanceUID not in {text(one, "ReferencedSOPInstanceUID") for one in listed}:
            raise TurnedDownError("its reply does not list the object as stored")

    def accepted(self, sop_class_uids: Collection[str]) -> None:
        with self._client(MAX_REPLY_MB) as (client, _):
            try:
                client.store_instances([])
            except requests.HTTPError as error:
                if status_of(error) not in _REFUSAL_STATUSES:
                    raise

    def find(self, level: Level, keys: Mapping[str, str]) -> list[Match]:
        """The library's own paging never ends if the archive ignores the offset."""
        matches: dict[str, Match] = {}
        offset = 0
        with self._client(MAX_REPLY_MB) as (client, _):
            search = _search(client, level, keys)
            while page := search(limit=PAGE_SIZE, offset=offset, fields=RETURN_KEYS[level]):
                known = len(matches)
                for found in page:
                    match = {keyword: _value(found, keyword) for keyword in RETURN_KEYS[level]}
                    matches[match[RETURN_KEYS[level][0]]] = match
                offset += len(page)
                if offset > MAX_MATCHES:
                    raise too_many_matches()
                if len(matches) == known:
                    if len(page) == PAGE_SIZE:
                        raise TurnedDownError("it gives only the first page of a search")
                    break
        return list(matches.values())

    def retrieve(self, study_uid: str, series_uid: str, keep: Callable[[bytes], None]) -> None:
        with self._client(self._max_object_mb) as (client, session):
            try:
                for dataset in client.iter_series(study_uid, series_uid, _AS_STORED):
                    file = BytesIO()
                    dataset.save_as(file)
                    keep(file.getvalue())
                    session.used()
            except InvalidDicomError:
                raise TurnedDownError("it sent an object that is not DICOM") from None

    def rest(self) -> None:
        if self._session:
            self._session.close()
        self._session = None

    def close(self) -> None:
        self._closed = True

    @contextmanager
    def _client(self, max_mb: int) -> Iterator[tuple[DICOMwebClient, WebSession]]:
        if self._closed:
            raise OutOfReachError("the gateway stopped")
        try:
            with plain_failures():
                session = self._session = self._session or WebSession(self._peer)
                session.max_mb = max_mb
                client = DICOMwebClient(
                    str(self._peer.address).rstrip("/"),
                    session,
                    # Its retry of a chunked upload would send an empty body.
                    chunk_size=sys.maxsize,
                    permissive_uid=True,
                    timeout=self._timeouts,
                )
                client.set_http_retry_params(retry=False)
                yield client, session
        except ArchiveError:
            self.rest()
            raise


def _search(
    client: DICOMwebClient, level: Level, keys: Mapping[str, str]
) -> Callable[..., list[dict[str, Any]]]:
    if level is Level.STUDY:
        return partial(client.search_for_studies, search_filters=dict(keys))
    if level is Level.SERIES:
        return partial(client.search_for_series, keys["StudyInstanceUID"])
    return partial(client.search_for_instances, keys["StudyInstanceUID"], keys["SeriesInstanceUID"])


def _value(found: Mapping[str, Any], keyword: str) -> str:
    """`Dataset.from_json` would give up on a match over an attribute that we do not need."""
    values = found.get(f"{tag_for_keyword(keyword):08X}", {}).get("Value") or ()
    return "\\".join(str(value).strip(" \0") for value in values if value is not None)


def _receipt_in(reply: requests.Response | None) -> Dataset:
    """dicomweb-client reads none from a reply with an error status."""
    if reply is None or reply.headers["Content-Type"] != "application/dicom+json":
        return Dataset()
    return Dataset.from_json(reply.content or "{}")


def _check_none_failed(receipt: Dataset) -> None:
    if failures := items(receipt, "FailedSOPSequence"):
        reason = text(failures[0], "FailureReason")
        code = f" with reason 0x{int(reason):04X}" if reason.isdecimal() else ""
        raise TurnedDownError(f"it refused the object{code}")
