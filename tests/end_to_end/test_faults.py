"""The short form of `python -m benchmarks.endurance faults`."""

from collections import Counter

from tests.support.faults import Trial


def test_no_fault_loses_an_image_or_doubles_a_result(tmp_path):
    # On a loaded machine, healthy workers lose leases too.
    trial = Trial(tmp_path, seed=1, orders=11 * ["succeed"] + ["refuse"], max_attempts=20)

    jobs = trial.run(rounds=1)

    assert Counter(job.state for job in jobs) == {"done": 11, "refused": 1}
    assert sum(job.attempts for job in jobs) > len(jobs)
    assert trial.scanner.answers["aborted"] > 0
