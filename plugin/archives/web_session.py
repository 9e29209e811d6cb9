"""The HTTP session under dicomweb-client: credentials, TLS, limits, and plain failures."""

import ssl
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode
from xml.etree.ElementTree import ParseError

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import NameResolutionError, NewConnectionError

from petpacs.config.connections import Peer
from petpacs.config.errors import SettingsError
from petpacs.config.tls import TlsSettings
from petpacs.plugin.archives.archive import (
    ArchiveError,
    OutOfReachError,
    TurnedDownError,
    cut_off,
    tls_failure,
    unusable_settings,
)
from petpacs.plugin.dicomweb.multipart import boundary_of

_CHUNK_BYTES = 1 << 18
_OUTAGE_STATUSES = {429, 502, 503}


class WebSession(requests.Session):
    """It uses no proxy and follows no redirect, so that credentials go to one place only."""

    def __init__(self, peer: Peer) -> None:
        super().__init__()
        self._peer = peer
        self.max_mb = 0
        self._unused_bytes = 0
        self.trust_env = False
        self.auth = self._complete
        self.headers["Accept"] = "application/dicom+json"
        self.hooks["response"] = [self._inspect]
        if str(peer.address).startswith("https:"):
            self.mount("https://", _TlsAdapter((peer.tls or TlsSettings()).client_context()))

    def used(self) -> None:
        """What has been read so far is out of memory, so it no longer counts against the limit."""
        self._unused_bytes = 0

    def _complete(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        # dicomweb-client leaves the port out of this header.
        request.headers.pop("Host", None)
        # It also writes a query like a form, with a plus for a space and more escapes than a URL
        # needs. Orthanc 1.10 undoes none of them.
        path, mark, query = str(request.url).partition("?")
        fields = parse_qsl(query, keep_blank_values=True)
        request.url = path + mark + urlencode(fields, safe="/:@", quote_via=quote)
        if self._peer.token:
            request.headers["Authorization"] = f"Bearer {self._peer.token.reveal()}"
        elif self._peer.password:
            pair = f"{self._peer.username}:{self._peer.password.reveal()}"
            request.headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        return request

    def _inspect(self, reply: requests.Response, **_: object) -> None:
        if reply.is_redirect:
            reply.close()
            raise OutOfReachError("it redirects elsewhere; use that address in the settings")
        media_type = reply.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        if not media_type.startswith("multipart/"):
            # dicomweb-client would take a type with a charset for an empty reply.
            reply.headers["Content-Type"] = media_type
        # dicomweb-client would log this, and it is the archive's own words.
        reply.headers.pop("Warning", None)
        read = reply.iter_content
        # Both `content` and dicomweb-client's streaming read through this.
        reply.iter_content = lambda chunk_size: self._checked(reply, read(_CHUNK_BYTES))  # type: ignore[method-assign, assignment, misc]

    def _checked(self, reply: requests.Response, chunks: Iterator[bytes]) -> Iterator[bytes]:
        boundary = boundary_of(reply.headers["Content-Type"])
        closing = b"--%b--" % boundary if boundary else b""
        tail, is_closed = b"", not closing
        self.used()
        for chunk in chunks:
            self._unused_bytes += len(chunk)
            if self._unused_bytes > self.max_mb * 1_000_000:
                reply.close()
                raise TurnedDownError(f"it sent a reply or object of over {self.max_mb} MB")
            if not is_closed:
                tail = tail[-len(closing) :] + chunk
                is_closed = closing in tail
            yield chunk
        # dicomweb-client would pass on the start of an object as a whole one.
        if not is_closed:
            raise cut_off()


class _TlsAdapter(HTTPAdapter):
    def __init__(self, context: ssl.SSLContext) -> None:
        super().__init__()
        self._context = context

    def build_connection_pool_key_attributes(self, *request: Any, **options: Any) -> Any:
        host, _ = super().build_connection_pool_key_attributes(*request, **options)
        return host, {"ssl_context": self._context}

    def cert_verify(self, *_: object, **__: object) -> None:
        """The context verifies. requests would add its own authorities to the site's."""


@contextmanager
def plain_failures() -> Iterator[None]:
    """The libraries' own messages quote the URL, with its UIDs."""
    try:
        yield
    except SettingsError as error:
        raise unusable_settings(error) from None
    except requests.HTTPError as error:
        raise _status_failure(status_of(error)) from None
    except (AttributeError, LookupError, ParseError, TypeError, ValueError):
        raise TurnedDownError("its answer is not DICOMweb; check the URL") from None
    except requests.RequestException as error:
        raise _connection_failure(error) from None


def status_of(error: requests.HTTPError) -> int:
    assert error.response is not None
    return error.response.status_code


def _status_failure(status: int) -> ArchiveError:
    answer = f"it answered with HTTP status {status}"
    if status == requests.codes.unauthorized:
        return OutOfReachError(f"{answer}; check the token, or the username and password")
    return OutOfReachError(answer) if status in _OUTAGE_STATUSES else TurnedDownError(answer)


def _connection_failure(error: BaseException) -> ArchiveError:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLError):
            return tls_failure(cause)
        if isinstance(cause, NewConnectionError | requests.ConnectTimeout):
            unknown = isinstance(cause, NameResolutionError)
            return OutOfReachError("its host name is unknown" if unknown else "it does not answer")
        wrapped = (one for one in cause.args if isinstance(one, BaseException))
        cause = cause.__cause__ or next(wrapped, None) or cause.__context__
    return cut_off()
