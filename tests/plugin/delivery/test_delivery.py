import threading
import time
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from pydicom import uid
from pynetdicom import build_context

from petpacs.config.connections import DeliverySettings
from petpacs.plugin.archives.archive import OutOfReachError
from petpacs.plugin.delivery import courier
from petpacs.plugin.gateway import running_gateway
from petpacs.plugin.jobs.reports import Reports
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.folder import database_file
from petpacs.plugin.store.objects import ObjectStore
from tests.support.peers import Pacs, small_study
from tests.support.scripted import RESULT_CLASSES
from tests.support.service import complete, quick_settings, submit, wait_for_job
from tests.support.waiting import wait_for

CAPTURE = uid.SecondaryCaptureImageStorage


@pytest.fixture
def pacs():
    return Pacs()


@pytest.fixture
def settings(tmp_path, pacs):
    return quick_settings(tmp_path, pacs)


def analyse(gateway, settings):
    complete(gateway, settings, submit(gateway, small_study()[0]))


def problems(job):
    return [delivery.problem for delivery in job.deliveries]


def test_results_wait_out_an_outage_and_a_restart_without_another_attempt(settings, pacs):
    with running_gateway(settings) as gateway:
        analyse(gateway, settings)
        job = wait_for_job(gateway.reports, lambda job: all(problems(job)))
        assert (job.state, problems(job)[0]) == ("delivering", "it does not answer")

    with running_gateway(settings) as gateway, pacs:
        job = wait_for_job(gateway.reports, lambda job: job.finished)

    assert (job.state, job.attempts) == ("done", 1)
    assert sorted(result.SOPClassUID for result in pacs.stored) == sorted(RESULT_CLASSES.values())


def test_an_outage_of_days_costs_one_call_a_minute_and_one_line_for_each_job(settings, monkeypatch):
    with running_gateway(settings.model_copy(update={"delivery": DeliverySettings()})) as gateway:
        for number in range(3):
            complete(gateway, settings, submit(gateway, small_study(number)[0]))
    clock = SimpleNamespace(now=round(time.time()) + 100, time=lambda: clock.now)
    monkeypatch.setattr(courier, "time", clock)
    archive = Mock(**{"store.side_effect": OutOfReachError("it is being moved")})

    with closing(Database(database_file(settings.data_dir))) as database:
        objects = ObjectStore(settings.data_dir / "objects")
        step = courier.Courier(database, objects, DeliverySettings(), "pacs", archive).step
        pauses = []
        for _ in range(10):
            pauses.append(step())
            step()  # Woken early, by another job.
            clock.now += pauses[-1]
        clock.now += 3 * 86_400
        pauses.append(step())
        calls, archive.store.side_effect = archive.store.call_count, None
        clock.now += 61
        step()
        jobs = Reports(database, objects).latest()

    assert (calls, pauses) == (11, [1, 1, 2, 4, 8, 16, 32, 60, 60, 60, 60])
    assert [job.state for job in jobs] == ["done"] * 3
    assert [sum("being moved" in event.detail for event in job.events) for job in jobs] == [1] * 3


def test_an_object_that_always_aborts_the_association_holds_up_no_other(gateway, settings, pacs):
    pacs.answer = lambda event: (event.dataset.SOPClassUID == CAPTURE and event.assoc.abort()) or 0
    with pacs:
        analyse(gateway, settings)
        job = wait_for_job(
            gateway.reports, lambda job: "confirmed" in [one.state for one in job.deliveries]
        )

    assert problems(job) == ["the connection ended before it confirmed", None]


def test_results_follow_a_corrected_address(tmp_path, settings):
    with running_gateway(settings) as gateway:
        analyse(gateway, settings)

    with Pacs() as right_one, running_gateway(quick_settings(tmp_path, right_one)) as gateway:
        wait_for_job(gateway.reports, lambda job: job.finished)

    assert len(right_one.stored) == len(RESULT_CLASSES)


@pytest.mark.parametrize("mishap", [lambda event: 0xA700, lambda event: event.assoc.abort() or 1])
def test_only_an_unconfirmed_object_is_sent_again_unchanged(gateway, settings, pacs, mishap):
    pacs.answer = lambda event: mishap(event) if len(pacs.offered) in (2, 3) else 0x0000
    with pacs:
        analyse(gateway, settings)
        job = wait_for_job(gateway.reports, lambda job: job.finished)

    capture, *segmentations = pacs.offered
    assert capture.SOPClassUID == CAPTURE
    assert segmentations == [pacs.stored[1]] * 3
    assert [event.action for event in job.events].count("not delivered") == 1


def test_a_warning_counts_as_stored(gateway, settings, pacs):
    pacs.answer = lambda event: 0xB000
    with pacs:
        analyse(gateway, settings)
        wait_for_job(gateway.reports, lambda job: job.finished)

    assert len(pacs.offered) == len(RESULT_CLASSES)


def test_an_unwanted_kind_of_object_holds_up_no_other(gateway, settings, pacs):
    pacs.contexts = [build_context(uid.SegmentationStorage, uid.ImplicitVRLittleEndian)]
    with pacs:
        analyse(gateway, settings)
        job = wait_for_job(
            gateway.reports, lambda job: "confirmed" in [one.state for one in job.deliveries]
        )

    assert job.state == "delivering"
    assert problems(job) == ["it does not accept Secondary Capture Image Storage", None]


def test_a_frozen_pacs_holds_up_neither_another_nor_the_shutdown(tmp_path):
    thaw = threading.Event()
    with Pacs() as frozen, Pacs() as healthy:
        frozen.answer = lambda event: thaw.wait() and 0xA700
        destinations = {"a": {"address": frozen.address}, "b": {"address": healthy.address}}
        settings = quick_settings(tmp_path, destinations=destinations)
        with running_gateway(settings) as gateway:
            analyse(gateway, settings)
            wait_for(lambda: frozen.offered and len(healthy.stored) == len(RESULT_CLASSES))

        still_sending = [thread for thread in threading.enumerate() if "courier" in thread.name]
        thaw.set()

    assert still_sending == []
