"""A poller and a fetcher that the test steps, before an archive in memory."""

from collections import defaultdict
from contextlib import closing
from datetime import date

import pytest
from sqlalchemy import select, update

from petpacs.plugin.archives.archive import RETURN_KEYS
from petpacs.plugin.fetching.fetcher import Fetcher
from petpacs.plugin.fetching.fetches import Fetches
from petpacs.plugin.fetching.poller import Poller
from petpacs.plugin.receiving.inbox import Inbox
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.objects import ObjectStore
from petpacs.plugin.store.tables import FetchRow, ImageRow
from tests.support.peers import as_file
from tests.support.service import quick_settings


class ScriptedArchive:
    def __init__(self):
        self.images = []
        self.ignored_keys = set()
        self.omitted_keys = set()
        self.before_find = lambda keys: None
        self.before_retrieve = lambda series_uid: None
        self.searches = []
        self.retrieved = []

    def find(self, level, keys):
        self.searches.append(keys)
        self.before_find(keys)
        wanted = {key: value for key, value in keys.items() if key not in self.ignored_keys}
        modality = wanted.pop("ModalitiesInStudy", None)
        groups = defaultdict(list)
        for image in self.images:
            if all(image.get(key) == value for key, value in wanted.items()):
                groups[image.get(RETURN_KEYS[level][0])].append(image)
        return [
            {key: self._value(images, key) for key in RETURN_KEYS[level]}
            for images in groups.values()
            if modality in (None, *(image.Modality for image in images))
        ]

    def _value(self, images, key):
        if key in self.omitted_keys:
            return ""
        if key == "ModalitiesInStudy":
            return "\\".join({image.Modality for image in images})
        return str(len(images) if key.startswith("NumberOf") else images[0].get(key, ""))

    def retrieve(self, study_uid, series_uid, keep):
        self.before_retrieve(series_uid)
        self.retrieved.append(series_uid)
        for image in self.images:
            if image.SeriesInstanceUID == series_uid:
                keep(as_file(image))

    def rest(self):
        pass


class Site:
    def __init__(self, folder, database):
        self.folder, self.database = folder, database
        self.archive = ScriptedArchive()
        self.today = date(2026, 3, 10)
        self.fetches = Fetches(database, ["pacs"])
        self.restart()

    def restart(self, min_free_mb=0, **source):
        settings = quick_settings(
            self.folder,
            sources={"pacs": {"address": "PACS@127.0.0.1:104", **source}},
            intake={"min_free_mb": min_free_mb},
        )
        self.inbox = Inbox(self.database, ObjectStore(self.folder / "objects"), settings.intake)
        self.poller = Poller(self.database, settings, "pacs", self.archive, lambda: self.today)
        self.fetcher = Fetcher(self.database, self.inbox, settings, "pacs", self.archive)

    def fetch(self):
        """Give each open fetch one try, without its pause."""
        for fetch in self.fetches.latest():
            if fetch.state in ("waiting", "running"):
                with self.database.write() as session:
                    session.execute(update(FetchRow).filter_by(id=fetch.id).values(due_at=0))
                self.fetcher.step()

    def poll(self, times=1):
        for _ in range(times):
            self.poller.step()
            self.fetch()

    def has_exactly(self, images):
        with self.database.read() as session:
            held = set(session.scalars(select(ImageRow.sop_instance_uid)))
        return held == {image.SOPInstanceUID for image in images}


@pytest.fixture
def site(tmp_path):
    with closing(Database(tmp_path / "database" / "gateway.sqlite")) as database:
        yield Site(tmp_path, database)
