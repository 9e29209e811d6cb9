"""The DICOMweb client against servers that bend the standard."""

import pytest

from petpacs.plugin.archives import web
from petpacs.plugin.archives.archive import Level, OutOfReachError, TurnedDownError
from tests.support.peers import as_file
from tests.support.waiting import free_port
from tests.support.web import MULTIPART, Reply, WebServer, json_reply, multipart


def stored(image, **options):
    item = {"00081155": {"vr": "UI", "Value": [image.SOPInstanceUID]}}
    return json_reply({"00081199": {"vr": "SQ", "Value": [item]}}, **options)


def failed(status):
    item = {"00081197": {"vr": "US", "Value": [0x0122]}}
    return json_reply({"00081198": {"vr": "SQ", "Value": [item]}}, status=status)


def studies(numbers):
    return json_reply([{"0020000D": {"vr": "UI", "Value": [f"1.{one}"]}} for one in numbers])


def test_the_stored_bytes_go_to_the_named_host_and_port(archive, parcel, image, monkeypatch):
    with WebServer() as proxy, WebServer(lambda _: stored(image)) as server:
        monkeypatch.setenv("http_proxy", f"http://{proxy.host}")
        monkeypatch.setenv("no_proxy", "")
        archive(server.url + "/").store(parcel)

    (request,) = server.requests
    assert (request.target, request.headers["Host"]) == ("/dicom-web/studies", server.host)
    assert parcel.path.read_bytes() in request.body
    assert proxy.requests == []


def test_a_reply_whose_type_has_a_charset_is_read(archive, parcel, image):
    reply = stored(image, content_type="application/dicom+json; charset=UTF-8")
    with WebServer(lambda _: reply) as server:
        archive(server.url).store(parcel)

    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("reply", "error", "words"),
    [
        (failed(202), TurnedDownError, "refused the object with reason 0x0122"),
        (failed(409), TurnedDownError, "refused the object with reason 0x0122"),
        (Reply(409, b"No", "text/plain"), TurnedDownError, "status 409"),
        (Reply(200), TurnedDownError, "does not list"),
        (Reply(200, b"<html>Log in</html>", "text/html"), TurnedDownError, "does not list"),
        (Reply(200, b"{broken"), TurnedDownError, "not DICOMweb"),
        (Reply(200, b"<broken", "application/dicom+xml"), TurnedDownError, "not DICOMweb"),
        (Reply(413), TurnedDownError, "status 413"),
        (None, TurnedDownError, "ended before it confirmed"),
        (Reply(401), OutOfReachError, "check the token"),
        (Reply(503), OutOfReachError, "status 503"),
        (Reply(307, headers=[("Location", "/other")]), OutOfReachError, "redirects"),
    ],
)
def test_only_a_listed_object_counts_as_stored(archive, parcel, reply, error, words):
    with WebServer(lambda _: reply) as server, pytest.raises(error, match=words):
        archive(server.url).store(parcel)

    assert len(server.requests) == 1


def test_a_server_that_is_down_is_out_of_reach(archive, parcel):
    with pytest.raises(OutOfReachError, match="it does not answer"):
        archive(f"http://127.0.0.1:{free_port()}").store(parcel)


def test_a_password_comes_from_the_environment(archive, monkeypatch):
    monkeypatch.setenv("PACS_PASSWORD", "open sesame")
    with WebServer() as server:
        pacs = archive(server.url, username="Aladdin", password={"env": "PACS_PASSWORD"})
        pacs.find(Level.STUDY, {})

    # The example of RFC 7617.
    assert server.requests[0].headers["Authorization"] == "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="


def test_a_token_is_read_from_its_file_for_each_request(archive, tmp_path):
    file = tmp_path / "token"
    file.write_text("first\n")
    with WebServer() as server:
        pacs = archive(server.url, token={"file": file})
        pacs.find(Level.STUDY, {})
        file.write_text("renewed\n")
        pacs.find(Level.STUDY, {})
        file.unlink()
        with pytest.raises(OutOfReachError, match="credentials for it are unusable"):
            pacs.find(Level.STUDY, {})

    sent = [request.headers["Authorization"] for request in server.requests]
    assert sent == ["Bearer first", "Bearer renewed"]


def test_a_search_gets_every_page_of_a_server_with_smaller_ones(archive):
    with WebServer(lambda request: studies(range(7)[int(request.query["offset"]) :][:3])) as server:
        found = archive(server.url).find(Level.STUDY, {"AccessionNumber": "A&B=1 #"})

    assert [match["StudyInstanceUID"] for match in found] == [f"1.{one}" for one in range(7)]
    assert server.requests[0].query["AccessionNumber"] == "A&B=1 #"


def test_a_search_ends_if_the_server_ignores_the_offset(archive):
    with WebServer(lambda _: studies(range(3))) as server:
        assert len(archive(server.url).find(Level.STUDY, {})) == 3
        server.answer = lambda _: studies(range(web.PAGE_SIZE))
        with pytest.raises(TurnedDownError, match="only the first page"):
            archive(server.url).find(Level.STUDY, {})


def test_a_search_without_end_is_given_up(archive):
    def endless(request):
        offset = int(request.query["offset"])
        return studies(range(offset, offset + 5000))

    with WebServer(endless) as server, pytest.raises(TurnedDownError, match="over 20,000"):
        archive(server.url).find(Level.STUDY, {})


def test_the_size_limit_is_for_each_object_and_not_the_series(archive, image):
    image.EncapsulatedDocument = bytes(500_000)
    fitting = as_file(image)
    image.EncapsulatedDocument = bytes(1_500_000)
    body = multipart(*[fitting] * 4, as_file(image))
    kept = []

    with (
        WebServer(lambda _: Reply(200, body, MULTIPART)) as server,
        pytest.raises(TurnedDownError, match="over 1 MB"),
    ):
        archive(server.url).retrieve("1.2", "1.3", kept.append)

    assert kept == [fitting] * 4


@pytest.mark.parametrize("states_its_length", [True, False])
def test_no_half_of_an_object_is_kept_from_a_broken_download(archive, image, states_its_length):
    body = multipart(as_file(image), as_file(image))
    headers = [("Content-Length", len(body))] if states_its_length else []
    kept = []

    with (
        WebServer(lambda _: Reply(200, body[:-100], MULTIPART, headers)) as server,
        pytest.raises(TurnedDownError, match="ended before"),
    ):
        archive(server.url).retrieve("1.2", "1.3", kept.append)

    assert set(kept) <= {as_file(image)}
