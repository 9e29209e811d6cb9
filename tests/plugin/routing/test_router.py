import pytest
from pydicom import uid

from petpacs.dicom_sr.findings import Refusal
from petpacs.plugin.gateway import running_gateway
from tests.support.peers import Pacs, send, small_study
from tests.support.scripted import RESULT_CLASSES
from tests.support.service import (
    WORKER,
    complete,
    quick_settings,
    submit,
    wait_for_job,
    worker_client,
)

TRIAL = {"attribute": "StudyDescription", "phrase": "trial", "unless": ["withdrawn"]}
ROUTES = [
    {"name": "other scanner", "calling_ae_titles": ["OTHER"], "destinations": ["research"]},
    {"name": "prostate", "tracers": ["psma"], "destinations": ["research"]},
    {"name": "quiet", "called_ae_titles": ["QUIET"], "destinations": []},
    {"name": "skip", "called_ae_titles": ["SKIP"], "destinations": [], "analyse": False},
    {"name": "trial", "tracers": ["fdg"], "attributes": [TRIAL], "destinations": ["research"]},
    {"name": "rest", "destinations": ["pacs"]},
]


@pytest.fixture
def pacs():
    with Pacs() as pacs:
        yield pacs


@pytest.fixture
def settings(tmp_path, pacs):
    destinations = {
        "pacs": {"address": pacs.address},
        "research": {"address": pacs.address, "objects": ["seg"]},
    }
    return quick_settings(tmp_path, destinations=destinations, routes=ROUTES)


def finished(gateway, job):
    return wait_for_job(gateway.reports, lambda one: one.id == job.id and one.finished)


def analysed(gateway, settings, images, called_ae_title="PETPACS"):
    job = submit(gateway, images, called_ae_title)
    complete(gateway, settings, job)
    return finished(gateway, job)


def reached(job):
    return {one.destination for one in job.deliveries if one.state == "confirmed"}


def test_a_study_takes_the_first_route_whose_conditions_it_meets(gateway, settings):
    def destinations(number, description, title="PETPACS"):
        pet, _ = small_study(number, StudyDescription=description)
        return reached(analysed(gateway, settings, pet, title))

    assert destinations(1, "Trial, visit 2") == {"research"}
    assert destinations(2, "Trial (withdrawn)") == {"pacs"}
    assert destinations(3, "Trial", "QUIET") == set()


def test_a_destination_gets_only_its_kinds_but_also_each_refusal(gateway, settings, pacs):
    analysed(gateway, settings, small_study(1, StudyDescription="Trial")[0])
    assert [one.SOPClassUID for one in pacs.stored] == [uid.SegmentationStorage]

    job = submit(gateway, small_study(2, StudyDescription="Trial")[0])
    client = worker_client(gateway, settings)
    client.refuse(client.claim(job.id, WORKER), Refusal(reason="No weight.", remedy="Enter it."))

    assert reached(finished(gateway, job)) == {"research"}


def test_a_resend_by_another_route_needs_no_second_analysis(gateway, settings, pacs):
    pet, _ = small_study()
    analysed(gateway, settings, pet, "QUIET")

    send(gateway.dicom_port, pet)
    job = wait_for_job(gateway.reports, lambda job: job.deliveries and job.finished)

    assert (len(gateway.reports.latest()), job.attempts) == (1, 1)
    assert len(pacs.stored) == len(RESULT_CLASSES)


def test_a_correction_follows_the_result_that_it_supersedes(gateway, settings):
    analysed(gateway, settings, small_study()[0])

    corrected = analysed(gateway, settings, small_study(PatientWeight=99)[0], "QUIET")

    assert corrected.supersedes
    assert reached(corrected) == {"pacs"}


def test_a_route_can_leave_a_study_alone_but_takes_back_no_result(gateway, settings, pacs):
    pet, _ = small_study()
    skipped = finished(gateway, submit(gateway, pet, "SKIP"))
    assert "the route 'skip'" in skipped.refusal.reason
    assert pacs.offered == []

    job = analysed(gateway, settings, pet)
    send(gateway.dicom_port, pet, "SKIP")
    submit(gateway, small_study(2)[0])  # Patients are settled in the order of arrival.

    assert gateway.reports.one(job.id).state == "done"


def test_shadow_mode_sends_nothing_and_stores_up_nothing_for_later(tmp_path):
    pacs = Pacs()
    live = quick_settings(tmp_path, pacs)
    shadow = quick_settings(tmp_path, pacs, delivery={"shadow": True})
    with running_gateway(live) as gateway:
        waiting = submit(gateway, small_study(1)[0])
        complete(gateway, live, waiting)

    with pacs:
        with running_gateway(shadow) as gateway:
            job = analysed(gateway, shadow, small_study(2)[0])
        assert (job.state, job.deliveries, pacs.offered) == ("done", (), [])
        assert set(RESULT_CLASSES) < set(job.files)

        with running_gateway(live) as gateway:
            finished(gateway, waiting)

    assert {one.StudyInstanceUID for one in pacs.stored} == {waiting.study_uid}
