"""Random histories of one job, checked against a plain model of the rules."""

import uuid
from contextlib import nullcontext
from io import BytesIO

import hypothesis
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from petpacs.config.job import ChosenSeries, Examination
from petpacs.config.protocol import Failure
from petpacs.config.settings import JobSettings
from petpacs.dicom_sr.findings import Refusal
from petpacs.plugin.jobs.leases import Leases, NoLeaseError
from petpacs.plugin.jobs.planning import plan
from petpacs.plugin.jobs.reports import Reports
from petpacs.plugin.receiving.inbox import Inbox
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.objects import ObjectStore, key_of
from petpacs.plugin.store.tables import ResultRow
from tests.support.findings import make_findings
from tests.support.peers import DESTINATIONS, small_study

LEASE_SECONDS, MAX_ATTEMPTS = 30, 2
FINDINGS = make_findings()
workers = st.sampled_from(["a", "b"])
attempts_ago = st.sampled_from([0, 0, 0, 1])


class JobHistory(RuleBasedStateMachine):
    def __init__(self, database, new_job):
        super().__init__()
        self.now = 0
        limits = JobSettings(lease_seconds=LEASE_SECONDS, max_attempts=MAX_ATTEMPTS)
        self.leases = Leases(database, limits, DESTINATIONS, clock=lambda: self.now)
        self.reports = Reports(database, objects=None)
        self.new_job = new_job
        self.id = None
        self.correct_the_study()

    def reaches(self, state):
        self.history.append(state)

    @property
    def state(self):
        return self.history[-1]

    def loses_attempt(self, retry=True):
        self.failures += 1
        self.reaches("queued" if retry and self.failures < MAX_ATTEMPTS else "failed")

    def is_accepted(self, ago, request, *arguments):
        holds_lease = self.state == "running" and ago == 0
        with nullcontext() if holds_lease else pytest.raises(NoLeaseError):
            request(self.id, self.attempt - ago, *arguments)
        return holds_lease

    @rule()
    def correct_the_study(self):
        old, self.id = self.id, self.new_job()
        if old:
            report = self.reports.one(old)
            assert (report.state, report.finished) == ("superseded", True)
            with pytest.raises(NoLeaseError):
                self.leases.complete(old, self.attempt, FINDINGS, [])
        self.history, self.attempt, self.failures, self.files = ["queued"], 0, 0, ()

    @rule(worker=workers)
    def claim(self, worker):
        if self.state == "queued":
            self.attempt += 1
            assert self.leases.claim(self.id, worker).attempt == self.attempt
            self.reaches("running")
            self.worker, self.last_heard, self.has_beaten = worker, self.now, False
        elif self.state == "running" and worker == self.worker and not self.has_beaten:
            assert self.leases.claim(self.id, worker).attempt == self.attempt
        else:
            with pytest.raises(NoLeaseError):
                self.leases.claim(self.id, worker)

    @rule(ago=attempts_ago)
    def heartbeat(self, ago):
        if self.is_accepted(ago, self.leases.renew, "stage"):
            self.last_heard, self.has_beaten = self.now, True

    @rule(ago=attempts_ago)
    def complete(self, ago):
        result = ResultRow(name=f"{self.attempt - ago}.dcm", key="0", sop_class_uid="1.2")
        if self.is_accepted(ago, self.leases.complete, FINDINGS, [result]):
            self.reaches("delivering")
            self.files = (result.name,)

    @rule(ago=attempts_ago)
    def refuse(self, ago):
        if self.is_accepted(ago, self.leases.refuse, Refusal(reason="Bad.", remedy="Mend it.")):
            self.reaches("refused")

    @rule(ago=attempts_ago, retry=st.booleans())
    def fail(self, ago, retry):
        if self.is_accepted(ago, self.leases.fail, Failure(reason="Crash.", retry=retry)):
            self.loses_attempt(retry)

    @rule(ago=attempts_ago)
    def release(self, ago):
        if self.is_accepted(ago, self.leases.release):
            self.reaches("queued")

    @rule(seconds=st.sampled_from([1, 20, 31]))
    def time_passes(self, seconds):
        self.now += seconds
        self.leases.end_lapsed()
        if self.state == "running" and self.now - self.last_heard > LEASE_SECONDS:
            self.loses_attempt()

    @rule(worker=workers)
    def worker_restarts(self, worker):
        self.leases.end_all_of(worker)
        if self.state == "running" and self.worker == worker:
            self.loses_attempt()

    @rule()
    def gateway_is_down_for_an_hour(self):
        self.now += 3600
        self.leases.renew_all()
        self.last_heard = self.now

    @invariant()
    def the_gateway_agrees(self):
        report = self.reports.one(self.id)
        assert report.state == self.state
        assert [event.action for event in report.events] == self.history
        assert report.files == self.files
        assert (report.refusal is not None) == (self.state in ("refused", "failed"))


def test_any_history_follows_the_rules(tmp_path, settings):
    database = Database(tmp_path / "db")
    image, file = small_study()[0][0], BytesIO()
    image.save_as(file, enforce_file_format=True)
    Inbox(database, ObjectStore(tmp_path / "objects"), settings.intake).accept(
        file.getvalue(), "SCANNER", "PETPACS"
    )

    def new_job():
        keys = (key_of(file.getvalue()), uuid.uuid4().hex)
        pet = ChosenSeries(series_uid="1.2", description="", image_keys=keys)
        entry = Examination(
            study_uid=image.StudyInstanceUID, tracer="fdg", tracer_source="test", pet=pet
        )
        with database.write() as session:
            (job_id,) = plan(session, [entry], settings, just_sent=(), cases={})
        return job_id

    run_state_machine_as_test(
        lambda: JobHistory(database, new_job),
        settings=hypothesis.settings(max_examples=20, stateful_step_count=30),
    )
