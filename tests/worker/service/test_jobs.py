"""A gateway and its local worker, with a scripted analysis."""

import os
import signal

import pytest

from petpacs.cli.service import running_service
from tests.support.findings import make_findings
from tests.support.peers import SLICES, Pacs, send, small_study
from tests.support.scripted import RESULT_CLASSES, Script
from tests.support.service import living_processes, quick_settings, wait_for_job
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    return Script(tmp_path_factory.mktemp("script"))


@pytest.fixture(scope="module")
def pacs():
    with Pacs() as pacs:
        yield pacs


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, script, pacs):
    """All tests share it, so each also shows that the one before did no lasting harm."""
    folder = tmp_path_factory.mktemp("service") / "odd name; 100% +?#é"
    settings = quick_settings(
        folder, pacs, jobs={"max_attempts": 2, "lease_seconds": 15}, worker={"device": "cuda:1"}
    )
    with running_service(settings, script) as gateway:
        yield gateway


def order_job(gateway, number, order, with_ct=False):
    pet, ct = small_study(number, ImageComments=order)
    send(gateway.dicom_port, ct + pet if with_ct else pet)
    return pet[0].StudyInstanceUID


def outcome(gateway, study_uid):
    return wait_for_job(gateway.reports, lambda job: job.study_uid == study_uid and job.finished)


def stored_in(pacs, study_uid):
    return [result for result in pacs.stored if result.StudyInstanceUID == study_uid]


def runs_of(script, job):
    return [run for run in script.runs if run.job_id == job.id]


def hanging_run(gateway, script, number):
    study_uid = order_job(gateway, number, "hang once")
    job = wait_for_job(gateway.reports, lambda job: job.study_uid == study_uid and job.stage)
    return job, wait_for(lambda: runs_of(script, job))[0]


def test_results_reach_the_pacs_and_the_report(gateway, pacs):
    job = outcome(gateway, order_job(gateway, 1, "succeed"))

    assert job.findings == make_findings()
    assert [event.action for event in job.events] == [
        "queued", "running", "delivering", "delivered", "done"
    ]  # fmt: skip
    classes = [result.SOPClassUID for result in stored_in(pacs, job.study_uid)]
    assert classes == list(RESULT_CLASSES.values())


def test_one_child_serves_all_jobs_and_fetches_only_the_series_in_use(gateway, script):
    (without_ct,) = runs_of(
        script, outcome(gateway, order_job(gateway, 2, "succeed", with_ct=True))
    )
    (with_ct,) = runs_of(
        script, outcome(gateway, order_job(gateway, 3, "use the CT", with_ct=True))
    )

    assert without_ct.images_fetched == SLICES
    assert with_ct.images_fetched == SLICES + len(small_study()[1])
    assert without_ct.child_pid == with_ct.child_pid


def test_bad_input_is_refused_at_once_and_the_pacs_is_told(gateway, pacs):
    job = outcome(gateway, order_job(gateway, 4, "refuse"))

    assert (job.state, job.attempts, job.refusal.remedy) == ("refused", 1, "Enter it.")
    (notice,) = stored_in(pacs, job.study_uid)
    assert "NOT PROCESSED" in notice.SeriesDescription


def test_a_missing_model_fails_at_once_with_its_message(gateway):
    job = outcome(gateway, order_job(gateway, 5, "lack a model"))

    assert (job.state, job.attempts) == ("failed", 1)
    assert job.refusal.reason == "The model's weights are missing."


def test_a_crash_is_retried_in_a_new_child_up_to_the_limit(gateway, script, pacs):
    job = outcome(gateway, order_job(gateway, 6, "crash"))

    assert job.state == "failed"
    assert "ValueError. That was attempt 2 of 2." in job.refusal.reason
    assert len({run.child_pid for run in runs_of(script, job)}) == 2
    assert len(stored_in(pacs, job.study_uid)) == 1


@pytest.mark.parametrize(("number", "victim"), [(7, "child_pid"), (8, "worker_pid")])
def test_a_job_survives_a_killed_process(gateway, script, pacs, number, victim):
    job, run = hanging_run(gateway, script, number)
    wait_for(lambda: gateway.reports.one(job.id).stage == "Following the script")

    os.kill(getattr(run, victim), signal.SIGKILL)

    job = outcome(gateway, job.study_uid)
    assert (job.state, job.attempts) == ("done", 2)
    assert len(stored_in(pacs, job.study_uid)) == len(RESULT_CLASSES)
    assert run.child_pid not in living_processes()


def test_a_study_that_kills_its_process_is_set_aside(gateway, pacs):
    job = outcome(gateway, order_job(gateway, 10, "die"))

    assert job.state == "failed"
    assert job.refusal.reason.endswith("exit code -9. That was attempt 2 of 2.")
    assert len(stored_in(pacs, job.study_uid)) == 1


def test_a_study_too_large_for_the_gpu_runs_on_the_cpu_and_the_next_on_the_gpu(gateway, script):
    large = outcome(gateway, order_job(gateway, 11, "fill the GPU"))
    following = outcome(gateway, order_job(gateway, 12, "succeed"))

    assert (large.state, large.attempts) == ("done", 1)
    assert set(large.files) == {*RESULT_CLASSES, "result.json"}
    assert any("GPU ran out of memory" in event.detail for event in large.events)
    devices = [run.device for job in (large, following) for run in runs_of(script, job)]
    assert devices == ["cuda:1", "cpu", "cuda:1"]


def test_a_superseded_job_stops_running(gateway, script):
    first, run = hanging_run(gateway, script, 9)

    order_job(gateway, 9, "succeed")

    wait_for_job(gateway.reports, lambda job: job.supersedes and job.state == "done")
    assert gateway.reports.one(first.id).files == ()
    assert run.child_pid not in living_processes()


def test_a_hung_job_is_killed_at_its_limit_while_heartbeats_hold_its_lease(tmp_path):
    limits = {"time_limit_seconds": 4, "lease_seconds": 2.5, "max_attempts": 1}
    with running_service(quick_settings(tmp_path, jobs=limits), Script(tmp_path)) as gateway:
        job = outcome(gateway, order_job(gateway, 1, "hang"))

    assert job.state == "failed"
    assert "time limit of 4 s" in job.refusal.reason
