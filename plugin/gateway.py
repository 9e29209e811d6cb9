"""The gateway's parts, started and stopped as one."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial

from petpacs.config.gateway_client import USER_AGENT
from petpacs.config.protocol import MAX_RESULTS_MB
from petpacs.config.settings import HttpSettings, Role, Settings
from petpacs.plugin.api.admins import MAX_REQUEST_MB, admin_routes
from petpacs.plugin.api.guard import Guard
from petpacs.plugin.api.server import serving, with_body_limit
from petpacs.plugin.api.workers import worker_routes
from petpacs.plugin.clinical.late_values import LateValues
from petpacs.plugin.clinical.records import Records
from petpacs.plugin.clinical.triage import Triage
from petpacs.plugin.delivery.couriers import delivering
from petpacs.plugin.dicomweb.stow import stow_app
from petpacs.plugin.fetching.api import fetch_routes
from petpacs.plugin.fetching.fetches import Fetches
from petpacs.plugin.fetching.loops import fetching
from petpacs.plugin.jobs.dispatcher import Dispatcher
from petpacs.plugin.jobs.leases import Leases
from petpacs.plugin.jobs.notices import post_notices
from petpacs.plugin.jobs.reports import Reports
from petpacs.plugin.jobs.retention import Retention
from petpacs.plugin.loop import Loop
from petpacs.plugin.receiving.inbox import Inbox
from petpacs.plugin.receiving.intake import Intake
from petpacs.plugin.receiving.listener import listening
from petpacs.plugin.routing.router import Router
from petpacs.plugin.store.audit import GATEWAY
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.folder import check_has_its_database, database_file, holding
from petpacs.plugin.store.objects import ObjectStore
from petpacs.plugin.store.trail import Trail

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Gateway:
    dicom_port: int
    http: HttpSettings
    """With the ports that were taken."""
    reports: Reports
    fetches: Fetches

    @property
    def http_url(self) -> str:
        return self.http.url


@contextmanager
def running_gateway(settings: Settings) -> Iterator[Gateway]:
    """Runs in threads of this process, and is ready for images when the block is entered."""
    with ExitStack() as stack:
        start = stack.enter_context
        start(holding(settings.data_dir))
        check_has_its_database(settings.data_dir)
        database = start(closing(Database(database_file(settings.data_dir))))
        objects = ObjectStore(settings.data_dir / "objects")
        reports = Reports(database, objects)
        leases = Leases(database, settings.jobs, settings.live_destinations)
        trail = Trail(database)
        inbox = Inbox(database, objects, settings.intake)

        # HTTP comes second, so that the health check answers only once images can come.
        dicom_port = start(listening(settings.dicom, inbox, trail))
        guard = Guard(settings.tokens_dir, trail)
        workers = worker_routes(leases, objects, trail, settings.analysis)
        admins = admin_routes(database, reports, trail)
        fetches = Fetches(database, settings.sources)
        admins.include_router(fetch_routes(fetches, trail))
        mounts = {
            "/worker": guard.only(Role.WORKER, with_body_limit(MAX_RESULTS_MB, workers)),
            "/api": guard.only(Role.ADMIN, with_body_limit(MAX_REQUEST_MB, admins)),
            "/dicom-web": guard.only(Role.SENDER, stow_app(inbox, trail, settings.dicom)),
        }
        http = start(serving(settings.http, mounts))

        records = Records(settings.clinical)
        triage = Triage(database, objects, records, settings.clinical)
        router = Router(database, objects, settings)
        start(Loop("intake", Intake(database, triage, router, settings).step))
        start(Loop("clinical record check", LateValues(database, records, settings.clinical).step))
        start(Loop("lease check", leases.watch))
        start(Loop("retention", Retention(database, objects, settings.retention).step))
        dispatcher = start(closing(Dispatcher(database, settings)))
        start(_on_each_event(database, "dispatcher", dispatcher.step))
        notices = partial(
            post_notices, database, objects, settings.live_destinations, settings.output
        )
        start(_on_each_event(database, "notice writer", notices))
        start(delivering(database, objects, settings))
        start(fetching(database, inbox, settings))

        trail.note(GATEWAY, "started", USER_AGENT)
        stack.callback(trail.note, GATEWAY, "stopped")
        gateway = Gateway(dicom_port, http, reports, fetches)
        _announce(gateway, settings)
        yield gateway


def _on_each_event(database: Database, name: str, step: Callable[[], float]) -> Loop:
    """A loop that also runs as soon as anything happens to a job."""
    loop = Loop(name, step)
    database.watch(loop.wake)
    return loop


def _announce(gateway: Gateway, settings: Settings) -> None:
    dicom = settings.dicom
    logger.info("Listening for DICOM as %s@%s:%d", dicom.ae_title, dicom.host, gateway.dicom_port)
    logger.info("Listening for HTTP at %s", gateway.http_url)
    logger.info("Keeping data in %s", settings.data_dir.absolute())
    if (days := settings.retention.keep_days) != "forever":
        logger.info("Images are deleted %g days after their results are delivered", days)
    if not (dicom.tls or dicom.host.is_loopback):
        logger.warning("DICOM comes in unencrypted; [dicom.tls] would change that")
    if settings.clinical.only_pretreatment:
        logger.info("Only pretreatment studies are processed (clinical.only_pretreatment)")
