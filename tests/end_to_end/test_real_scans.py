"""Real scans from DCMTK's storescu, through `petpacs serve`, into a real Orthanc."""

import signal
import subprocess
from contextlib import nullcontext

import httpx
import pytest
from pydicom import dcmread, uid
from pydicom.misc import is_dicom

from tests.support.programs import program
from tests.support.servers import running_orthanc, running_redis
from tests.support.service import RemoteReports, petpacs
from tests.support.validators import dciodvfy_errors
from tests.support.waiting import wait_for


@pytest.mark.parametrize(
    ("broker", "archive", "pet_count", "ct_count"),
    [(nullcontext, "sts-001-raw", 267, None), (running_redis, "ccth-cervix", 234, 296)],
    ids=["embedded", "redis"],
)
def test_valid_results_arrive_in_the_study_of_the_pet(
    tmp_path, real_data, broker, archive, pet_count, ct_count
):
    scan = dicom_files(real_data(archive))
    pet_file = next(file for file in scan if header(file).Modality == "PT")
    pet = header(pet_file)

    with (
        running_orthanc(tmp_path / "orthanc") as orthanc,
        broker() as broker_url,
        petpacs(
            *("serve", "--data-dir", tmp_path / "data", "--dicom-port", 0, "--http-port", 0),
            *("--send-to", orthanc.address, "--quiet-seconds", 1),
            *(("--broker-url", broker_url) if broker_url else ()),
            log_file=tmp_path / "log",
        ) as service,
    ):
        store([pet_file], "ORTHANC", orthanc.dicom_port)
        assert httpx.get(f"{service.http_url}/healthz", trust_env=False).status_code == 200
        store(scan, "PETPACS", service.dicom_port)

        reports = RemoteReports(service.http_url, tmp_path / "data")
        wait_for(lambda: [job.finished for job in reports.latest()] == [True])
        (job,) = reports.latest()
        service.process.send_signal(signal.SIGINT)
        assert service.wait_until_all_gone() == 0

        assert job.state == "done", service.log
        assert job.findings.pet.slice_count == pet_count
        assert (job.findings.ct and job.findings.ct.slice_count) == ct_count
        # Orthanc would file a result with another patient ID or study UID apart from the PET.
        assert len(orthanc.http.get("/studies").json()) == 1
        files = orthanc.download(tmp_path / "stored", StudyInstanceUID=pet.StudyInstanceUID)
        results = [file for file in files if header(file).Modality != "PT"]
        classes = [header(file).SOPClassUID for file in results]
        assert classes.count(uid.SegmentationStorage) == 1
        assert uid.Comprehensive3DSRStorage in classes
        assert classes.count(uid.SecondaryCaptureImageStorage) >= 2
        assert [error for file in results for error in dciodvfy_errors(file)] == []
        assert f"{pet_count} PET" in service.log
        for private in (pet.PatientName, pet.PatientID, pet.StudyInstanceUID):
            assert str(private) not in service.log


def dicom_files(folder):
    return [file for file in sorted(folder.rglob("*")) if file.is_file() and is_dicom(file)]


def header(file):
    return dcmread(file, stop_before_pixels=True)


def store(files, ae_title, port):
    command = [program("storescu"), "--call", ae_title, "127.0.0.1", str(port), *files]
    subprocess.run(command, check=True)
