import pytest
from pydicom import uid
from pynetdicom import build_context

from petpacs.plugin.gateway import running_gateway
from tests.support.peers import Pacs
from tests.support.servers import running_orthanc, running_redis
from tests.support.service import quick_settings
from tests.support.waiting import free_port


@pytest.fixture
def doctor(petpacs, tmp_path, monkeypatch):
    """Gives the exit status, and each line's health and words by its subject."""
    monkeypatch.setenv("COLUMNS", "500")

    def run(text, *flags):
        (tmp_path / "petpacs.toml").write_text(text)
        files = ("--config", tmp_path / "petpacs.toml", "--data-dir", tmp_path / "data")
        outcome = petpacs("doctor", *files, *flags)
        rows = [
            [cell.strip() for cell in line.split("  ") if cell.strip()]
            for line in outcome.out.splitlines()
        ]
        return outcome.status, {row[1]: f"{row[0]}: {row[2]}" for row in rows if len(row) == 3}

    return run


def test_a_new_installation_passes_with_advice_and_is_left_untouched(doctor, tmp_path):
    status, lines = doctor("intake.min_free_mb = 0", "--device", "cpu")

    assert status == 0
    assert list(lines) == ["Disk", "Broker", "Device", "Models", "Results"]
    assert lines["Device"].startswith("ok: cpu")
    assert lines["Models"].startswith("warning: FDG: ")
    assert not (tmp_path / "data").exists()


def test_each_fault_of_the_machine_is_named(doctor):
    status, lines = doctor(f"""
        broker_url = "redis://:hunter2@127.0.0.1:{free_port()}"
        intake.min_free_mb = 1_000_000_000_000
        worker.device = "cuda:99"
        analysis.fdg.model = "absent"
        http.tls.certificate_file = "absent.pem"
        """)

    failed = [subject for subject, line in lines.items() if line.startswith("FAILED")]
    assert (status, failed) == (1, ["Disk", "Broker", "Certificates", "Device", "Models"])
    assert "hunter2" not in str(lines)


def test_it_tells_which_kinds_each_destination_accepts(doctor):
    pacs = Pacs()
    pacs.contexts = [build_context(uid.SecondaryCaptureImageStorage)]
    with pacs:
        status, lines = doctor(f"""
            worker.local = false
            destinations.all = {{ address = "{pacs.address}", objects = ["summary", "seg", "sr"] }}
            destinations.fitting = {{ address = "{pacs.address}", objects = ["summary"] }}
            destinations.down.address = "PACS@127.0.0.1:{free_port()}"
            sources.deaf.address = "{pacs.address}"
            """)

    assert status == 1
    assert "accepts summary, not-processed, but not seg, sr." in lines["Destination all"]
    assert lines["Destination fitting"] == f"ok: {pacs.address} accepts summary, not-processed."
    assert lines["Destination down"].endswith("it does not answer.")
    assert "does not accept Study Root" in lines["Source deaf"]
    assert pacs.offered == []


def test_it_checks_orthanc_by_both_protocols(doctor, tmp_path):
    login = {"AuthenticationEnabled": True, "RegisteredUsers": {"u": "right"}}
    modalities = {"DicomModalities": {"petpacs": ["PETPACS", "127.0.0.1", 11112]}}
    with running_orthanc(tmp_path / "orthanc", dicomweb=True, **login, **modalities) as orthanc:
        web = f'address = "{orthanc.url}", username = "u"'
        _, lines = doctor(f"""
            worker.local = false
            dicom.allowed_callers = ["SCANNER"]
            destinations.dicom.address = "{orthanc.address}"
            destinations.web = {{ {web}, password = "right" }}
            destinations.password = {{ {web}, password = "wrong" }}
            destinations.path = {{ {web.replace("dicom-web", "typo")}, password = "right" }}
            destinations.title.address = "{orthanc.address.replace("ORTHANC", "TYPO")}"
            sources.dicom.address = "{orthanc.address}"
            sources.web = {{ {web}, password = "right" }}
            """)

    healthy = {subject for subject, line in lines.items() if line.startswith("ok")}
    assert healthy - {"Disk"} == {"Broker", "Destination dicom", "Destination web", "Source web"}
    assert "status 401" in lines["Destination password"]
    assert "status 404" in lines["Destination path"]
    assert "check the AE titles" in lines["Destination title"]
    assert "dicom.allowed_callers" in lines["Source dicom"]


def test_on_a_workers_host_it_checks_the_gateway_and_the_token(doctor, tmp_path):
    settings = quick_settings(tmp_path)
    with running_gateway(settings) as gateway, running_redis() as redis:
        text = f'broker_url = "{redis}"\nworker.gateway_url = "{gateway.http_url}"\n'
        status, lines = doctor(text)
        _, with_wrong_token = doctor(text + 'worker.token = "wrong"')

    assert (status, list(lines)) == (0, ["Gateway", "Broker", "Device", "Models"])
    assert with_wrong_token["Gateway"].endswith("refuses this worker's token.")
