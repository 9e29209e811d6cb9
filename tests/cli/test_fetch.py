"""`petpacs fetch` with a real `petpacs serve`, whose log must name no patient."""

from datetime import date

import httpx

from petpacs.plugin.gateway import running_gateway
from tests.support import service
from tests.support.peers import PATIENT_ID_PREFIX, PATIENT_NAME, as_file, small_study
from tests.support.scripted import Script
from tests.support.servers import running_orthanc
from tests.support.waiting import free_port
from tests.support.web import MULTIPART, Reply, WebServer, multipart

ACCESSION = "PRIVATE-ACCESSION"


def test_studies_are_fetched_and_no_log_line_names_them(petpacs, tmp_path):
    pet, ct = small_study(AccessionNumber=ACCESSION, StudyDate=f"{date.today():%Y%m%d}")
    uids = [pet[0].StudyInstanceUID, pet[0].SeriesInstanceUID, pet[0].SOPInstanceUID]
    private = [PATIENT_NAME, PATIENT_ID_PREFIX, ACCESSION, "secret-token", *uids]
    words = " ".join(private)
    indiscreet = Reply(500, words.encode(), "text/plain", [("Warning", words)])
    data = tmp_path / "data"

    with (
        running_orthanc(tmp_path / "orthanc", dicomweb=True) as orthanc,
        WebServer(lambda _: indiscreet) as broken,
    ):
        orthanc.upload(pet + ct)
        (tmp_path / "petpacs.toml").write_text(f"""
            log_level = "debug"
            intake = {{ quiet_seconds = 0.5, min_free_mb = 0 }}
            sources.dicom.address = "{orthanc.address}"
            sources.web = {{ address = "{orthanc.url}", poll = true }}
            sources.broken = {{ address = "{broken.url}", token = "secret-token", poll = true }}
            sources.down.address = "http://127.0.0.1:{free_port()}"
            """)
        with service.petpacs(
            *("serve", "--config", tmp_path / "petpacs.toml", "--data-dir", data),
            *("--dicom-port", 0, "--http-port", 0, "--send-to", broken.url),
            log_file=tmp_path / "log",
            script=Script(tmp_path),
        ) as serve:
            modality = ["PETPACS", "127.0.0.1", serve.dicom_port]
            orthanc.http.put("/modalities/petpacs", json=modality).raise_for_status()
            gateway = ("--data-dir", data, "--http-port", httpx.URL(serve.http_url).port)
            serve.wait_for_log("fetched: ")
            outcomes = {
                source: petpacs("fetch", "--accession", ACCESSION, "--source", source, *gateway)
                for source in ("dicom", "web", "broken", "down", "typo")
            }
            unknown = petpacs("fetch", "--study-uid", uids[1], "--source", "web", *gateway)
            httpx.post(
                f"{serve.http_url}/dicom-web/studies/{uids[0]}",
                content=multipart(words.encode(), as_file(pet[0]))[:-20],
                headers={"Content-Type": MULTIPART},
                auth=("", (data / "tokens" / "sender").read_text().strip()),
                trust_env=False,
                timeout=60,
            )
            serve.wait_for_log("not delivered: to pacs, because it answered with HTTP status 500")

    count = len(pet + ct)
    for source in ("dicom", "web"):
        assert outcomes[source][:2] == (
            0,
            f"Fetched {count} images from {source}. Their analysis follows.\n",
        )
    assert "status 500. The gateway will go on trying." in outcomes["broken"].err
    assert "it does not answer" in outcomes["down"].err
    assert "Choose one of: dicom, web, broken, down." in outcomes["typo"].err
    assert (unknown.status, "no study with this UID" in unknown.err) == (1, True)
    assert "Refused an upload" in serve.log
    assert [word for word in private if word in serve.log] == []


def test_mistakes_are_explained(petpacs, tmp_path):
    settings = service.quick_settings(tmp_path)
    with running_gateway(settings) as gateway:
        flags = ("--data-dir", settings.data_dir, "--http-port", gateway.http.port)
        no_source = petpacs("fetch", "--accession", "A1", *flags)

    assert "[sources.NAME]" in no_source.err
    assert "Is `petpacs serve` running?" in petpacs("fetch", "--accession", "A1", *flags).err
    assert petpacs("fetch", "--accession", "A*", *flags).status == 2
    assert petpacs("fetch", *flags).status == 2
