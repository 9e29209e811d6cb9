"""The service under test: its settings, its jobs, and its commands as real processes."""

import copy
import functools
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from petpacs.config.models_folder import MODELS_VARIABLE, models_folder
from petpacs.config.protocol import WorkerIdentity
from petpacs.config.settings import Settings, WorkerSettings
from petpacs.plugin.jobs.reports import JobReport
from petpacs.worker.service.client import GatewayClient
from tests.support.peers import send, small_study
from tests.support.real_data import REPOSITORY
from tests.support.scripted import write_results
from tests.support.waiting import wait_for

WORKER = WorkerIdentity(name="test")
TINY_SLICES = 4


def quick_settings(folder, pacs=None, **tables):
    """Free ports and short waits. `tables` add to the tables of a configuration file."""
    values = {
        "data_dir": folder / "data",
        "dicom": {"port": 0},
        "http": {"port": 0},
        "intake": {"quiet_seconds": 0.2, "incomplete_factor": 500, "min_free_mb": 0},
        "worker": {"min_free_mb": 0},
        "delivery": {"first_retry_seconds": 0.05, "longest_retry_seconds": 0.2},
        "destinations": {"pacs": {"address": pacs.address}} if pacs else {},
    }
    for key, value in tables.items():
        values[key] = values.get(key, {}) | value if isinstance(value, dict) else value
    return Settings(**values)


def tiny_study(number, **attributes):
    """A few PET slices of patient `number`, for tests that need many studies."""
    images = copy.deepcopy(_tiny_template())
    for index, image in enumerate(images):
        image.PatientID += f"-{number}"
        image.StudyInstanceUID, image.SeriesInstanceUID = f"2.25.1{number}", f"2.25.2{number}"
        image.SOPInstanceUID = f"2.25.3{index}{number}"
        image.update(attributes)
    return images


@functools.cache
def _tiny_template():
    return small_study(NumberOfSlices=TINY_SLICES)[0][:TINY_SLICES]


def wait_for_job(reports, condition=lambda job: True):
    """The newest job that meets the condition."""
    return wait_for(lambda: next(filter(condition, reports.latest()), None))


@dataclass(frozen=True)
class RemoteReports:
    """Jobs as an admin reads them over HTTP."""

    http_url: str
    data_dir: Path

    def latest(self, limit=1000, **query):
        return [JobReport(**job) for job in self._get("/jobs", limit=limit, **query)]

    def one(self, job_id):
        return JobReport(**self._get(f"/jobs/{job_id}"))

    def _get(self, route, **query):
        token = (self.data_dir / "tokens" / "admin").read_text().strip()
        reply = httpx.get(
            f"{self.http_url}/api{route}",
            params=query,
            verify=False,  # Plain HTTP; loading the authorities would outlast the call.
            headers={"Authorization": f"Bearer {token}"},
            trust_env=False,
            timeout=60,
        )
        return reply.raise_for_status().json()


@dataclass(frozen=True)
class Command:
    process: subprocess.Popen
    log_file: Path

    @property
    def log(self):
        return self.log_file.read_text()

    def wait_for_log(self, pattern):
        wait_for(lambda: re.search(pattern, self.log) or self.process.poll() is not None)
        match = re.search(pattern, self.log)
        assert match, self.log
        return match

    @property
    def dicom_port(self):
        return int(self.wait_for_log(r"Listening for DICOM as .*:(\d+)\n")[1])

    @property
    def http_url(self):
        return self.wait_for_log(r"Listening for HTTP at (\S+)\n")[1]

    def wait_until_all_gone(self):
        """The exit status, once neither the process nor any descendant is left."""
        status = self.process.wait(timeout=60)
        wait_for(lambda: not living_processes(session=self.process.pid))
        return status


@contextmanager
def petpacs(*arguments, log_file, script=None, environment=None):
    """The command in a session of its own, as under a terminal."""
    launcher = [Path(sys.executable).with_name("petpacs")]
    if script:
        launcher = [sys.executable, "-m", "tests.support.scripted", script.folder]
    clean = {key: value for key, value in os.environ.items() if not key.startswith("PETPACS_")}
    clean[MODELS_VARIABLE] = str(models_folder())
    with log_file.open("w") as log:
        process = subprocess.Popen(
            [str(word) for word in (*launcher, *arguments)],
            stdout=log,
            stderr=log,
            cwd=REPOSITORY,
            env=clean | (environment or {}),
            start_new_session=True,
        )
    try:
        yield Command(process, log_file)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def living_processes(session=None):
    """The ids of all processes but zombies, or of those in one session."""
    found = []
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, its_session, *_ = file.read_text().rpartition(")")[2].split()
            if state != "Z" and session in (None, int(its_session)):
                found.append(int(file.parent.name))
    return found


def worker_client(gateway, settings):
    """With this, a test plays the worker."""
    worker = WorkerSettings(gateway_url=gateway.http.local_url)
    return GatewayClient(settings.model_copy(update={"worker": worker}), threading.Event())


def complete(gateway, settings, job):
    client = worker_client(gateway, settings)
    lease = client.claim(job.id, WORKER)
    with tempfile.TemporaryDirectory() as folder:
        write_results(lease.job, Path(folder))
        client.upload(lease, Path(folder))
    return lease


def submit(gateway, images, called_ae_title="PETPACS"):
    """Send the images, and give the job that follows."""
    known = {job.id for job in gateway.reports.latest()}
    assert set(send(gateway.dicom_port, images, called_ae_title)) == {0x0000}
    return wait_for_job(gateway.reports, lambda job: job.id not in known)
