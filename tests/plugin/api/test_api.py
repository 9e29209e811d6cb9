import threading

import httpx
import pytest
from pydicom import dcmread

from petpacs.config.errors import SettingsError
from petpacs.config.gateway_client import gateway_client
from petpacs.config.settings import Role, Settings
from petpacs.plugin.gateway import running_gateway
from petpacs.plugin.store.trail import REFUSALS_PER_MINUTE, Trail
from petpacs.worker.service.client import GatewayClient
from tests.support.findings import make_findings
from tests.support.scripted import write_results
from tests.support.service import (
    WORKER,
    complete,
    quick_settings,
    submit,
    tiny_study,
    worker_client,
)


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return quick_settings(tmp_path_factory.mktemp("api"))


@pytest.fixture(scope="module")
def gateway(settings):
    with running_gateway(settings) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def get(gateway, settings):
    def get(path, name=None, method="GET", **options):
        token = name and (settings.tokens_dir / name).read_text().strip()
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return client.request(method, path, headers=headers, **options)

    with httpx.Client(base_url=gateway.http_url, trust_env=False, timeout=60) as client:
        yield get


@pytest.mark.parametrize(
    ("path", "role", "status"),
    [
        ("/healthz", None, 200),
        ("/api/jobs", None, 401),
        ("/api/jobs", "worker", 401),
        ("/api/jobs", "sender", 401),
        ("/api/jobs", "admin", 200),
        ("/api/audit", "worker", 401),
        ("/api/fetches", "worker", 401),
        ("/dicom-web/studies", None, 401),
        ("/dicom-web/studies", "worker", 401),
        ("/worker/hello", "sender", 401),
        ("/worker/%2e%2e/api/jobs", "worker", 404),
        ("/api/openapi.json", None, 401),
        ("/api/jobs/unknown", "admin", 404),
        ("/worker/hello", None, 401),
        ("/worker/hello", "admin", 401),
        ("/docs", None, 404),
    ],
)
def test_each_route_needs_its_own_token(get, path, role, status):
    assert get(path, role).status_code == status


def test_an_admin_reads_findings_and_files(gateway, settings, get):
    job = submit(gateway, tiny_study(1))
    complete(gateway, settings, job)

    (report,) = get("/api/jobs?state=done", "admin").json()

    assert report == get(f"/api/jobs/{job.id}", "admin").json()
    assert report["findings"] == make_findings().model_dump(mode="json")
    assert get(f"/api/jobs/{job.id}/files/result.json", "admin").json() == report["findings"]
    assert get(f"/api/jobs/{job.id}/files/other.json", "admin").status_code == 404


def test_a_worker_gets_only_the_images_of_its_job(gateway, settings, tmp_path):
    client = worker_client(gateway, settings)
    own, other = (client.claim(submit(gateway, tiny_study(n)).id, WORKER) for n in (2, 3))

    with pytest.raises(httpx.HTTPStatusError, match="404"):
        client.download(own, other.job.examination.pet.image_keys, tmp_path)


@pytest.mark.parametrize(
    ("number", "flaw"),
    [(10, "no findings"), (11, "other study"), (12, "not DICOM"), (13, "odd name")],
)
def test_flawed_results_are_not_taken(gateway, settings, tmp_path, number, flaw):
    client = worker_client(gateway, settings)
    lease = client.claim(submit(gateway, tiny_study(number)).id, WORKER)
    write_results(lease.job, tmp_path)
    if flaw == "no findings":
        (tmp_path / "result.json").unlink()
    if flaw == "other study":
        result = dcmread(tmp_path / "seg.dcm")
        result.StudyInstanceUID = "2.25.9"
        result.save_as(tmp_path / "seg.dcm")
    if flaw == "not DICOM":
        (tmp_path / "seg.dcm").write_text("text")
    if flaw == "odd name":
        (tmp_path / 'a"\r\n.png').touch()

    with pytest.raises(httpx.HTTPStatusError, match="400"):
        client.upload(lease, tmp_path)
    assert gateway.reports.one(lease.job.id).files == ()


def test_a_worker_with_a_wrong_token_is_told_so(gateway):
    settings = Settings(worker={"gateway_url": gateway.http_url, "token": "wrong"})

    with pytest.raises(SettingsError, match=r"401.*token"):
        GatewayClient(settings, threading.Event()).hello(WORKER)


def test_a_worker_of_another_version_gets_no_job(gateway, settings, monkeypatch):
    job = submit(gateway, tiny_study(5))
    monkeypatch.setattr("petpacs.config.gateway_client.USER_AGENT", "petpacs/0.0.1")

    with pytest.raises(SettingsError, match="another version"):
        worker_client(gateway, settings).claim(job.id, WORKER)
    assert gateway.reports.one(job.id).attempts == 0


def test_a_named_token_works_until_it_is_deleted_and_leaves_its_name(gateway, settings, get):
    job, file = submit(gateway, tiny_study(6)), settings.tokens_dir / "admin.night-shift"
    file.write_text("a-token-of-enough-letters\n")
    start = gateway.reports.audit()[-1].number

    get(f"/api/jobs/{job.id}", file.name)
    report = get(f"/api/jobs/{job.id}/dismiss", file.name, "POST").json()
    file.rename(settings.tokens_dir / "withdrawn")

    assert get("/api/jobs", "withdrawn").status_code == 401
    assert (report["state"], report["dismissed"]) == ("cancelled", True)
    events = get("/api/audit", "admin", params={"after": start}).json()
    assert [one["action"] for one in events if one["actor"] == f"{file.name} at 127.0.0.1"] == [
        "read a job", "cancelled", "dismissed"
    ]  # fmt: skip


@pytest.mark.parametrize("token", ["", "short"])
def test_a_weak_token_opens_nothing(settings, get, token):
    (settings.tokens_dir / "admin.weak").write_text(token)

    assert get("/api/jobs", "admin.weak").status_code == 401


def test_only_senders_may_give_their_token_as_a_password(settings, get):
    def status(path, role):
        return get(path, auth=("anyone", settings.token_file(role).read_text().strip())).status_code

    assert status("/dicom-web/none", Role.SENDER) == 404
    assert status("/api/jobs", Role.ADMIN) == 401


def test_a_body_past_the_limit_is_refused(gateway, settings):
    with gateway_client(settings.model_copy(update={"http": gateway.http}), Role.ADMIN) as client:
        assert client.post("/api/fetches", json="x" * 1_100_000).status_code == 413


def test_strangers_can_neither_flood_the_audit_trail_nor_forge_its_lines(site):
    trail = Trail(site.database)
    for number in range(100):
        trail.note_refusal(f"192.0.2.{number}", "wrong\n\x1b[2J")
        trail.note("admin", "listed jobs")

    events = site.reports.audit()
    assert len(events) == REFUSALS_PER_MINUTE + 1
    assert all(event.detail.isprintable() for event in events)
    assert "go unrecorded" in events[-1].detail
