"""From images to jobs. The tests move the clock, and take each step of the intake themselves."""

import pytest
from pydicom import dcmread
from pydicom.uid import generate_uid

from petpacs.config.protocol import Failure
from petpacs.plugin.clinical.triage import Triage
from petpacs.plugin.selection import select as selection
from tests.support.peers import small_study


def states(jobs):
    return [job.state for job in jobs]


def test_a_study_starts_when_its_quiet_time_ends(site):
    pet, ct = small_study()
    site.receive(ct + pet)

    assert site.jobs_after(19) == []
    assert site.pause_seconds == pytest.approx(1, abs=1e-3)
    (job,) = site.jobs_after(1.1)
    assert len(site.examination(job).ct.image_keys) == len(ct)


def test_a_pet_waits_for_its_ct_under_another_study_but_not_for_other_patients(site):
    pet, _ = small_study()
    _, ct = small_study(StudyInstanceUID=generate_uid())
    site.receive(pet)
    assert site.jobs_after(15) == []
    site.receive(ct)
    assert site.jobs_after(15) == []
    site.receive(small_study(2)[0])

    (job,) = site.jobs_after(6)

    assert site.examination(job).ct is not None


def test_a_gap_is_given_longer_to_fill(site):
    pet, _ = small_study()
    missing = pet.pop(5)
    site.receive(pet)
    assert site.jobs_after(79) == []

    site.receive([missing])

    assert states(site.jobs_after()) == ["queued"]


def test_a_gap_that_stays_is_refused_until_the_slice_comes(site):
    pet, _ = small_study()
    missing = pet.pop(5)
    site.receive(pet)

    (refused,) = site.jobs_after(81)
    assert refused.state == "refused"
    assert [delivery.state for delivery in refused.deliveries] == ["pending"]

    site.receive([missing])
    old, new = site.jobs_after()
    assert (old.state, new.state, new.supersedes) == ("superseded", "queued", old.id)
    assert [delivery.state for delivery in old.deliveries] == ["cancelled"]


def test_the_quiet_time_starts_again_after_a_restart(site):
    site.receive(small_study()[0])
    site.now += 1000
    site.start()

    assert site.jobs_after(19) == []
    assert states(site.jobs_after(2)) == ["queued"]


def test_a_resend_in_any_order_changes_nothing(site):
    pet, ct = small_study()
    site.receive(pet + ct)
    before = site.jobs_after()

    site.receive((pet + ct)[::-1])

    assert site.jobs_after() == before


def test_a_late_series_supersedes_only_if_it_changes_the_selection(site):
    pet, ct = small_study()
    site.receive(pet)
    (first,) = site.jobs_after()

    uncorrected, _ = small_study(SeriesInstanceUID=generate_uid(), Units="PROPCNTS")
    site.receive(uncorrected)
    assert site.jobs_after() == [first]

    site.receive(ct)
    old, new = site.jobs_after()
    assert (old.state, new.supersedes) == ("superseded", first.id)


def test_corrected_images_replace_those_with_their_uids(site):
    site.receive(small_study(PatientWeight=7)[0])
    (first,) = site.jobs_after()
    old_keys = site.examination(first).pet.image_keys

    site.receive(small_study(PatientWeight=70)[0])

    new_keys = site.examination(site.jobs_after()[1]).pet.image_keys
    assert len(new_keys) == len(old_keys)
    assert set(new_keys).isdisjoint(old_keys)
    assert all(site.objects.path(key).exists() for key in old_keys)


def test_a_failed_job_runs_again_when_its_own_study_is_resent(site):
    pet, _ = small_study()
    site.receive(pet)
    (job,) = site.jobs_after()
    lease = site.leases.claim(job.id, "test")
    site.leases.fail(job.id, lease.attempt, Failure(reason="No model.", retry=False))

    site.receive(small_study(StudyInstanceUID=generate_uid())[0])
    assert states(site.jobs_after()) == ["failed", "queued"]

    site.receive(small_study(Modality="KO", SeriesInstanceUID=generate_uid())[1][:1])
    assert states(site.jobs_after(81)) == ["failed", "queued"]

    site.receive(pet[:1])
    assert states(site.jobs_after(81)) == ["superseded", "queued", "queued"]


def test_our_own_notice_coming_back_does_not_run_a_failed_job_again(site):
    site.receive(small_study()[0])
    (job,) = site.jobs_after()
    lease = site.leases.claim(job.id, "test")
    site.leases.fail(job.id, lease.attempt, Failure(reason="No model.", retry=False))
    (job,) = site.jobs_after()

    site.receive([dcmread(site.reports.file(job.id, *job.files))])

    assert states(site.jobs_after(81)) == ["failed"]


def test_new_settings_apply_only_to_a_study_that_is_resent(site):
    pet, _ = small_study()
    site.receive(pet)
    site.jobs_after()
    site.start(analysis={"mirror": False})

    site.receive(small_study(StudyInstanceUID=generate_uid())[0])
    assert states(site.jobs_after()) == ["queued", "queued"]

    site.receive(pet)
    assert states(site.jobs_after()) == ["superseded", "queued", "queued"]


def test_two_patients_in_one_study_give_nothing_to_the_pacs(site):
    pet, _ = small_study()
    pet[3].PatientID = "SOMEONE-ELSE"
    site.receive(pet)

    (job,) = site.jobs_after()

    assert (job.state, job.finished, job.files) == ("refused", True, ())
    assert "SOMEONE-ELSE" in job.refusal.reason


def test_a_ct_alone_starts_no_job(site):
    site.receive(small_study()[1])

    assert site.jobs_after() == []


def test_a_crash_in_selection_is_shown_and_holds_up_nobody_else(site, monkeypatch):
    def select(headers, settings, real=selection.select):
        if headers[0].patient_id.endswith("-1"):
            raise ZeroDivisionError
        return real(headers, settings)

    monkeypatch.setattr(selection, "select", select)
    site.receive(small_study(1)[0] + small_study(2)[0])

    assert sorted(states(site.jobs_after())) == ["queued", "refused"]


def test_a_crash_after_selection_is_tried_again_and_holds_up_nobody_else(site, monkeypatch):
    faults = [ZeroDivisionError()]

    def cases(triage, entries, sent, real=Triage.cases):
        if faults:
            raise faults.pop()
        return real(triage, entries, sent)

    monkeypatch.setattr(Triage, "cases", cases)
    site.receive(small_study(1)[0] + small_study(2)[0])

    assert states(site.jobs_after()) == ["queued"]
    assert states(site.jobs_after()) == ["queued", "queued"]
