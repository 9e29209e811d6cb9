import threading

import pytest
from pydantic import ValidationError

from petpacs.config.errors import RefusedError
from petpacs.plugin.archives.archive import OutOfReachError
from petpacs.plugin.fetching import loops
from petpacs.plugin.fetching.fetcher import MAX_TRIES
from petpacs.plugin.fetching.fetches import Fetches
from petpacs.plugin.fetching.messages import FetchRequest
from petpacs.plugin.gateway import running_gateway
from tests.plugin.fetching.conftest import ScriptedArchive
from tests.plugin.fetching.test_poller import failing, study
from tests.support.peers import small_study
from tests.support.service import quick_settings, submit, wait_for_job
from tests.support.waiting import wait_for

BY_NUMBER = FetchRequest(accession_number="A1")


def fetched(site, tries=1):
    fetch = site.fetches.request(BY_NUMBER, "admin")
    for _ in range(tries):
        site.fetch()
    return site.fetches.one(fetch.id)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"study_uid": "1.2", "accession_number": "A1"},
        *({"study_uid": uid} for uid in ("", "*", "..", "1.2/../3", "1.2\\1.3", "1?x=2")),
        *({"accession_number": number} for number in (" ", "A*", "A?", "A,B", "A\\B", "A\nB")),
    ],
)
def test_a_request_must_name_one_study(fields):
    with pytest.raises(ValidationError):
        FetchRequest(**fields)


def test_a_request_must_name_its_source_among_several(site):
    with pytest.raises(RefusedError, match="Choose one of: a, b"):
        Fetches(site.database, ["a", "b"]).request(BY_NUMBER, "admin")


def test_an_archive_that_ignores_the_accession_number_gives_no_stranger(site):
    site.archive.ignored_keys = {"AccessionNumber"}
    pet, _ = study(1, AccessionNumber="A1")
    site.archive.images = pet + study(2, AccessionNumber="A10")[0]

    fetch = fetched(site)

    assert (fetch.state, fetch.images, fetch.study_uid) == ("done", 2, pet[0].StudyInstanceUID)
    assert site.has_exactly(pet)


@pytest.mark.parametrize(
    ("series", "words"),
    [([], "no study with this accession"), ([1], "no PET series"), ([0, 0], "2 PET studies")],
)
def test_a_request_that_fits_no_one_pet_study_fails_at_once(site, series, words):
    for number, index in enumerate(series):
        site.archive.images += study(number, AccessionNumber="A1")[index]

    fetch = fetched(site)

    assert (fetch.state, site.archive.retrieved) == ("failed", [])
    assert words in fetch.problem


def test_neither_an_outage_nor_a_full_disk_uses_up_a_request(site):
    site.archive.images = study(1, AccessionNumber="A1")[0]
    site.archive.before_find = failing(OutOfReachError("it does not answer"))
    assert fetched(site, MAX_TRIES).problem == "Cannot fetch from pacs: it does not answer."

    site.archive.before_find = lambda keys: None
    site.restart(min_free_mb=10**12)
    assert "disk has no room" in fetched(site, MAX_TRIES).problem

    site.restart()
    assert fetched(site).state == "done"
    assert len(site.fetches.latest()) == 1


def test_images_that_went_elsewhere_do_not_count_as_fetched(site):
    site.archive.images = study(1, AccessionNumber="A1")[0]
    site.archive.retrieve = lambda *_: None

    fetch = fetched(site, MAX_TRIES)

    assert fetch.state == "failed"
    assert "only 0 of the 2 images of a PT series" in fetch.problem


def test_no_job_starts_while_a_fetch_is_interrupted(tmp_path, monkeypatch):
    archive, resume = ScriptedArchive(), threading.Event()
    pet, _ = small_study(1, AccessionNumber="A1")
    identity = {key: pet[0].get(key) for key in ("StudyInstanceUID", "PatientID")}
    late = small_study(2, AccessionNumber="A1", **identity)[0]
    archive.images, archive.close = pet + late, lambda: None
    archive.before_retrieve = failing(
        OutOfReachError("it does not answer"),
        lambda uid: uid == late[0].SeriesInstanceUID and not resume.is_set(),
    )
    monkeypatch.setattr(loops, "archive_of", lambda *_: archive)
    settings = quick_settings(
        tmp_path,
        sources={"pacs": {"address": "PACS@127.0.0.1:104"}},
        delivery={"first_retry_seconds": 1000, "longest_retry_seconds": 1000},
    )

    with running_gateway(settings) as gateway:
        fetch = gateway.fetches.request(BY_NUMBER, "admin")
        wait_for(lambda: gateway.fetches.one(fetch.id).problem)
        # Patients are settled in the order of arrival, so this one's job would come second.
        other = submit(gateway, small_study(3)[0])
        assert [job.study_uid for job in gateway.reports.latest()] == [other.study_uid]
        assert other.study_uid != identity["StudyInstanceUID"]

        resume.set()
        gateway.fetches.request(BY_NUMBER, "admin")
        wait_for_job(gateway.reports, lambda job: job.study_uid == identity["StudyInstanceUID"])
