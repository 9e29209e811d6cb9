"""Choosing the route of each examination."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from pydicom import Dataset
from sqlalchemy import select
from sqlalchemy.orm import Session

from petpacs.config.connections import Route
from petpacs.config.errors import RefusedError
from petpacs.config.job import Examination
from petpacs.config.selection.files import read_dicom
from petpacs.config.settings import Settings
from petpacs.plugin.delivery.outbox import add_deliveries
from petpacs.plugin.selection.select import Entry, RefusedStudy
from petpacs.plugin.store import audit
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.objects import ObjectStore
from petpacs.plugin.store.tables import ImageRow, JobRow, JobState


class Routed(NamedTuple):
    entry: Entry
    route: Route | None
    """None where the site has no routes, so that every destination gets everything."""


class Router:
    def __init__(self, database: Database, objects: ObjectStore, settings: Settings) -> None:
        self._database = database
        self._objects = objects
        self._routes = settings.routes
        self._destinations = settings.live_destinations

    def route(self, entry: Entry) -> Routed:
        """An examination that is not to be analysed becomes a refusal, so that it shows why."""
        if not self._routes:
            return Routed(entry, None)
        route = self._first_route(entry)
        if route.analyse or isinstance(entry, RefusedStudy) or self._is_analysed(entry):
            return Routed(entry, route)
        error = RefusedError(
            f"The study takes the route {route.name!r}, whose studies are not analysed.",
            "If it should be, change the routes in the settings and send it again.",
        )
        return Routed(RefusedStudy(entry.study_uid, error, entry.pet.image_keys), route)

    def address(
        self,
        session: Session,
        routed: Sequence[Routed],
        *,
        just_sent: Collection[str],
        created: Collection[str],
    ) -> None:
        """Give the planned jobs their destinations.

        A study that is sent again by another route reaches that route's with no new analysis.
        """
        for entry, route in routed:
            for job in session.scalars(
                select(JobRow).where(
                    JobRow.identity_image_key == _first_pet_key(entry),
                    JobRow.state != JobState.SUPERSEDED,
                    JobRow.id.in_(created) | JobRow.study_uid.in_(just_sent),
                    ~JobRow.dismissed,
                    ~JobRow.expired,
                )
            ).all():
                if route:
                    _follow(session, job, route)
                if added := add_deliveries(job, self._destinations):
                    audit.record(session, job.id, "addressed", f"to {_listed(added)}")

    def _first_route(self, entry: Entry) -> Route:
        """The PET speaks for the study, by the titles under which it last came."""
        key = _first_pet_key(entry)
        tracer = entry.tracer if isinstance(entry, Examination) else None
        with self._database.read() as session:
            arrival = session.get_one(ImageRow, key)

        @cache
        def image() -> Dataset:
            try:
                return read_dicom(self._objects.path(key)).header
            except RefusedError:
                return Dataset()  # The analysis reads it too, and tells the user.

        return next(
            route
            for route in self._routes
            if _allows(route.calling_ae_titles, arrival.calling_ae_title)
            and _allows(route.called_ae_titles, arrival.called_ae_title)
            and _allows(route.tracers, tracer)
            and all(rule.is_met_by(image()) for rule in route.attributes)
        )

    def _is_analysed(self, examination: Examination) -> bool:
        """A copy that a PACS forwards later must not replace a result with a refusal."""
        with self._database.read() as session:
            jobs = session.scalars(
                select(JobRow.description).where(
                    JobRow.study_uid == examination.study_uid, JobRow.state != JobState.SUPERSEDED
                )
            )
            return any(job and job.examination.tracer is examination.tracer for job in jobs)


def _follow(session: Session, job: JobRow, route: Route) -> None:
    """No destination is ever dropped: whoever got a result must also get what corrects it."""
    earlier = session.get_one(JobRow, job.supersedes).destinations if job.supersedes else None
    names = sorted({*route.destinations, *(job.destinations or ()), *(earlier or ())})
    if names != job.destinations:
        job.destinations = names
        audit.record(session, job.id, "routed", f"by {route.name!r} to {_listed(names)}")


def _first_pet_key(entry: Entry) -> str:
    return entry.pet.image_keys[0] if isinstance(entry, Examination) else entry.image_keys[0]


def _listed(names: Collection[str]) -> str:
    return ", ".join(sorted(names)) or "no destination"


def _allows(wanted: frozenset[str], value: str | None) -> bool:
    return not wanted or value in wanted
