"""Both listeners with TLS and client certificates."""

import socket
import subprocess
import threading
from datetime import datetime

import httpx
import pytest
from pynetdicom import AE, build_context
from pynetdicom.sop_class import Verification

from petpacs.config.errors import SettingsError
from petpacs.config.gateway_client import gateway_client
from petpacs.config.settings import Role
from petpacs.config.tls import TlsSettings
from petpacs.plugin.gateway import running_gateway
from petpacs.worker.service.client import GatewayClient, StoppingError
from tests.support.certificates import Authority
from tests.support.peers import as_file
from tests.support.programs import program
from tests.support.service import WORKER, quick_settings, tiny_study, wait_for_job
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ours"))


@pytest.fixture(scope="module")
def callers(authority, tmp_path_factory):
    stranger = Authority(tmp_path_factory.mktemp("theirs")).issue("stranger")
    past = {"not_before": datetime(2020, 1, 1), "not_after": datetime(2021, 1, 1)}
    return {
        "known": authority.issue("known"),
        "expired": authority.issue("expired", **past),
        "stranger": stranger.model_copy(update={"ca_file": authority.file}),
        "anonymous": TlsSettings(ca_file=authority.file),
    }


@pytest.fixture(scope="module")
def settings(authority, tmp_path_factory):
    tls = {"tls": authority.issue("gateway")}
    return quick_settings(tmp_path_factory.mktemp("tls"), dicom=tls, http=tls | {"local_port": 0})


@pytest.fixture(scope="module")
def gateway(settings):
    with running_gateway(settings) as gateway:
        yield gateway


def test_dcmtk_sends_a_study_while_another_peer_is_silent(gateway, callers, tmp_path):
    for index, image in enumerate(tiny_study(1)):
        (tmp_path / f"{index}.dcm").write_bytes(as_file(image))
    tls = callers["known"]
    options = ["+tls", tls.key_file, tls.certificate_file, "+cf", tls.ca_file, "+sd"]

    with socket.create_connection(("127.0.0.1", gateway.dicom_port)):
        address = ["127.0.0.1", str(gateway.dicom_port)]
        subprocess.run([program("storescu"), *options, *address, tmp_path], check=True)

    assert wait_for_job(gateway.reports).state == "queued"


@pytest.mark.parametrize(
    ("caller", "cause"),
    [
        ("expired", "certificate has expired"),
        ("stranger", "unable to get local issuer"),
        ("anonymous", "PEER_DID_NOT_RETURN_A_CERTIFICATE"),
        ("plain", "WRONG_VERSION_NUMBER"),
    ],
)
def test_dicom_refuses_other_callers_and_says_why(gateway, callers, caller, cause):
    tls = (callers[caller].client_context(), "127.0.0.1") if caller in callers else None

    association = AE().associate(
        "127.0.0.1", gateway.dicom_port, [build_context(Verification)], tls_args=tls
    )

    assert not association.is_established
    wait_for(lambda: any(cause in event.detail for event in gateway.reports.audit()))


def test_http_takes_only_known_certificates_and_still_wants_a_token(gateway, callers):
    def get(caller, url=gateway.http_url):
        context = callers[caller].client_context()
        return httpx.get(f"{url}/api/jobs", verify=context, trust_env=False, timeout=60)

    assert get("known").status_code == 401
    for caller in ("expired", "stranger", "anonymous"):
        with pytest.raises(httpx.TransportError):
            get(caller)
    with pytest.raises(httpx.TransportError):
        get("known", gateway.http_url.replace("https", "http"))


def test_commands_on_the_gateways_machine_need_no_certificate(gateway, settings):
    with gateway_client(settings.model_copy(update={"http": gateway.http}), Role.ADMIN) as client:
        assert client.get("/api/jobs").status_code == 200


@pytest.mark.parametrize(("host", "trusts_us"), [("127.0.0.1", False), ("localhost", True)])
def test_a_worker_gives_its_token_only_to_the_gateway_that_it_expects(
    gateway, settings, callers, tmp_path, caplog, host, trusts_us
):
    tls = callers["known"]
    if not trusts_us:
        tls = tls.model_copy(update={"ca_file": Authority(tmp_path).file})
    worker = {"gateway_url": f"https://{host}:{gateway.http.port}", "token": "x", "tls": tls}
    stopping = threading.Event()
    stopping.set()

    with pytest.raises(StoppingError):
        GatewayClient(quick_settings(tmp_path, worker=worker), stopping).hello(WORKER)
    assert "CERTIFICATE_VERIFY_FAILED" in caplog.text


@pytest.mark.parametrize("table", ["dicom", "http"])
def test_a_wrong_file_is_named_at_the_start(callers, tmp_path, table):
    for key_file, cause in [
        (callers["expired"].key_file, "MISMATCH"),
        (tmp_path / "key", "No such"),
    ]:
        tls = callers["known"].model_copy(update={"key_file": key_file})
        settings = quick_settings(tmp_path, **{table: {"tls": tls}})

        with (
            pytest.raises(SettingsError, match=f"{key_file}: .*{cause}"),
            running_gateway(settings),
        ):
            pass
