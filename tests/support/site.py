"""The gateway's parts without their threads. A test moves the clock, and takes each step itself."""

import time

from sqlalchemy import update

from petpacs.plugin.clinical.records import Records
from petpacs.plugin.clinical.triage import Triage
from petpacs.plugin.delivery import outbox
from petpacs.plugin.jobs.leases import Leases
from petpacs.plugin.jobs.notices import post_notices
from petpacs.plugin.jobs.reports import Reports
from petpacs.plugin.jobs.retention import Retention
from petpacs.plugin.receiving.inbox import Inbox
from petpacs.plugin.receiving.intake import Intake
from petpacs.plugin.routing.router import Router
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.folder import database_file
from petpacs.plugin.store.objects import ObjectStore
from petpacs.plugin.store.tables import DeliveryRow, DeliveryState
from tests.support.findings import make_findings
from tests.support.peers import DESTINATIONS, as_file
from tests.support.service import quick_settings

QUIET_SECONDS = 20


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.now = time.time()

    def start(self, destinations=DESTINATIONS, **tables):
        intake = {"quiet_seconds": QUIET_SECONDS, "incomplete_factor": 4}
        self.settings = settings = quick_settings(self.folder, intake=intake, **tables)
        settings.data_dir.mkdir(parents=True, exist_ok=True)
        self.destinations = destinations
        self.database = database = Database(database_file(settings.data_dir))
        self.objects = objects = ObjectStore(settings.data_dir / "objects")
        self.inbox = Inbox(database, objects, settings.intake)
        triage = Triage(database, objects, Records(settings.clinical), settings.clinical)
        self.intake = Intake(database, triage, Router(database, objects, settings), settings)
        self.leases = Leases(database, settings.jobs, destinations, lambda: self.now)
        self.reports = Reports(database, objects)
        self.retention = Retention(database, objects, settings.retention)

    def receive(self, images):
        for image in images:
            self.now += 0.001
            self.inbox.accept(as_file(image), "SCANNER", "PETPACS")

    def jobs_after(self, seconds=QUIET_SECONDS):
        """Oldest first."""
        self.now += seconds
        self.pause_seconds = self.intake.step()
        post_notices(self.database, self.objects, self.destinations, self.settings.output)
        return self.reports.latest()[::-1]

    def submit(self, images):
        """The newest job, once the images have been sorted."""
        self.receive(images)
        return self.jobs_after(4 * QUIET_SECONDS + 1)[-1]

    def examination(self, job):
        return self.leases.claim(job.id, "test").job.examination

    def analyse(self, job):
        """Gives the job as its worker saw it."""
        lease = self.leases.claim(job.id, "test")
        result = outbox.keep(self.objects, "seg", job.id.encode())
        result.sop_class_uid = "1.2.840.10008.5.1.4.1.1.66.4"
        self.leases.complete(lease.job.id, lease.attempt, make_findings(), [result])
        return lease.job

    def deliver(self):
        """As if the PACS confirmed all that waits."""
        with self.database.write() as session:
            pending = update(DeliveryRow).where(outbox.IS_PENDING)
            session.execute(pending.values(state=DeliveryState.CONFIRMED))
            for job in self.reports.latest():
                outbox.finish_if_delivered(session, job.id)

    @property
    def files(self):
        return {path.name for path in self.objects.folder.glob("??/*")}
