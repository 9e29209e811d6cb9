"""Both protocols, against servers that ask for a client certificate."""

from contextlib import contextmanager
from datetime import datetime

import pytest

from petpacs.config.errors import SettingsError
from petpacs.config.tls import TlsSettings
from petpacs.plugin.archives.archive import ArchiveError, OutOfReachError
from tests.plugin.archives.test_web import stored
from tests.support.certificates import Authority
from tests.support.peers import Pacs
from tests.support.web import WebServer


@pytest.fixture
def site(tmp_path):
    return Authority(tmp_path / "site")


@pytest.fixture
def stranger(tmp_path):
    return Authority(tmp_path / "stranger")


@pytest.fixture(params=["DICOM", "DICOMweb"])
def serving(request, image):
    """Gives the address, and the list of what has reached the server."""

    @contextmanager
    def serve(tls):
        if request.param == "DICOM":
            with Pacs(tls) as pacs:
                yield pacs.address, pacs.offered
        else:
            with WebServer(lambda _: stored(image), tls) as server:
                yield server.url, server.requests

    return serve


def test_an_object_arrives_when_each_side_trusts_the_other(serving, archive, parcel, site):
    with serving(site.issue("pacs")) as (address, arrived):
        pacs = archive(address, tls=site.issue("petpacs"))
        pacs.store(parcel)
        pacs.rest()

    assert len(arrived) == 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("authority", "issuer"), ("host", "mismatch"), ("date", "expired"), ("no ca_file", "issuer")],
)
def test_nothing_goes_to_a_server_with_a_wrong_certificate(
    serving, archive, parcel, site, stranger, fault, cause
):
    theirs = {
        "authority": lambda: stranger.issue("pacs"),
        "host": lambda: site.issue("pacs", host="pacs.example"),
        "date": lambda: site.issue("pacs", not_after=datetime(2020, 1, 1)),
        "no ca_file": lambda: site.issue("pacs"),
    }[fault]()
    ours = TlsSettings(ca_file=None if fault == "no ca_file" else site.file)

    with (
        serving(theirs.model_copy(update={"ca_file": None})) as (address, arrived),
        pytest.raises(OutOfReachError, match=f"its certificate is not accepted .*{cause}"),
    ):
        archive(address, tls=ours).store(parcel)

    assert arrived == []


@pytest.mark.parametrize("has_certificate", [True, False])
def test_a_server_that_rejects_our_certificate_confirms_nothing(
    serving, archive, parcel, site, stranger, has_certificate
):
    ours = stranger.issue("petpacs") if has_certificate else TlsSettings()

    with (
        serving(site.issue("pacs")) as (address, arrived),
        # The server's alert races with its reset of the connection.
        pytest.raises(ArchiveError, match=r"certificate|TLS|connection ended"),
    ):
        archive(address, tls=ours.model_copy(update={"ca_file": site.file})).store(parcel)

    assert arrived == []


def test_a_renewed_certificate_is_used_without_a_restart(serving, archive, parcel, site):
    expired = site.issue("petpacs", not_after=datetime(2020, 1, 1))
    with serving(site.issue("pacs")) as (address, arrived):
        pacs = archive(address, tls=expired)
        with pytest.raises(ArchiveError):
            pacs.store(parcel)
        site.issue("petpacs")
        pacs.store(parcel)
        pacs.rest()

    assert len(arrived) == 1


def test_a_missing_certificate_is_reported_before_any_connection(archive, tmp_path):
    with pytest.raises(SettingsError, match=r"absent\.pem"):
        archive("PACS@127.0.0.1:104", tls={"ca_file": tmp_path / "absent.pem"})
