import pytest
from pydicom.uid import generate_uid

from petpacs.config.locks import locked
from petpacs.config.protocol import Failure
from petpacs.plugin.jobs.dismissal import dismiss
from petpacs.plugin.jobs.retention import LOOK_SECONDS
from petpacs.plugin.store.objects import key_of
from tests.support.findings import make_findings
from tests.support.peers import small_study
from tests.support.service import TINY_SLICES, tiny_study


def files_after(site, days):
    site.now += days * 86_400
    site.retention.step()
    return site.files


def delivered(site, images):
    job = site.submit(images)
    site.analyse(job)
    site.deliver()
    return job


def bring_about(site, situation):
    if situation == "without PET":
        return site.receive(small_study()[1][:2]) or site.jobs_after(81)
    if situation == "sent nowhere":
        site.start(destinations={}, retention=dict(site.settings.retention))
    job = site.submit(tiny_study(1, **({"Units": "PROPCNTS"} if situation == "refused" else {})))
    if situation == "running":
        site.examination(job)
    if situation == "failed":
        site.examination(job)
        site.leases.fail(job.id, 1, Failure(reason="No model.", retry=False))
    if situation in ("delivering", "sent nowhere"):
        site.analyse(job)
    if situation in ("refused", "failed"):
        site.jobs_after()
        site.deliver()
    return job


UNDER_WAY = ["queued", "running", "delivering"]
ENDED = ["refused", "failed", "sent nowhere"]


def test_files_go_thirty_days_after_delivery_and_findings_stay(site):
    job = site.submit(tiny_study(1))
    site.analyse(job)
    site.now += 10 * 86_400
    site.deliver()

    assert len(files_after(site, 29.9)) == TINY_SLICES + 1
    assert files_after(site, 0.2) == set()

    report = site.reports.one(job.id)
    assert (report.state, report.expired, report.files) == ("done", True, ())
    assert report.findings == make_findings()
    assert site.reports.file(job.id, "seg") is None
    assert site.reports.audit()[-1].detail.startswith(f"{TINY_SLICES} images of ")


@pytest.mark.parametrize("situation", UNDER_WAY + ENDED)
def test_what_was_not_delivered_stays_until_it_is_dismissed(site, situation):
    job = bring_about(site, situation)
    files = site.files
    assert files_after(site, 1000) == files

    with site.database.write() as session:
        dismiss(session, job.id, "admin")

    report = site.reports.one(job.id)
    assert (report.finished, report.state == "cancelled") == (True, situation in UNDER_WAY)
    assert files_after(site, 29) == files
    assert files_after(site, 2) == set()


@pytest.mark.parametrize("situation", [*UNDER_WAY, *ENDED, "without PET"])
def test_a_site_can_have_what_has_ended_dismissed(site, situation):
    site.start(retention={"dismiss_after_days": 90})
    bring_about(site, situation)
    files = site.files

    assert files_after(site, 89) == files
    files_after(site, 2)
    assert files_after(site, 31) == (files if situation in UNDER_WAY else set())


def test_images_without_a_job_stay_and_so_does_all_if_the_site_says_so(site):
    bring_about(site, "without PET")
    assert len(files_after(site, 1000)) == 2

    site.start(retention={"keep_days": "forever"})
    delivered(site, tiny_study(2))
    assert len(files_after(site, 1000)) == 2 + TINY_SLICES + 1


def test_a_patients_files_wait_for_each_other_but_not_for_another_patients(site):
    delivered(site, tiny_study(1))
    site.submit(tiny_study(2, PatientID=tiny_study(1)[0].PatientID))
    files = site.files
    delivered(site, tiny_study(3))

    assert files_after(site, 31) == files


@pytest.mark.parametrize("part", ["all", "PET", "one slice", "skipped series"])
def test_an_expired_study_that_comes_again_changes_nothing(site, part):
    pet, ct = small_study()
    skipped, _ = small_study(SeriesInstanceUID=generate_uid(), Units="PROPCNTS")
    job = delivered(site, pet + ct + skipped)
    files_after(site, 31)

    again = {"all": pet + ct, "PET": pet, "one slice": pet[:1], "skipped series": skipped}[part]
    newest = site.submit(again)

    assert (newest.id, newest.state) == (job.id, "done")
    assert newest.events[-1].action == ("expired" if part == "all" else "not run again")
    assert files_after(site, 31) == set()


def test_an_expired_study_that_comes_corrected_supersedes_its_result(site):
    job = delivered(site, tiny_study(1))
    files_after(site, 31)

    corrected = site.analyse(site.submit(tiny_study(1, PatientWeight=99)))

    assert [earlier.job_id for earlier in corrected.supersedes] == [job.id]
    assert len(files_after(site, 31)) == TINY_SLICES + 1


def test_a_result_that_was_dismissed_undelivered_is_made_again_on_request(site):
    job = bring_about(site, "sent nowhere")
    with site.database.write() as session:
        dismiss(session, job.id, "admin")
    files_after(site, 31)

    assert site.submit(tiny_study(1)).supersedes == job.id


def test_nothing_goes_during_a_backup(site):
    delivered(site, tiny_study(1))

    with locked(site.objects.folder, shared=True):
        assert len(files_after(site, 31)) == TINY_SLICES + 1
    assert files_after(site, 0) == set()


def test_a_stray_file_goes_within_a_day_but_not_one_that_is_being_entered(site):
    site.submit(tiny_study(1))
    files = site.files
    for content in (b"stray", b"just come"):
        site.objects.put(key_of(content), content)

    with site.objects.holding([key_of(b"just come")]):
        for _ in range(86_400 // LOOK_SECONDS):
            site.now += site.retention.step()

    assert site.files == files | {key_of(b"just come")}
