"""Choosing the routes of each examination, and from them its job's destinations."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from pydicom import Dataset
from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from petpacs.config.connections import Route
from petpacs.config.errors import RefusedError
from petpacs.config.job import Examination
from petpacs.config.selection.files import read_dicom
from petpacs.config.settings import Settings
from petpacs.config.tracer import Tracer
from petpacs.plugin.delivery.outbox import add_deliveries
from petpacs.plugin.selection.select import Entry, RefusedStudy
from petpacs.plugin.selection.tracer import identify
from petpacs.plugin.store import audit
from petpacs.plugin.store.database import Database
from petpacs.plugin.store.objects import ObjectStore
from petpacs.plugin.store.tables import ArrivalRow, ImageRow, JobRow, JobState


class Routed(NamedTuple):
    entry: Entry
    routes: Sequence[Route]
    """Empty where the site has none, so that every destination gets everything."""


class Router:
    def __init__(self, database: Database, objects: ObjectStore, settings: Settings) -> None:
        self._database = database
        self._objects = objects
        self._settings = settings

    def route(self, entry: Entry) -> Routed:
        """An examination that is not to be analysed becomes a refusal, so that it shows why."""
        if not self._settings.routes:
            return Routed(entry, ())
        routes = self._routes_of(entry)
        if analysing := [route for route in routes if route.analyse]:
            return Routed(entry, analysing)
        if isinstance(entry, RefusedStudy):
            return Routed(entry, routes)
        if self._is_analysed(entry):
            # Routes that have changed since must not replace a result with a refusal.
            return Routed(
                entry, [route.model_copy(update={"destinations": ()}) for route in routes]
            )
        error = RefusedError(
            f"The study takes the route {routes[0].name!r}, whose studies are not analysed.",
            "If it should be, change the routes in the settings and send it again.",
        )
        return Routed(RefusedStudy(entry.study_uid, error, entry.pet.image_keys), routes)

    def address(self, session: Session, routed: Sequence[Routed], created: Collection[str]) -> None:
        """Give the new jobs their destinations, and also each job whose PET has come again."""
        pet_came = exists().where(ArrivalRow.study_uid == JobRow.study_uid, ArrivalRow.is_new)
        for entry, routes in routed:
            for job in session.scalars(
                select(JobRow).where(
                    JobRow.identity_image_key == _first_pet_key(entry),
                    JobRow.id.in_(created) | pet_came,
                    JobRow.state != JobState.SUPERSEDED,
                    ~JobRow.dismissed,
                    ~JobRow.expired,
                )
            ).all():
                if routes:
                    _follow(session, job, routes)
                if added := add_deliveries(job, self._settings.live_destinations):
                    audit.record(session, job.id, "addressed", f"to {_listed(added)}")
        studies = {entry.study_uid for entry, _ in routed}
        session.execute(
            update(ArrivalRow).where(ArrivalRow.study_uid.in_(studies)).values(is_new=False)
        )

    def _routes_of(self, entry: Entry) -> list[Route]:
        """For each way in which the PET has come, the first route that fits."""
        key = _first_pet_key(entry)
        with self._database.read() as session:
            first = session.get_one(ImageRow, key)
            arrivals = session.scalars(select(ArrivalRow).filter_by(study_uid=entry.study_uid))
            ways = {(one.calling_ae_title, one.called_ae_title) for one in arrivals}
        tracer = self._tracer(entry, first)

        @cache
        def image() -> Dataset:
            try:
                return read_dicom(self._objects.path(key)).header
            except RefusedError:
                return Dataset()  # The analysis reads it too, and tells the user.

        def first_route(calling: str, called: str) -> Route:
            return next(
                route
                for route in self._settings.routes
                if _allows(route.calling_ae_titles, calling)
                and _allows(route.called_ae_titles, called)
                and _allows(route.tracers, tracer)
                and all(rule.is_met_by(image()) for rule in route.attributes)
            )

        taken = [first_route(*way) for way in ways]
        return [route for route in self._settings.routes if route in taken]

    def _tracer(self, entry: Entry, first: ImageRow) -> Tracer | None:
        if isinstance(entry, Examination):
            return entry.tracer
        with suppress(RefusedError):
            return identify(first.header, self._settings.selection)[0]
        return None

    def _is_analysed(self, examination: Examination) -> bool:
        with self._database.read() as session:
            jobs = session.scalars(
                select(JobRow.description).where(
                    JobRow.study_uid == examination.study_uid, JobRow.state != JobState.SUPERSEDED
                )
            )
            return any(job and job.examination.tracer is examination.tracer for job in jobs)


def _follow(session: Session, job: JobRow, routes: Sequence[Route]) -> None:
    chosen = {name for route in routes for name in route.destinations}
    names = sorted({*chosen, *(job.destinations or ()), *_owed_a_correction(session, job)})
    if names != job.destinations:
        job.destinations = names
        by = " and ".join(repr(route.name) for route in routes)
        audit.record(session, job.id, "routed", f"by {by} to {_listed(names)}")


def _owed_a_correction(session: Session, job: JobRow) -> Iterator[str]:
    """Whoever was sent an earlier result. A NOT PROCESSED capture gives no claim to one."""
    while job.supersedes:
        job = session.get_one(JobRow, job.supersedes)
        if job.findings:
            yield from (one.destination for result in job.results for one in result.deliveries)


def _first_pet_key(entry: Entry) -> str:
    return entry.pet.image_keys[0] if isinstance(entry, Examination) else entry.image_keys[0]


def _listed(names: Collection[str]) -> str:
    return ", ".join(sorted(names)) or "no destination"


def _allows(wanted: frozenset[str], value: str | None) -> bool:
    return not wanted or value in wanted
