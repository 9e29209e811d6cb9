import httpx
import pytest
import requests
from dicomweb_client.web import DICOMwebClient
from pydicom import Dataset

from petpacs.plugin.dicomweb import stow
from petpacs.plugin.gateway import running_gateway
from tests.support.peers import SLICES, as_file, small_study
from tests.support.service import quick_settings, wait_for_job
from tests.support.waiting import wait_for
from tests.support.web import MULTIPART, multipart


@pytest.fixture
def settings(tmp_path):
    return quick_settings(tmp_path, dicom={"max_object_mb": 1})


def post(gateway, settings, body, path="/studies", role="sender", **headers):
    token = (settings.tokens_dir / role).read_text().strip()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": MULTIPART, **headers}
    url = f"{gateway.http_url}/dicom-web{path}"
    return httpx.post(url, content=body, headers=headers, trust_env=False, verify=False, timeout=60)


def kept_files(settings):
    return {path.read_bytes() for path in (settings.data_dir / "objects").glob("??/*")}


@pytest.mark.parametrize("accept", ["application/dicom+json", "application/dicom+xml"])
def test_a_study_from_dicomweb_client_becomes_a_job(gateway, settings, accept):
    pet, _ = small_study()
    with requests.Session() as session:
        session.trust_env = False
        session.auth = ("anyone", (settings.tokens_dir / "sender").read_text().strip())
        client = DICOMwebClient(
            f"{gateway.http_url}/dicom-web", session, headers={"Accept": accept}
        )

        reply = client.store_instances(pet)

    listed = [one.ReferencedSOPInstanceUID for one in reply.ReferencedSOPSequence]
    assert listed == [image.SOPInstanceUID for image in pet]
    assert f"{SLICES} PET" in wait_for_job(gateway.reports).events[0].detail


def test_the_reply_tells_the_stored_from_the_failed(gateway, settings):
    good, stranger = small_study(1)[0][0], small_study(2)[0][0]
    path = f"/studies/{good.StudyInstanceUID}"

    reply = post(gateway, settings, multipart(b"junk", as_file(good), as_file(stranger)), path)

    receipt = Dataset.from_json(reply.json())
    failed = [
        (one.ReferencedSOPInstanceUID, one.FailureReason) for one in receipt.FailedSOPSequence
    ]
    assert reply.status_code == 202
    assert failed == [("", 0xC000), (stranger.SOPInstanceUID, 0x0110)]
    assert receipt.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == good.SOPInstanceUID
    assert kept_files(settings) == {as_file(good)}


def test_bad_requests_store_nothing(gateway, settings):
    file = as_file(small_study()[0][0])

    def status(body, *arguments, **options):
        return post(gateway, settings, body, *arguments, **options).status_code

    assert status(multipart(b"junk")) == 409
    assert status(multipart()) == 400
    assert status(multipart(file)[:-100]) == 400
    assert status(multipart(file + bytes(1_100_000))) == 413
    assert status(file, **{"Content-Type": "application/dicom"}) == 415
    assert status(multipart(file), "/aets/MUCH_TOO_LONG_FOR_A_TITLE/studies") == 400
    assert status(multipart(file), Authorization="") == 401
    assert status(multipart(file), role="worker") == 401
    assert kept_files(settings) == set()


def test_an_object_is_on_disk_before_the_body_has_ended(gateway, settings):
    files = [as_file(image) for image in small_study()[0][:2]]
    body = multipart(*files)

    def trickle():
        yield body[:-100]
        wait_for(lambda: kept_files(settings) == {files[0]})
        yield body[-100:]

    assert post(gateway, settings, trickle()).status_code == 200
    assert kept_files(settings) == set(files)


def test_too_many_objects_and_a_stalled_sender_are_cut_off(gateway, settings, monkeypatch, caplog):
    monkeypatch.setattr(stow, "MAX_OBJECTS", 2)
    assert post(gateway, settings, multipart(b"a", b"b", b"c")).status_code == 413
    monkeypatch.setattr(stow, "STALL_SECONDS", 0.05)

    def stall():
        yield b"--edge"
        wait_for(lambda: "The upload broke off" in caplog.text)

    assert post(gateway, settings, stall()).status_code == 400


def test_a_full_disk_asks_the_sender_to_try_again(tmp_path):
    settings = quick_settings(tmp_path, intake={"min_free_mb": 10**12})
    with running_gateway(settings) as gateway:
        reply = post(gateway, settings, multipart(as_file(small_study()[0][0])))

    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "60")
    assert Dataset.from_json(reply.json()).FailedSOPSequence[0].FailureReason == 0xA700


def test_the_token_and_the_url_stand_in_for_ae_titles(tmp_path):
    titles = {"calling_ae_titles": ["WARD"], "called_ae_titles": ["TRIAL"]}
    routes = [{"name": "trial", "destinations": [], **titles}, {"name": "rest", "destinations": []}]
    settings = quick_settings(tmp_path, routes=routes)
    body = multipart(*map(as_file, small_study()[0]))
    with running_gateway(settings) as gateway:
        (settings.tokens_dir / "sender.ward").write_text("w" * 32)
        post(gateway, settings, body, "/aets/TRIAL/studies", role="sender.ward")
        job = wait_for_job(gateway.reports)

    assert "by 'trial' to no destination" in [event.detail for event in job.events]
