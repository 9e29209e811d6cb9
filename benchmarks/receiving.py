"""Times DCMTK's storescu sending a real PET/CT to petpacs and to other receivers.

petpacs syncs each image and its database row before it answers, as Orthanc does. The two storescp
programs sync nothing.
"""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from pydicom.misc import is_dicom

from tests.support.programs import program
from tests.support.real_data import real_data_folder
from tests.support.servers import running_orthanc
from tests.support.service import living_processes, petpacs
from tests.support.waiting import free_port, is_listening, wait_for


@contextmanager
def _petpacs(folder):
    flags = ("--data-dir", folder / "data", "--dicom-port", 0, "--http-port", 0)
    no_worker = {"PETPACS_WORKER__LOCAL": "false"}
    with petpacs("serve", *flags, log_file=folder / "log", environment=no_worker) as service:
        yield service.dicom_port


@contextmanager
def _storescp(folder, *command):
    port = free_port()
    with subprocess.Popen([*command, "-od", folder, str(port)], stderr=subprocess.DEVNULL) as scp:
        try:
            wait_for(lambda: is_listening(port))
            yield port
        finally:
            scp.kill()


@contextmanager
def _orthanc(folder):
    with running_orthanc(folder / "orthanc", SyncStorageArea=True) as orthanc:
        yield orthanc.dicom_port


_RECEIVERS = {
    "petpacs": _petpacs,
    "pynetdicom": lambda folder: _storescp(folder, sys.executable, "-m", "pynetdicom", "storescp"),
    "DCMTK": lambda folder: _storescp(folder, program("storescp")),
    "Orthanc": _orthanc,
}


def _children_cpu_seconds():
    ticks = 0
    for pid in living_processes():
        try:
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if int(fields[1]) == os.getpid():
            ticks += int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK")


def _measure(receiver, files, no_delay):
    """Seconds on the clock, and of the receiver's CPU."""
    with TemporaryDirectory() as folder, receiver(Path(folder)) as port:
        started, cpu_before = time.perf_counter(), _children_cpu_seconds()
        subprocess.run(
            [program("storescu"), "--call", "ORTHANC", "127.0.0.1", str(port), *files],
            env=os.environ | ({"TCP_NODELAY": "1"} if no_delay else {}),
            check=True,
        )
        return time.perf_counter() - started, _children_cpu_seconds() - cpu_before


def main(peers: bool = True):
    scan = real_data_folder("ccth-cervix")
    files = [path for path in sorted(scan.rglob("*")) if path.is_file() and is_dicom(path)]
    typer.echo(f"{len(files)} images, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    for no_delay in (False, True):
        typer.echo("With TCP_NODELAY=1 on the sender" if no_delay else "With a default sender")
        ours = None
        for name, receiver in list(_RECEIVERS.items())[: None if peers else 1]:
            seconds, cpu_seconds = _measure(receiver, files, no_delay)
            ours = ours or seconds
            typer.echo(
                f"  {name:11} {seconds:6.2f} s, {cpu_seconds:5.2f} s of CPU, "
                f"{seconds / ours:5.1f} times as long as petpacs"
            )


if __name__ == "__main__":
    typer.run(main)
