"""Which job a worker gets, and what it is told of earlier ones."""

import sqlite3
from datetime import datetime, timedelta

import pytest

from petpacs.dicom_sr.findings import Refusal
from tests.support.findings import make_findings
from tests.support.service import tiny_study


def scanned(number, days_ago):
    moment = datetime.now() - timedelta(days=days_ago, minutes=5)
    return tiny_study(
        number, AcquisitionDate=f"{moment:%Y%m%d}", AcquisitionTime=f"{moment:%H%M%S}"
    )


def test_todays_scans_go_first_and_in_turn_whichever_id_the_broker_held(site):
    oldest, old, first, second = (
        site.submit(scanned(number, days_ago)).id for number, days_ago in enumerate([900, 7, 0, 0])
    )

    claimed = [site.leases.claim(oldest, "worker").job.id for _ in range(4)]

    assert claimed == [first, second, old, oldest]


def test_a_result_names_each_earlier_one_that_a_pacs_may_hold(site):
    refused = site.submit(tiny_study(1, PatientWeight=0))
    site.examination(refused)
    site.leases.refuse(refused.id, 1, Refusal(reason="No weight.", remedy="Enter it."))
    site.jobs_after()
    first = site.analyse(site.submit(tiny_study(1, PatientWeight=7)))
    stored_at = site.now
    site.submit(tiny_study(1, PatientWeight=700))

    last = site.analyse(site.submit(tiny_study(1, PatientWeight=70)))

    assert [(one.job_id, one.refused) for one in last.supersedes] == [
        (first.id, False),
        (refused.id, True),
    ]
    assert last.supersedes[0].made_at.timestamp() == pytest.approx(stored_at, abs=1e-3)


def test_the_audit_trail_names_the_weights_that_ran(site):
    job = site.analyse(site.submit(tiny_study(1)))

    (event,) = (one for one in site.reports.one(job.id).events if one.action == "delivering")
    assert all(model.fingerprint in event.detail for model in make_findings().models)


@pytest.mark.parametrize("trouble", ["frozen", "unable to write"])
def test_the_gateways_own_trouble_costs_no_worker_its_lease(site, monkeypatch, trouble):
    def state_after(seconds, step_seconds):
        for _ in range(seconds // step_seconds):
            site.now += step_seconds
            site.leases.watch()
        return site.reports.one(job.id).state

    job = site.submit(tiny_study(1))
    site.examination(job)
    assert state_after(30, 3) == "running"

    if trouble == "frozen":
        site.now += 3600
    else:
        with monkeypatch.context() as patch:
            patch.setattr(site.database, "write", lambda: sqlite3.connect("/"))
            with pytest.raises(sqlite3.OperationalError):
                site.leases.watch()

    assert state_after(30, 3) == "running"
    assert state_after(6, 3) == "queued"
