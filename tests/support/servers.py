"""Real Redis and Orthanc servers on free ports."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from tests.support.peers import as_file
from tests.support.programs import program
from tests.support.waiting import free_port, is_listening, wait_for

_DICOMWEB_PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")


@contextmanager
def running_redis(port=None):
    """Gives the URL. Nothing persists, so a restart loses every message."""
    port = port or free_port()
    with _running(program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""):
        wait_for(lambda: is_listening(port))
        yield f"redis://127.0.0.1:{port}/0"


@dataclass(frozen=True)
class Orthanc:
    address: str
    dicom_port: int
    http: httpx.Client

    @property
    def url(self):
        """The base of its DICOMweb service."""
        return str(self.http.base_url.join("/dicom-web"))

    def upload(self, images):
        for image in images:
            self.http.post("/instances", content=as_file(image)).raise_for_status()

    def download(self, folder, **query):
        """Write the instances with these attributes into `folder`, and give their paths."""
        folder.mkdir(parents=True, exist_ok=True)
        found = self.http.post("/tools/find", json={"Level": "Instance", "Query": query}).json()
        for instance in found:
            (folder / instance).write_bytes(self.http.get(f"/instances/{instance}/file").content)
        return [folder / instance for instance in found]


@contextmanager
def running_orthanc(folder, *, dicomweb=False, **changes):
    """`changes` are keys of its configuration file."""
    folder.mkdir()
    dicom_port, http_port = free_port(), free_port()
    configuration = {
        "StorageDirectory": str(folder),
        "DicomAet": "ORTHANC",
        "DicomCheckCalledAet": True,
        "DicomPort": dicom_port,
        "HttpPort": http_port,
        "RemoteAccessAllowed": False,
        "SyncStorageArea": False,
        "Plugins": [_dicomweb_plugin()] if dicomweb else [],
        **changes,
    }
    (folder / "orthanc.json").write_text(json.dumps(configuration))
    with (
        _running(program("Orthanc"), folder / "orthanc.json"),
        httpx.Client(base_url=f"http://127.0.0.1:{http_port}", trust_env=False, timeout=60) as http,
    ):
        wait_for(lambda: is_listening(http_port) and is_listening(dicom_port))
        yield Orthanc(f"ORTHANC@127.0.0.1:{dicom_port}", dicom_port, http)


def _dicomweb_plugin():
    if not _DICOMWEB_PLUGIN.exists():
        pytest.skip("Orthanc's DICOMweb plugin is not installed")
    return str(_DICOMWEB_PLUGIN)


@contextmanager
def _running(*command):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(word) for word in command], **quiet) as process:
        try:
            yield
        finally:
            process.kill()
