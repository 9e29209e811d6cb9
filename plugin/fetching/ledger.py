"""What the gateway has, or once had, of an archive's series."""

import hashlib
from collections import Counter
from collections.abc import Sequence

from sqlalchemy import select

from petpacs.plugin.fetching.catalogue import Series
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.tables import ImageRow, PolledRow


class Ledger:
    """It outlasts the images, or a poll would fetch again all that retention deletes."""

    def __init__(self, database: Database, source: str) -> None:
        self._database = database
        self._source = source

    def lacking(self, listed: Sequence[Series]) -> list[Series]:
        """Nothing, unless a series has grown beyond both what we fetched and what we hold.

        Then all that we do not hold, because retention may have deleted what goes with it.
        """
        with self._database.read() as session:
            rows = [session.get(PolledRow, (self._source, _hash(series))) for series in listed]
        grown = [
            series
            for series, row in zip(listed, rows, strict=True)
            if series.images > (row.images if row else 0)
        ]
        if not grown:
            return []
        held = self.held(listed)
        lacking = [series for series in listed if held[series.uid] < series.images]
        for series in set(grown) - set(lacking):
            self.enter(series)
        return lacking if set(grown) & set(lacking) else []

    def held(self, listed: Sequence[Series]) -> Counter[str]:
        """How many images are here now, by series UID."""
        studies = {series.study_uid for series in listed}
        with self._database.read() as session:
            headers = session.scalars(
                select(ImageRow.header).where(ImageRow.study_uid.in_(studies))
            )
            instances = {(header.series_uid, header.sop_instance_uid) for header in headers}
        return Counter(series_uid for series_uid, _ in instances)

    def enter(self, series: Series) -> None:
        with self._database.write() as session:
            session.merge(
                PolledRow(source=self._source, uid_hash=_hash(series), images=series.images)
            )


def _hash(series: Series) -> str:
    return hashlib.sha256(f"{series.study_uid}/{series.uid}".encode()).hexdigest()
