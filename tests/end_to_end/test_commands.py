"""`petpacs serve` and `petpacs worker` as real processes, with a scripted analysis."""

import os
import signal
import socket

import pytest
from typer.testing import CliRunner

from petpacs.cli.main import app
from petpacs.config.errors import SettingsError
from petpacs.plugin.gateway import running_gateway
from tests.support.certificates import REDIS_PASSWORD, Authority, running_tls_redis
from tests.support.peers import PATIENT_ID_PREFIX, PATIENT_NAME, Pacs, send, small_study
from tests.support.scripted import RESULT_CLASSES, Script
from tests.support.service import (
    RemoteReports,
    petpacs,
    quick_settings,
    submit,
    tiny_study,
)
from tests.support.waiting import wait_for


def serve(folder, pacs):
    return petpacs(
        *("serve", "--data-dir", folder / "data", "--dicom-port", 0, "--http-port", 0),
        *("--send-to", pacs.address, "--quiet-seconds", 0.2),
        log_file=folder / "log",
        script=Script(folder),
        environment={"PETPACS_LOG_LEVEL": "debug", "PETPACS_INTAKE__INCOMPLETE_FACTOR": "500"},
    )


def test_jobs_survive_ctrl_c_and_kill_and_no_patient_is_logged(tmp_path):
    script = Script(tmp_path)
    first, second, refused, crashing = (
        small_study(number, ImageComments=order)[0]
        for number, order in enumerate(["hang once", "hang once", "refuse", "crash"])
    )
    with Pacs() as pacs:
        with serve(tmp_path, pacs) as service:
            send(service.dicom_port, first)
            wait_for(lambda: script.runs)
            with socket.create_connection(("127.0.0.1", service.dicom_port)):
                os.killpg(service.process.pid, signal.SIGINT)
                assert service.wait_until_all_gone() == 0
            log = service.log
            assert "queued: its worker stopped" in log
            assert "Traceback" not in log
            assert "petpacs models install" in log

        with serve(tmp_path, pacs) as service:
            send(service.dicom_port, second)
            wait_for(lambda: len(script.runs) == 3)
            send(service.dicom_port, refused[:6])
            service.process.kill()
            service.wait_until_all_gone()
            log += service.log
        assert list((tmp_path / "data" / "worker-scratch").iterdir()) == []

        with serve(tmp_path, pacs) as service:
            send(service.dicom_port, refused[6:])
            reports = RemoteReports(service.http_url, tmp_path / "data")
            wait_for(lambda: [job.finished for job in reports.latest()] == [True] * 3)
            jobs = reports.latest()[::-1]
            send(service.dicom_port, crashing)
            service.wait_for_log("crashed with ValueError")
            service.process.terminate()
            assert service.wait_until_all_gone() == 0
            log += service.log

    assert [(job.state, job.attempts) for job in jobs] == [("done", 2), ("done", 2), ("refused", 1)]
    assert len(pacs.stored) == 2 * len(RESULT_CLASSES) + 1
    assert f"Job {jobs[0].id} done" in log
    assert "in _analyse" in log
    for private in (PATIENT_NAME, PATIENT_ID_PREFIX, *(job.study_uid for job in jobs)):
        assert private not in log


def test_two_workers_that_share_no_folder_with_the_gateway_split_a_queue_over_tls(tmp_path):
    script, authority = Script(tmp_path), Authority(tmp_path / "certificates")
    server, caller = authority.issue("server"), authority.issue("caller")
    (scratch := tmp_path / "scratch" / "petpacs-scratch-tmpkilled").mkdir(parents=True)
    with running_tls_redis(server) as broker_url, Pacs() as pacs:
        settings = quick_settings(
            tmp_path,
            pacs,
            broker_url=broker_url,
            broker={"tls": caller, "password": REDIS_PASSWORD},
            http={"tls": server, "local_port": 0},
        )
        script.gate.touch()
        with (
            running_gateway(settings) as gateway,
            petpacs(
                *("worker", "--gateway-url", gateway.http_url, "--broker-url", broker_url),
                *("--data-dir", tmp_path / "none", "--device", "cuda:0,cuda:1"),
                log_file=tmp_path / "log",
                script=script,
                environment={
                    "PETPACS_WORKER__TOKEN": settings.token_file("worker").read_text(),
                    "PETPACS_WORKER__TLS": caller.model_dump_json(exclude_none=True),
                    "PETPACS_BROKER__TLS": caller.model_dump_json(exclude_none=True),
                    "PETPACS_BROKER__PASSWORD": REDIS_PASSWORD,
                    "PETPACS_LOG_LEVEL": "debug",
                    "TMPDIR": str(scratch.parent),
                },
            ) as workers,
        ):
            jobs = [submit(gateway, tiny_study(number)) for number in range(6)]
            wait_for(lambda: len(script.runs) == 2)
            script.gate.unlink()
            wait_for(lambda: all(job.state == "done" for job in gateway.reports.latest()))
            workers.process.terminate()
            assert workers.wait_until_all_gone() == 0

    assert sorted(run.job_id for run in script.runs) == sorted(job.id for job in jobs)
    assert {run.device for run in script.runs} == {"cuda:0", "cuda:1"}
    assert len(pacs.stored) == 6 * len(RESULT_CLASSES)
    assert list(scratch.parent.iterdir()) == []
    assert REDIS_PASSWORD not in workers.log


@pytest.fixture
def mistake(tmp_path, monkeypatch):
    """The message of a command that cannot start."""
    monkeypatch.setattr("petpacs.config.logs.configure_logging", lambda level: None)

    def mistake(command, *arguments):
        result = CliRunner().invoke(app, [command, "--data-dir", str(tmp_path), *arguments])
        assert isinstance(result.exception, SettingsError)
        return str(result.exception)

    return mistake


@pytest.mark.parametrize(
    "flags", [("--dicom-port", "--http-port"), ("--http-port", "--dicom-port")]
)
def test_a_port_in_use(mistake, flags):
    with socket.create_server(("127.0.0.1", 0)) as other_program:
        port = str(other_program.getsockname()[1])

        message = mistake("serve", flags[0], port, flags[1], "0")

    assert f"port {port}: Address already in use. Choose another with {flags[0]}." in message


@pytest.mark.parametrize(
    ("destination", "expected"),
    [("pacs:104", "AET@HOST:PORT"), ("http://u:p@pacs.example/dicom-web", "no user")],
)
def test_a_wrong_destination(mistake, destination, expected):
    message = mistake("serve", "--send-to", destination)

    assert "--send-to" in message
    assert expected in message


def test_a_worker_without_a_token(mistake):
    assert "PETPACS_WORKER__TOKEN" in mistake("worker")


def test_a_worker_without_its_model_says_so_and_leaves_the_job(tmp_path):
    settings = quick_settings(tmp_path, analysis={"fdg": {"model": "missing"}})
    with running_gateway(settings) as gateway:
        job = submit(gateway, small_study()[0])
        flags = ("--data-dir", settings.data_dir, "--gateway-url", gateway.http_url)
        with petpacs("worker", *flags, log_file=tmp_path / "log") as worker:
            assert worker.wait_until_all_gone() == 1

        (message,) = worker.log.splitlines()
        assert message.startswith("petpacs: The worker cannot start. The model 'missing'")
        assert gateway.reports.one(job.id).attempts == 0
