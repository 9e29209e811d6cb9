from contextlib import closing

import pytest

from petpacs.plugin.clinical.records import Records
from petpacs.plugin.clinical.triage import Triage
from petpacs.plugin.delivery.outbox import keep
from petpacs.plugin.gateway import running_gateway
from petpacs.plugin.jobs.leases import Leases
from petpacs.plugin.jobs.notices import post_notices
from petpacs.plugin.jobs.reports import Reports
from petpacs.plugin.receiving.inbox import Inbox
from petpacs.plugin.receiving.intake import Intake
from petpacs.plugin.routing.router import Router
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.objects import ObjectStore
from tests.support.peers import Pacs, as_file, small_study
from tests.support.scripted import RESULT_CLASSES, write_results
from tests.support.service import complete, quick_settings, submit, wait_for_job

TRIAL = {"attribute": "StudyDescription", "phrase": "trial", "unless": ["withdrawn"]}
ROUTES = [
    {"name": "other scanner", "calling_ae_titles": ["OTHER"], "destinations": ["research"]},
    {"name": "prostate", "tracers": ["psma"], "destinations": ["research"]},
    {"name": "quiet", "called_ae_titles": ["QUIET"], "destinations": []},
    {"name": "skip", "called_ae_titles": ["SKIP"], "destinations": [], "analyse": False},
    {"name": "trial", "tracers": ["fdg"], "attributes": [TRIAL], "destinations": ["research"]},
    {"name": "rest", "destinations": ["pacs"]},
]


class Site:
    """The gateway's steps from the inbox to the outbox, with no thread and no waiting."""

    def __init__(self, folder, database):
        self._folder, self._database = folder, database
        self._objects = ObjectStore(folder / "objects")
        self.start()

    def start(self, routes=ROUTES, **tables):
        address = "PACS@127.0.0.1:104"
        self._settings = quick_settings(
            self._folder,
            destinations={
                "pacs": {"address": address},
                "research": {"address": address, "objects": ["seg"]},
            },
            routes=routes,
            intake={"quiet_seconds": 1e-9, "incomplete_factor": 1},
            **tables,
        )

    def receive(self, images, called="PETPACS", calling="SCANNER"):
        inbox = Inbox(self._database, self._objects, self._settings.intake)
        for image in images:
            inbox.accept(as_file(image), calling, called)

    @property
    def job(self):
        return Reports(self._database, self._objects).latest()[0]

    def analyse(self):
        """Gives the destinations of the newest job's objects."""
        database, objects, settings = self._database, self._objects, self._settings
        triage = Triage(database, objects, Records(settings.clinical), settings.clinical)
        Intake(database, triage, Router(database, objects, settings), settings).step()
        post_notices(database, objects, settings.live_destinations, settings.output)
        if self.job.state == "queued":
            leases = Leases(database, settings.jobs, settings.live_destinations)
            lease = leases.claim(self.job.id, "test")
            findings = write_results(lease.job, self._folder)
            results = [
                keep(objects, name, (self._folder / name).read_bytes()) for name in RESULT_CLASSES
            ]
            leases.complete(lease.job.id, lease.attempt, findings, results)
        return {delivery.destination for delivery in self.job.deliveries}


@pytest.fixture
def site(tmp_path):
    with closing(Database(tmp_path / "database" / "gateway.sqlite")) as database:
        yield Site(tmp_path, database)


@pytest.mark.parametrize(
    ("description", "called", "destinations"),
    [
        ("Trial, visit 2", "PETPACS", {"research"}),
        ("Trial (withdrawn)", "PETPACS", {"pacs"}),
        ("Trial", "QUIET", set()),
    ],
)
def test_a_study_takes_the_first_route_that_fits(site, description, called, destinations):
    site.receive(small_study(StudyDescription=description)[0], called)

    assert site.analyse() == destinations


def test_a_destination_gets_only_its_kinds(site):
    site.receive(small_study(StudyDescription="Trial")[0])
    site.analyse()

    assert [one.file for one in site.job.deliveries] == ["seg.dcm"]


def test_a_resend_by_another_route_needs_no_second_analysis(site):
    pet, _ = small_study()
    site.receive(pet, "QUIET")
    assert site.analyse() == set()
    first = site.job

    site.receive(pet)

    assert site.analyse() == {"pacs"}
    assert (site.job.id, site.job.attempts) == (first.id, 1)


def test_a_scanner_with_two_targets_is_served_by_both_routes(site):
    pet, _ = small_study()
    site.receive(pet, "PETPACS")
    site.receive(pet, "SKIP")
    site.receive(pet, "PETPACS", calling="OTHER")

    assert site.analyse() == {"pacs", "research"}


def test_a_correction_follows_the_result_even_from_before_the_routes(site):
    site.start(routes=[])
    site.receive(small_study()[0], "QUIET")
    assert site.analyse() == {"pacs", "research"}

    site.start(routes=ROUTES)
    site.receive(small_study(PatientWeight=99)[0], "QUIET")
    assert site.analyse() == {"pacs", "research"}


def test_an_earlier_refusal_draws_no_result_to_its_destination(site):
    unknown, psma = small_study()[0], small_study()[0]
    for images, name in ((unknown, "Mystery"), (psma, "PSMA-11")):
        for image in images:
            injection = image.RadiopharmaceuticalInformationSequence[0]
            injection.Radiopharmaceutical = name
            del injection.RadiopharmaceuticalCodeSequence
            image.StudyDescription = image.SeriesDescription = image.ProtocolName = ""
    site.receive(unknown)
    assert site.analyse() == {"pacs"}

    site.receive(psma)
    assert site.analyse() == {"research"}


def test_a_refusal_takes_the_route_of_its_tracer(site):
    pet, _ = small_study(StudyDescription="Trial")
    site.receive(pet[:3] + pet[4:])

    assert site.analyse() == {"research"}
    assert site.job.state == "refused"


def test_only_the_pet_itself_releases_a_result_from_shadow_mode(site):
    pet, _ = small_study()
    site.start(delivery={"shadow": True})
    site.receive(pet)
    assert site.analyse() == set()

    site.start()
    site.receive(small_study(Modality="OT", SeriesInstanceUID="1.2", SOPInstanceUID="1.3")[0][:1])
    assert site.analyse() == set()
    site.receive(pet)
    assert site.analyse() == {"pacs"}


def test_a_route_can_leave_a_study_alone_but_takes_back_no_result(site):
    pet, _ = small_study()
    site.receive(pet, "SKIP")
    assert site.analyse() == set()
    assert "the route 'skip'" in site.job.refusal.reason

    site.receive(pet)
    assert site.analyse() == {"pacs"}

    site.start(routes=[{"name": "none", "analyse": False, "destinations": ["research"]}])
    site.receive(pet)
    assert (site.analyse(), site.job.refusal) == ({"pacs"}, None)


def test_shadow_mode_sends_nothing_and_stores_up_nothing_for_later(tmp_path):
    pacs = Pacs()
    live = quick_settings(tmp_path, pacs)
    shadow = quick_settings(tmp_path, pacs, delivery={"shadow": True})
    with running_gateway(live) as gateway:
        waiting = submit(gateway, small_study(1)[0])
        complete(gateway, live, waiting)

    with pacs:
        with running_gateway(shadow) as gateway:
            job = submit(gateway, small_study(2)[0])
            complete(gateway, shadow, job)
            job = gateway.reports.one(job.id)
        assert (job.state, job.deliveries, pacs.offered) == ("done", (), [])
        assert set(RESULT_CLASSES) < set(job.files)

        with running_gateway(live) as gateway:
            wait_for_job(gateway.reports, lambda job: job.id == waiting.id and job.finished)

    assert {one.StudyInstanceUID for one in pacs.stored} == {waiting.study_uid}
