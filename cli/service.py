"""The gateway and its local worker as one service, for `serve` and `demo`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from petpacs.config.settings import Settings
from petpacs.plugin.gateway import Gateway, running_gateway
from petpacs.worker.service.analysis import LoadAnalysis, load_pipeline
from petpacs.worker.service.crew import local_workers


@contextmanager
def running_service(settings: Settings, load: LoadAnalysis = load_pipeline) -> Iterator[Gateway]:
    """Ready for images when the block is entered; the worker loads its models meanwhile."""
    with ExitStack() as stack:
        gateway = stack.enter_context(running_gateway(settings))
        # It stops first, so that it can still hand its job back.
        if settings.worker.local:
            stack.enter_context(local_workers(settings, gateway.http, load))
        yield gateway
