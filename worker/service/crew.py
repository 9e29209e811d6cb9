"""One worker for each device, in processes that are started again if they die."""

import logging
import multiprocessing
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from petpacs.config.analysis import AnalysisSettings
from petpacs.config.errors import ModelError, PetpacsError
from petpacs.config.logs import configure_logging
from petpacs.config.protocol import WorkerIdentity
from petpacs.config.settings import HttpSettings, Settings, WorkerSettings
from petpacs.worker.segmentation.library import models_in_use
from petpacs.worker.service.analysis import LoadAnalysis, load_pipeline
from petpacs.worker.service.client import GatewayClient, StoppingError
from petpacs.worker.service.consumer import run_worker
from petpacs.worker.service.processes import spawn, stop_signal, wait_for_stop, when_orphaned

_CHECK_SECONDS = 1
_PAUSE_SECONDS = 60
_STOP_SECONDS = 5

logger = logging.getLogger(__name__)


def run_workers(
    settings: Settings, name: str, stopping: threading.Event, load: LoadAnalysis = load_pipeline
) -> None:
    """For `petpacs worker`. A single worker needs no keeper, and so can exit with its error."""
    with suppress(StoppingError):
        announce_models(GatewayClient(settings, stopping).hello(WorkerIdentity(name=name)))
        if settings.worker.devices:
            with _crew(settings, name, load, None):
                wait_for_stop(stopping)
        else:
            run_worker(settings, name, stopping, load)


@contextmanager
def local_workers(settings: Settings, http: HttpSettings, load: LoadAnalysis) -> Iterator[None]:
    """Beside a gateway that listens as `http` says."""
    worker = settings.worker.model_copy(update={"gateway_url": None, "token": None, "tls": None})
    # In the data folder, so that images left by a power cut stay private and are found again.
    scratch = settings.data_dir / "worker-scratch"
    scratch.mkdir(mode=0o700, exist_ok=True)
    with _crew(
        settings.model_copy(update={"http": http, "worker": worker}), "local", load, scratch
    ):
        yield


def announce_models(analysis: AnalysisSettings) -> None:
    with suppress(ModelError):  # Each worker says so when it fails to load it.
        use = models_in_use(analysis)
        for line in use.lines:
            logger.info("Model for %s", line)
        if use.advice:
            logger.warning("%s", use.advice)


@contextmanager
def _crew(
    settings: Settings, name: str, load: LoadAnalysis, scratch: Path | None
) -> Iterator[None]:
    stopping = threading.Event()

    def keep_all() -> None:
        keepers = []
        for number, device in enumerate(_devices(settings.worker), start=1):
            own_name = name if number == 1 else f"{name}-{number}"
            worker = settings.worker.model_copy(update={"device": device})
            own = settings.model_copy(update={"worker": worker})
            main = partial(_main, own, own_name, load, scratch)
            keepers.append(threading.Thread(target=_keep_alive, args=[own_name, main, stopping]))
            keepers[-1].start()
        for keeper in keepers:
            keeper.join()

    # Counting GPUs takes seconds, for which the gateway need not wait.
    foreman = threading.Thread(target=keep_all, name="workers")
    foreman.start()
    try:
        yield
    finally:
        stopping.set()
        foreman.join()


def _devices(settings: WorkerSettings) -> Sequence[str]:
    if settings.devices != "all":
        return settings.devices or [settings.device]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        count = pool.submit(_count_gpus).result()
    # Where there is none, one worker is started all the same, and says so.
    return [f"cuda:{index}" for index in range(max(count, 1))]


def _count_gpus() -> int:
    import torch

    return torch.cuda.device_count()


def _keep_alive(name: str, main: Callable[[], None], stopping: threading.Event) -> None:
    process = spawn(main)
    while not stopping.wait(_CHECK_SECONDS):
        if not process.is_alive():
            logger.error(
                "Worker %s ended with code %s; it will start again", name, process.exitcode
            )
            # One that ended by itself would end the same way until someone mends the cause.
            if process.exitcode == 1 and stopping.wait(_PAUSE_SECONDS):
                break
            process = spawn(main)
    process.terminate()
    process.join(_STOP_SECONDS)
    process.kill()
    process.join()


def _main(settings: Settings, name: str, load: LoadAnalysis, scratch: Path | None) -> None:
    configure_logging(settings.log_level)
    with stop_signal() as stopping:
        when_orphaned(stopping.set)
        try:
            run_worker(settings, name, stopping, load, scratch)
        except PetpacsError as error:
            logger.error("%s", error)
            raise SystemExit(1) from None
