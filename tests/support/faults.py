"""A seeded trial: studies flow through real processes while each part in turn is made to fail.

Each fault strikes while a job is held in its analysis and further images are coming.
"""

import os
import random
import resource
import shutil
import signal
import threading
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager, suppress

from pydicom import dcmread
from pydicom.misc import is_dicom
from pynetdicom import build_context

from tests.support.peers import PATIENT_ID_PREFIX, PATIENT_NAME, Pacs, associate
from tests.support.scripted import RESULT_CLASSES, Script
from tests.support.servers import running_redis
from tests.support.service import RemoteReports, petpacs, tiny_study
from tests.support.waiting import free_port, wait_for

_LARGEST_DISK_TO_FILL_BYTES = 10**9


class Scanner:
    """Sends each study that it is allowed to until every image is acknowledged."""

    def __init__(self, port, studies, rng):
        self._port, self._rng = port, rng
        self._allowance = threading.Semaphore(0)
        self.studies, self.acknowledged, self.answers = studies, [], Counter()
        threading.Thread(target=self._run, daemon=True).start()

    def allow(self, count):
        for _ in range(count):
            self._allowance.release()

    def _run(self):
        for number, images in enumerate(self.studies):
            self._allowance.acquire()
            unsent = list(images)
            if number % 3 == 0:
                self._send(unsent, abort_after=self._rng.randrange(len(images)))
            wait_for(lambda unsent=unsent: self._send(unsent))

    def _send(self, unsent, abort_after=None):
        context = build_context(unsent[0].SOPClassUID, unsent[0].file_meta.TransferSyntaxUID)
        association = associate(self._port, [context])
        with suppress(RuntimeError):  # The association has ended.
            for image in unsent[:abort_after]:
                status = association.send_c_store(image).get("Status")
                self.answers[status] += 1
                if status != 0x0000:
                    break
                self.acknowledged.append(unsent.pop(0))
        if abort_after is not None and association.is_established:
            self.answers["aborted"] += 1
            if self._rng.random() < 0.5:
                # The head of a P-DATA-TF whose megabyte never comes.
                association.dul.socket.send(b"\x04\x00\x00\x0f\x00\x00" + bytes(100))
            association.abort()
        association.release()
        return not unsent


class Trial:
    def __init__(self, folder, seed, orders, max_attempts, small_disk=None):
        """One study for each of `orders`. `small_disk` is a file system that may be filled."""
        self._folder, self._small_disk, self._max_attempts = folder, small_disk, max_attempts
        self._rng = random.Random(seed)
        self._data_dir = (small_disk or folder) / "data"
        self._dicom_port, self._http_port, self._redis_port = free_port(), free_port(), free_port()
        self._broker_url = f"redis://127.0.0.1:{self._redis_port}/0"
        self._reports = RemoteReports(f"http://127.0.0.1:{self._http_port}", self._data_dir)
        self._parts, self._commands = defaultdict(ExitStack), {}
        self._logs = []
        self._orders = orders
        self.pacs, self.script = Pacs(), Script(folder)
        studies = [tiny_study(n, ImageComments=order) for n, order in enumerate(orders)]
        self.scanner = Scanner(self._dicom_port, studies, random.Random(seed))

    def run(self, rounds):
        """Gives the jobs, once they and the PACS have passed the checks."""
        faults = rounds * [
            *(self._kill_gateway, self._kill_worker, self._kill_redis),
            *(self._freeze_worker, self._stop_pacs, self._fill_disk),
        ]
        self._rng.shuffle(faults)
        half = len(self._orders) // len(faults) // 2
        try:
            self._start_redis()
            self._parts["pacs"].enter_context(self.pacs)
            self._start_gateway()
            for name in ("a", "b"):
                self._start_worker(name)
            for fault in faults:
                self._strike(fault, half)
            self.scanner.allow(len(self._orders))
            wait_for(lambda: len(self.scanner.acknowledged) == sum(map(len, self.scanner.studies)))
            wait_for(lambda: not self._reports.latest(1, state="queued"))
            jobs = wait_for(self._finished_jobs)
        finally:
            for part in self._parts.values():
                part.close()
        self._check(jobs)
        return jobs

    def _strike(self, fault, studies):
        self.script.gate.touch()
        earlier = len(self.script.runs)
        self.scanner.allow(studies)
        run = wait_for(lambda: self.script.runs[earlier:])[0]

        def go_on():
            self.script.gate.unlink()
            self.scanner.allow(studies)

        fault(run, go_on)

    def _kill_gateway(self, run, go_on):
        images = len(self.scanner.acknowledged) + self._rng.randint(1, 3)
        go_on()
        wait_for(lambda: len(self.scanner.acknowledged) >= images)
        self._parts["gateway"].close()
        self._start_gateway()

    def _kill_worker(self, run, go_on):
        name = next(n for n, one in self._commands.items() if one.process.pid == run.worker_pid)
        self._parts[name].close()
        go_on()
        self._start_worker(name)

    def _kill_redis(self, run, go_on):
        log = self._commands["gateway"]
        outages = log.log.count("broker is out of reach")
        self._parts["redis"].close()
        go_on()
        wait_for(lambda: log.log.count("broker is out of reach") > outages)
        self._start_redis()

    def _freeze_worker(self, run, go_on):
        def lapses():
            events = self._reports.one(run.job_id).events
            return sum("stopped answering" in event.detail for event in events)

        before = lapses()
        os.killpg(run.worker_pid, signal.SIGSTOP)
        go_on()
        wait_for(lambda: lapses() > before or self._reports.one(run.job_id).state != "running")
        os.killpg(run.worker_pid, signal.SIGCONT)

    def _stop_pacs(self, run, go_on):
        self._parts["pacs"].close()
        go_on()
        wait_for(lambda: any(one.problem for one in self._reports.one(run.job_id).deliveries))
        self._parts["pacs"].enter_context(self.pacs)

    def _fill_disk(self, run, go_on):
        refusals = self.scanner.answers[0xA700]
        with self._no_space():
            go_on()
            wait_for(lambda: self.scanner.answers[0xA700] > refusals + 10)

    @contextmanager
    def _no_space(self):
        if self._small_disk:
            assert shutil.disk_usage(self._small_disk).total <= _LARGEST_DISK_TO_FILL_BYTES
            with suppress(OSError), (self._small_disk / "ballast").open("wb", 0) as ballast:
                while True:
                    ballast.write(bytes(1 << 20))
            yield
            (self._small_disk / "ballast").unlink()
        else:
            # With a file size limit of 0, each write of the gateway's fails.
            pid = self._commands["gateway"].process.pid
            usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, usual[1]))
            yield
            resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)

    def _start_redis(self):
        self._parts["redis"].enter_context(running_redis(self._redis_port))

    def _start_gateway(self):
        gateway = self._start(
            "gateway",
            *("serve", "--data-dir", self._data_dir, "--send-to", self.pacs.address),
            *("--dicom-port", self._dicom_port, "--http-port", self._http_port),
            PETPACS_WORKER__LOCAL="false",
            PETPACS_INTAKE='{"quiet_seconds": 0.2, "incomplete_factor": 9000, "min_free_mb": 0}',
            PETPACS_JOBS=f'{{"lease_seconds": 5, "max_attempts": {self._max_attempts}}}',
            PETPACS_DELIVERY='{"first_retry_seconds": 0.2, "longest_retry_seconds": 1}',
        )
        gateway.wait_for_log("Listening for HTTP")

    def _start_worker(self, name):
        (own := self._folder / name).mkdir(exist_ok=True)
        self._start(
            name,
            *("worker", "--data-dir", own / "none", "--gateway-url", self._reports.http_url),
            PETPACS_WORKER__TOKEN=(self._data_dir / "tokens" / "worker").read_text(),
            TMPDIR=str(own),
        )

    def _start(self, name, *arguments, **environment):
        self._logs.append(self._folder / f"{len(self._logs)}-{name}.log")
        environment |= {"PETPACS_BROKER_URL": self._broker_url, "PETPACS_LOG_LEVEL": "debug"}
        self._commands[name] = self._parts[name].enter_context(
            petpacs(
                *arguments, log_file=self._logs[-1], script=self.script, environment=environment
            )
        )
        return self._commands[name]

    def _finished_jobs(self):
        jobs = [job for job in self._reports.latest() if job.state != "superseded"]
        return len(jobs) >= len(self._orders) and all(job.finished for job in jobs) and jobs

    def _check(self, jobs):
        stored = map(dcmread, filter(is_dicom, self._data_dir.glob("objects/??/*")))
        pixels = {image.SOPInstanceUID: image.get("PixelData") for image in stored}
        for image in self.scanner.acknowledged:
            assert pixels[image.SOPInstanceUID] == image.PixelData

        # Each run of the script invents its UIDs, so two runs' results would show as two sets.
        in_pacs = defaultdict(dict)
        for result in self.pacs.stored:
            is_notice = "NOT PROCESSED" in result.get("SeriesDescription", "")
            kind = "notice" if is_notice else result.SOPClassUID
            in_pacs[result.StudyInstanceUID][result.SOPInstanceUID] = kind
        study_uids = [images[0].StudyInstanceUID for images in self.scanner.studies]
        assert sorted(job.study_uid for job in jobs) == sorted(study_uids)
        for job in jobs:
            kinds = sorted(in_pacs[job.study_uid].values())
            if job.state == "done":
                assert kinds == sorted(RESULT_CLASSES.values())
            else:
                assert (kinds, bool(job.refusal.reason)) == (["notice"], True)

        logs = "".join(file.read_text() for file in self._logs)
        token = (self._data_dir / "tokens" / "worker").read_text().strip()
        for private in (PATIENT_NAME, PATIENT_ID_PREFIX, token, *study_uids):
            assert private not in logs
