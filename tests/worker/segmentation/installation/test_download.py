"""Downloads from a real server that breaks off, forgets and changes its files."""

import random
import ssl
from unittest.mock import Mock

import pytest
import trustme

from petpacs.config.errors import ModelError
from petpacs.config.progress import silent
from petpacs.worker.segmentation.installation import download as download_module
from petpacs.worker.segmentation.installation.download import download
from tests.support.downloads import file_server

CONTENT = random.Random(0).randbytes(300_000)


@pytest.fixture
def server(tmp_path):
    with file_server(tmp_path / "served") as server:
        (server.folder / "model.zip").write_bytes(CONTENT)
        yield server


@pytest.fixture
def fetch(server, tmp_path):
    def content(url=f"{server.url}/model.zip", progress=silent):
        return download(url, tmp_path / "downloads", progress).read_bytes()

    return content


def interrupt(server, fetch):
    server.breaks = [100_000, 0, 0, 0]
    with pytest.raises(ModelError, match="goes on from where this one stopped"):
        fetch()
    server.requests.clear()


def test_a_download_goes_on_after_each_break_and_reports_its_progress(server, fetch):
    server.breaks, progress = [70_000] * 4, Mock()

    assert fetch(progress=progress) == CONTENT
    starts = [None, *(f"bytes={70_000 * count}-" for count in range(1, 5))]
    assert [wanted for _, wanted in server.requests] == starts
    assert progress.call_args.args[1:] == (len(CONTENT), len(CONTENT))


def test_the_next_run_fetches_only_the_rest_and_a_third_nothing(server, fetch):
    interrupt(server, fetch)

    assert fetch() == fetch() == CONTENT
    assert server.requests == [("/model.zip", "bytes=100000-")]


def test_a_server_that_cannot_resume_sends_it_all(server, fetch):
    interrupt(server, fetch)
    server.resumes = False

    assert fetch() == CONTENT


def test_a_server_that_never_gets_further_is_given_up(server, fetch):
    server.resumes, server.breaks = False, [1000] * 100

    with pytest.raises(ModelError, match="Cannot download"):
        fetch()
    assert len(server.requests) == 4


def test_two_versions_of_a_file_are_never_joined(server, fetch):
    interrupt(server, fetch)
    (server.folder / "model.zip").write_bytes(CONTENT[::-1])

    assert fetch() == CONTENT[::-1]


def test_a_part_that_is_too_long_is_dropped(server, fetch, tmp_path):
    interrupt(server, fetch)
    next((tmp_path / "downloads").glob("*.part")).write_bytes(CONTENT * 2)

    assert fetch() == CONTENT


def test_a_redirect_is_followed_and_resumed(server, fetch):
    server.redirects, server.breaks = {"/latest": "/model.zip"}, [None, 5000]

    assert fetch(f"{server.url}/latest") == CONTENT
    assert server.requests[-1] == ("/model.zip", "bytes=5000-")


def test_https_is_verified_and_never_left(server, fetch, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with file_server(server.folder, context) as secure:
        with pytest.raises(ModelError, match="CERTIFICATE_VERIFY_FAILED"):
            fetch(f"{secure.url}/model.zip")
        authority.cert_pem.write_to_path(tmp_path / "authority.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
        assert fetch(f"{secure.url}/model.zip") == CONTENT

        secure.redirects = {"/latest": f"{server.url}/model.zip"}
        with pytest.raises(ModelError, match="redirects from HTTPS"):
            fetch(f"{secure.url}/latest")
    assert server.requests == []


def test_an_error_names_the_status_but_not_the_password(server, fetch):
    with pytest.raises(ModelError, match="it answered 404") as failure:
        fetch(server.url.replace("//", "//mirror:secret@") + "/other.zip")
    assert "secret" not in str(failure.value)


def test_a_file_past_the_limit_is_refused_before_it_is_fetched(fetch, tmp_path, monkeypatch):
    monkeypatch.setattr(download_module, "LARGEST_BYTES", 1000)

    with pytest.raises(ModelError, match="is larger than"):
        fetch()
    assert list((tmp_path / "downloads").iterdir()) == []
