"""DICOMweb in both directions, C-FIND and C-MOVE, against a real Orthanc."""

from datetime import date

import numpy as np
import pytest
from pydicom import dcmread, uid

from petpacs.plugin.fetching.messages import FetchRequest
from petpacs.plugin.gateway import running_gateway
from tests.support import scripted
from tests.support.peers import SLICES, small_study
from tests.support.servers import running_orthanc
from tests.support.service import WORKER, quick_settings, submit, wait_for_job, worker_client
from tests.support.waiting import wait_for
from tests.support.web import Reply, WebServer

LOGIN = {"username": "petpacs", "password": "orthanc-password"}


@pytest.fixture(scope="module")
def no_captures(tmp_path_factory):
    """While this file exists, Orthanc fails to store secondary captures, yet answers 200."""
    return tmp_path_factory.mktemp("filter") / "no captures"


@pytest.fixture(scope="module")
def server(tmp_path_factory, no_captures):
    script = no_captures.with_name("filter.lua")
    script.write_text(f"""
        function ReceivedInstanceFilter(dicom)
          local is_capture = dicom.SOPClassUID == '{uid.SecondaryCaptureImageStorage}'
          assert(not (is_capture and io.open('{no_captures}')))
          return true
        end""")
    with running_orthanc(
        tmp_path_factory.mktemp("archive") / "orthanc",
        dicomweb=True,
        LuaScripts=[str(script)],
        AuthenticationEnabled=True,
        RegisteredUsers={LOGIN["username"]: LOGIN["password"]},
    ) as orthanc:
        orthanc.http.auth = tuple(LOGIN.values())
        yield orthanc


@pytest.fixture
def orthanc(server):
    for patient in server.http.get("/patients").json():
        server.http.delete(f"/patients/{patient}")
    return server


@pytest.fixture(params=["DICOMweb", "DICOM"])
def source(request, orthanc):
    if request.param == "DICOM":
        return {"address": orthanc.address}
    return {"address": orthanc.url, **LOGIN}


def introduce(gateway, orthanc, ae_title="PETPACS"):
    modality = {"AET": ae_title, "Host": "127.0.0.1", "Port": gateway.dicom_port}
    orthanc.http.put(f"/modalities/{ae_title}", json=modality).raise_for_status()


def finish(gateway, settings, job, folder, extra_bytes=b""):
    """Play the worker. Gives the results' paths."""
    client = worker_client(gateway, settings)
    lease = client.claim(job.id, WORKER)
    folder.mkdir()
    scripted.write_results(lease.job, folder)
    for path in folder.glob("*.dcm"):
        result = dcmread(path)
        result.PatientID, result.SeriesInstanceUID = "1", uid.generate_uid()
        result.EncapsulatedDocument = extra_bytes
        result.save_as(path)
    client.upload(lease, folder)
    return sorted(folder.glob("*.dcm"))


def contents(paths):
    return sorted(path.read_bytes() for path in paths)


def test_orthanc_sends_a_study_by_stow(orthanc, tmp_path):
    pet, ct = small_study()
    orthanc.upload(pet + ct)
    settings = quick_settings(tmp_path)
    with running_gateway(settings) as gateway:
        token = (settings.tokens_dir / "sender").read_text().strip()
        peer = {"Url": f"{gateway.http_url}/dicom-web/", "Username": "orthanc", "Password": token}
        orthanc.http.put("/dicom-web/servers/petpacs", json=peer).raise_for_status()
        order = {"Resources": orthanc.http.get("/studies").json()}
        orthanc.http.post("/dicom-web/servers/petpacs/stow", json=order).raise_for_status()
        job = wait_for_job(gateway.reports)

    assert f"{SLICES} PET and {len(ct)} CT images" in job.events[0].detail
    kept = (settings.data_dir / "objects").glob("??/*")
    assert contents(kept) == contents(orthanc.download(tmp_path / "theirs"))


def test_a_polled_study_and_its_late_ct_each_give_a_job(orthanc, source, tmp_path):
    pet, ct = small_study(StudyDate=f"{date.today():%Y%m%d}")
    orthanc.upload(pet + small_study(2, StudyDate="20200101")[0][:1])
    settings = quick_settings(
        tmp_path, sources={"pacs": source | {"poll": True, "poll_seconds": 0.5}}
    )

    with running_gateway(settings) as gateway:
        introduce(gateway, orthanc)
        first = wait_for_job(gateway.reports)
        orthanc.upload(ct)
        last = wait_for_job(gateway.reports, lambda job: f"{len(ct)} CT" in job.events[0].detail)
        studies = {fetch.study_uid for fetch in gateway.fetches.latest()}

    assert f"{SLICES} PET and 0 CT" in first.events[0].detail
    assert last.supersedes
    assert studies == {pet[0].StudyInstanceUID}


def test_a_study_is_fetched_by_its_accession_number(orthanc, source, tmp_path):
    pet, ct = small_study(AccessionNumber="2026/1")
    orthanc.upload(pet + ct + small_study(2, AccessionNumber="2026/10")[0][:1])
    settings = quick_settings(tmp_path, sources={"pacs": source})

    with running_gateway(settings) as gateway:
        introduce(gateway, orthanc)
        fetch = gateway.fetches.request(FetchRequest(accession_number="2026/1"), "admin")
        job = wait_for_job(gateway.reports)
        fetch = gateway.fetches.one(fetch.id)

    assert (fetch.state, fetch.images) == ("done", len(pet + ct))
    assert f"{SLICES} PET and {len(ct)} CT images" in job.events[0].detail
    kept = map(dcmread, (settings.data_dir / "objects").glob("??/*"))
    pixels = {image.SOPInstanceUID: image.PixelData for image in kept}
    assert pixels == {image.SOPInstanceUID: image.PixelData for image in pet + ct}


def test_a_move_waits_until_orthanc_knows_its_destination(orthanc, tmp_path):
    pet, _ = small_study()
    orthanc.upload(pet)
    source = {"address": orthanc.address, "called_ae_title": "UNKNOWN"}
    settings = quick_settings(tmp_path, sources={"pacs": source})
    with running_gateway(settings) as gateway:
        introduce(gateway, orthanc)
        fetch = gateway.fetches.request(FetchRequest(study_uid=pet[0].StudyInstanceUID), "admin")
        problem = wait_for(lambda: gateway.fetches.one(fetch.id).problem)
        introduce(gateway, orthanc, "UNKNOWN")
        wait_for_job(gateway.reports)

    assert "C-MOVE" in problem


def test_an_object_that_orthanc_fails_to_store_is_sent_again_and_blocks_no_other(
    orthanc, tmp_path, no_captures
):
    settings = quick_settings(tmp_path, destinations={"pacs": {"address": orthanc.url, **LOGIN}})
    no_captures.touch()

    with running_gateway(settings) as gateway:
        results = finish(gateway, settings, submit(gateway, small_study()[0]), tmp_path / "ours")
        job = wait_for_job(
            gateway.reports,
            lambda job: all(one.state == "confirmed" or one.problem for one in job.deliveries),
        )
        in_part = orthanc.download(tmp_path / "in part")
        no_captures.unlink()
        wait_for_job(gateway.reports, lambda job: job.finished)

    assert [dcmread(path).SOPClassUID for path in in_part] == [uid.SegmentationStorage]
    assert {one.file: one.problem for one in job.deliveries} == {
        "capture.dcm": "its reply does not list the object as stored",
        "seg.dcm": None,
    }
    assert contents(orthanc.download(tmp_path / "whole")) == contents(results)


def test_an_upload_over_1_mb_is_whole_when_it_is_tried_again(orthanc, tmp_path):
    def busy_at_first(request):
        if len(proxy.requests) <= 2:
            return Reply(503)
        headers = {name: request.headers[name] for name in ("Content-Type", "Accept")}
        reply = orthanc.http.post(request.target, content=request.body, headers=headers)
        return Reply(reply.status_code, reply.content, reply.headers["Content-Type"])

    noise = np.random.default_rng(0).bytes(3_000_000)
    with WebServer(busy_at_first) as proxy:
        settings = quick_settings(tmp_path, destinations={"pacs": {"address": proxy.url}})
        with running_gateway(settings) as gateway:
            job = submit(gateway, small_study()[0])
            results = finish(gateway, settings, job, tmp_path / "ours", noise)
            wait_for_job(gateway.reports, lambda job: job.finished)

    assert [noise in request.body for request in proxy.requests] == [True] * (2 + len(results))
    assert contents(orthanc.download(tmp_path / "theirs")) == contents(results)
