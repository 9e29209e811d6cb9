"""released.sql is a database of version 0.1.0, and released.json the jobs as it reported them."""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import select

from petpacs.config.errors import SettingsError
from petpacs.config.settings import JobSettings, RetentionSettings
from petpacs.plugin.jobs.leases import Leases
from petpacs.plugin.jobs.reports import Reports
from petpacs.plugin.jobs.retention import Retention
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.objects import ObjectStore
from petpacs.plugin.store.tables import ArrivalRow, ImageRow, JobRow

HERE = Path(__file__).parent


@pytest.fixture
def file(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as connection:
        connection.executescript((HERE / "released.sql").read_text())
    return tmp_path / "db"


def restricted(new, old):
    """`new` without the keys that `old` lacks."""
    if isinstance(old, dict):
        return {key: restricted(new[key], old[key]) for key in old}
    if isinstance(old, list):
        return [restricted(*pair) for pair in zip(new, old, strict=True)]
    return new


def test_a_released_database_opens_whole(file):
    database = Database(file)

    old = json.loads((HERE / "released.json").read_text())
    new = [job.model_dump(mode="json") for job in Reports(database, None).latest()[::-1]]
    assert [job["state"] for job in old] == ["delivering", "superseded", "queued", "refused"]
    assert restricted(new, old) == old
    with database.read() as session:
        images, jobs = (session.scalars(select(table)).all() for table in (ImageRow, JobRow))
        assert len(images) == 12
        assert set(session.scalars(select(ArrivalRow.study_uid))) == {job.study_uid for job in jobs}
        assert all(image.sop_instance_uid == image.header.sop_instance_uid for image in images)
        assert sum(job.case is not None for job in jobs) == 3
        assert sum(job.description is not None for job in jobs) == 3
    lease = Leases(database, JobSettings(), {}).claim(old[2]["id"], "worker")
    assert lease.job.examination.study_uid == old[2]["study_uid"]


def test_retention_counts_from_the_upgrade(file, tmp_path, monkeypatch):
    """The database is years old, and its version promised to delete nothing."""
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("UPDATE deliveries SET state = 'confirmed'")
        connection.execute("UPDATE jobs SET state = 'done' WHERE state = 'delivering'")
    database, upgraded_at = Database(file), time.time()
    retention = Retention(database, ObjectStore(tmp_path / "objects"), RetentionSettings())

    for days, expired in [(0, 0), (29, 0), (31, 1)]:
        monkeypatch.setattr("time.time", lambda days=days: upgraded_at + days * 86_400)
        retention.step()
        assert sum(job.expired for job in Reports(database, None).latest()) == expired


def test_only_the_gateway_upgrades_it(file):
    with pytest.raises(SettingsError, match="another version"):
        Database(file, upgrade=False)
