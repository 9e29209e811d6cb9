"""A worker: Celery feeds it job ids until it is told to stop."""

import logging
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from petpacs.config.broker import TASK, celery_app
from petpacs.config.errors import PetpacsError, SettingsError
from petpacs.config.protocol import WorkerIdentity
from petpacs.config.settings import Settings
from petpacs.worker.service.analysis import Analysis, LoadAnalysis, load_pipeline
from petpacs.worker.service.attempts import Attempts
from petpacs.worker.service.child import Child
from petpacs.worker.service.client import GatewayClient, StoppingError
from petpacs.worker.service.scratch import scratch_folder

_HAND_BACK_SECONDS = 3

logger = logging.getLogger(__name__)


def run_worker(
    settings: Settings,
    name: str,
    stopping: threading.Event,
    load: LoadAnalysis = load_pipeline,
    scratch_parent: Path | None = None,
) -> None:
    """Returns once `stopping` is set. Celery's thread stays behind, so the process must end."""
    identity = WorkerIdentity(name=name)
    gateway = GatewayClient(settings, stopping)
    if settings.broker_url is None and not settings.broker_file.parent.is_dir():
        raise SettingsError(
            "A worker without the gateway's data folder needs Redis: give both the same broker_url."
        )
    with suppress(StoppingError), scratch_folder(scratch_parent) as scratch:
        child = Child(Analysis(settings, gateway.hello(identity), load, scratch))
        try:
            child.wait_until_ready(stopping)
            logger.info("Worker %s has joined the gateway", name)
            attempts = Attempts(
                identity, gateway, child, scratch, settings.worker.min_free_mb, stopping
            )
            consumer = _consume(settings, name, attempts.make)
            while not stopping.wait(1):
                if attempts.unfit:
                    raise attempts.unfit
                if not consumer.is_alive():
                    raise PetpacsError("The worker's Celery consumer has ended; see the log.")
            attempts.wait_until_idle(_HAND_BACK_SECONDS)
        finally:
            child.kill()


def _consume(settings: Settings, name: str, task: Callable[[str], None]) -> threading.Thread:
    """In a thread, because Celery's own shutdown waits for the broker, which may be frozen."""
    app = celery_app(settings)
    # Celery looks the task up in the default app.
    app.set_default()

    @app.task(name=TASK, shared=False)  # type: ignore[untyped-decorator]
    def analyse(job_id: object) -> None:
        # It becomes part of a URL, and whoever can write to the broker chooses it.
        if isinstance(job_id, str) and re.fullmatch("[0-9a-f]{32}", job_id):
            task(job_id)

    controller = app.WorkController(
        hostname=name,
        pool_cls="solo",
        concurrency=1,
        # The event loop lets up to a second pass between a solo pool's tasks.
        use_eventloop=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    thread = threading.Thread(target=controller.start, name="Celery", daemon=True)
    thread.start()
    return thread
