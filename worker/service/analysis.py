"""What runs in the worker's child process, which alone imports torch."""

import logging
import os
import shutil
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from petpacs.config.analysis import AnalysisSettings
from petpacs.config.errors import ModelError, RefusedError, SettingsError
from petpacs.config.job import Job
from petpacs.config.logs import configure_logging
from petpacs.config.progress import Progress
from petpacs.config.protocol import Failure, Heartbeat, Lease
from petpacs.config.settings import Settings
from petpacs.dicom_sr.findings import Findings, Refusal
from petpacs.worker.service.client import GatewayClient, NoLeaseError
from petpacs.worker.service.processes import when_orphaned

Outcome = Findings | Refusal | Failure
Analyse = Callable[[Job, Callable[[str], Path], Path, Progress], Findings]
"""Called with the job, a way from image keys to files, a folder for results, and a reporter."""
LoadAnalysis = Callable[[str, AnalysisSettings], Analyse]
"""Called once in each child process, with the device and the settings that jobs will have."""

# CUDA's own libraries raise no OutOfMemoryError.
_OUT_OF_MEMORY_TEXTS = ("CUDA error: out of memory", "_STATUS_ALLOC_FAILED")

logger = logging.getLogger(__name__)


class OutOfGpuMemory(Failure):
    reason: str = "The GPU ran out of memory."
    retry: bool = True


def load_pipeline(device: str, settings: AnalysisSettings) -> Analyse:
    from petpacs.worker.models import Models
    from petpacs.worker.pipeline import process

    models = Models(device)
    models.warm_up(settings)
    return lambda job, locate, out_dir, progress: process(job, locate, models, out_dir, progress)


@dataclass(frozen=True)
class Assignment:
    lease: Lease
    images_dir: Path
    results_dir: Path


@dataclass(frozen=True)
class Analysis:
    settings: Settings
    expected: AnalysisSettings
    load: LoadAnalysis
    scratch: Path

    def serve(self, parent: Connection, device: str | None) -> None:
        """Send a Heartbeat when ready, or a Failure.

        Then answer each assignment with a Heartbeat per stage, and an Outcome.
        """
        configure_logging(self.settings.log_level)
        when_orphaned(self._vanish)
        try:
            gateway = GatewayClient(self.settings, stopping=threading.Event())
            device = device or self.settings.worker.device
            analyse = self.load(device, self.expected)
            logger.info("The worker is ready, with device %s", device)
            parent.send(Heartbeat(stage="Starting"))
            while True:
                parent.send(_carry_out(parent.recv(), analyse, gateway, parent))
        except (ModelError, SettingsError) as error:
            parent.send(Failure(reason=str(error), retry=False))
        except (EOFError, ConnectionError):
            self._vanish()
        except Exception as error:  # multiprocessing would print the message, with patient data.
            if _is_out_of_gpu_memory(error):
                parent.send(OutOfGpuMemory())
            else:
                logger.exception("The analysis process crashed")
            raise SystemExit(1) from None

    def _vanish(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        os._exit(1)


def _carry_out(
    assignment: Assignment, analyse: Analyse, gateway: GatewayClient, parent: Connection
) -> Outcome:
    job = assignment.lease.job
    current_stage = None

    def progress(stage: str, _done: int, _total: int) -> None:
        nonlocal current_stage
        if stage != current_stage:
            current_stage = stage
            parent.send(Heartbeat(stage=stage))

    try:
        # A run that ended for lack of memory may have left some.
        shutil.rmtree(assignment.results_dir, ignore_errors=True)
        assignment.results_dir.mkdir()
        assignment.images_dir.mkdir(exist_ok=True)
        return analyse(job, _locator(assignment, gateway), assignment.results_dir, progress)
    except RefusedError as error:
        return Refusal(reason=error.cause, remedy=error.remedy)
    except (ModelError, SettingsError) as error:
        return Failure(reason=str(error), retry=False)
    except NoLeaseError:
        return Failure(reason="The job was taken back.", retry=True)
    except Exception as error:  # Any other error is a crash, which the gateway must hear of.
        if _is_out_of_gpu_memory(error):
            return OutOfGpuMemory()
        logger.exception("Job %s crashed", job.id)
        kind = type(error).__name__
        if isinstance(error, OSError) and error.errno:
            kind += f" ({os.strerror(error.errno)})"
        return Failure(reason=f"The analysis crashed with {kind}.", retry=True)


def _is_out_of_gpu_memory(error: Exception) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and (
        isinstance(error, torch.OutOfMemoryError)
        or any(text in str(error) for text in _OUT_OF_MEMORY_TEXTS)
    )


def _locator(assignment: Assignment, gateway: GatewayClient) -> Callable[[str], Path]:
    """Downloads a series when its first image is wanted, so a CT that no model needs stays put."""
    examination = assignment.lease.job.examination
    chosen = [series for series in (examination.pet, examination.ct) if series]
    missing = {key: series for series in chosen for key in series.image_keys}
    lock = threading.Lock()

    def locate(key: str) -> Path:
        with lock:
            if series := missing.get(key):
                gateway.download(assignment.lease, series.image_keys, assignment.images_dir)
                for downloaded in series.image_keys:
                    del missing[downloaded]
        return assignment.images_dir / key

    return locate
