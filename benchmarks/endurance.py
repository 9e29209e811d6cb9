"""Long runs of the real service with a scripted analysis: under faults, and watching memory."""

import random
import re
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from tests.support import waiting
from tests.support.faults import Trial
from tests.support.peers import as_file
from tests.support.programs import program
from tests.support.scripted import RESULT_CLASSES, Script
from tests.support.service import living_processes, petpacs, tiny_study
from tests.support.waiting import free_port, is_listening, wait_for

_SENDERS, _STUDIES_PER_WAVE = 20, 100

app = typer.Typer(help=__doc__, add_completion=False)
waiting.PATIENCE_SECONDS = 900


@app.command()
def faults(
    studies: int = 200,
    rounds: Annotated[int, typer.Option(help="How often each kind of fault strikes.")] = 3,
    seed: int = 1,
    small_disk: Annotated[
        Path | None, typer.Option(help="An empty file system of at most 1 GB, to be filled.")
    ] = None,
):
    """Fails unless no acknowledged image is lost, and each study has one outcome in the PACS."""
    orders = [*["refuse"] * (studies // 20), *["die"] * (studies // 100)]
    orders += ["succeed"] * (studies - len(orders))
    random.Random(seed).shuffle(orders)
    with TemporaryDirectory() as folder:
        trial = Trial(Path(folder), seed, orders, max_attempts=3, small_disk=small_disk)
        jobs = trial.run(rounds)
    answers = trial.scanner.answers
    typer.echo(
        f"{len(trial.scanner.acknowledged)} images acknowledged, and all kept. "
        f"{answers[0xA700]} got 0xA700, {answers[None]} no answer; "
        f"{answers['aborted']} associations aborted. {sum(job.attempts for job in jobs)} attempts."
    )
    typer.echo(f"Orders: {dict(Counter(orders))}")
    typer.echo(f"Outcomes: {dict(Counter(job.state.value for job in jobs))}")
    for job in (job for job in jobs if job.state == "failed"):
        typer.echo(f"Failed: {job.refusal.reason}")


@app.command()
def memory(studies: int = 1000):
    """Sends waves of small studies from 20 senders at once, and prints resident memory."""
    with TemporaryDirectory() as name, ExitStack() as stack:
        folder, pacs_port = Path(name), free_port()
        (folder / "pacs").mkdir()
        pacs = stack.enter_context(
            subprocess.Popen([program("storescp"), "-od", folder / "pacs", str(pacs_port)])
        )
        stack.callback(pacs.kill)
        wait_for(lambda: is_listening(pacs_port))
        service = stack.enter_context(
            petpacs(
                *("serve", "--data-dir", folder / "data", "--dicom-port", 0, "--http-port", 0),
                *("--send-to", f"PACS@127.0.0.1:{pacs_port}", "--quiet-seconds", 1),
                log_file=folder / "log",
                script=Script(folder),
                environment={"PETPACS_INTAKE__INCOMPLETE_FACTOR": "600"},
            )
        )
        port, started = service.dicom_port, time.monotonic()
        typer.echo("studies  seconds  gateway MB  other processes MB  gateway's open files")
        for first in range(0, studies, _STUDIES_PER_WAVE):
            sent = first + _STUDIES_PER_WAVE
            _send_at_once(range(first, sent), port)
            while len(list((folder / "pacs").iterdir())) < sent * len(RESULT_CLASSES):
                assert service.process.poll() is None, service.log
                time.sleep(1)
            gateway = service.process.pid
            others = sum(map(_resident_mb, set(living_processes(gateway)) - {gateway}))
            typer.echo(
                f"{sent:7}  {time.monotonic() - started:7.0f}  {_resident_mb(gateway):10.1f}  "
                f"{others:18.1f}  {len(list(Path(f'/proc/{gateway}/fd').iterdir())):20}"
            )


def _send_at_once(numbers, port):
    with TemporaryDirectory() as name, ExitStack() as stack:
        folders = [Path(name, str(sender)) for sender in range(_SENDERS)]
        for number in numbers:
            (folder := folders[number % _SENDERS]).mkdir(exist_ok=True)
            for image in tiny_study(number):
                (folder / image.SOPInstanceUID).write_bytes(as_file(image))
        command = [program("storescu"), "+sd", "127.0.0.1", str(port)]
        senders = [stack.enter_context(subprocess.Popen([*command, folder])) for folder in folders]
    assert not any(sender.returncode for sender in senders)


def _resident_mb(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000


if __name__ == "__main__":
    app()
