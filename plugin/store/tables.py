"""The database's schema. A change here needs a migration. Times are seconds since 1970."""

from datetime import date
from enum import StrEnum

from sqlalchemy import JSON, Dialect, Enum, ForeignKey, Index, MetaData, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from petpacs.config.job import Job
from petpacs.config.record import Record
from petpacs.dicom_sr.findings import Findings, Refusal
from petpacs.plugin.clinical.case import Case
from petpacs.plugin.selection.header import ImageHeader


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DELIVERING = "delivering"
    DONE = "done"
    REFUSED = "refused"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SUPERSEDED = "superseded"


class DeliveryState(StrEnum):
    PENDING = "pending"
    CONFIRMED = "confirmed"
    CANCELLED = "cancelled"


class FetchState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


class _Json(TypeDecorator[Record]):
    """A record, stored as JSON."""

    impl = JSON(none_as_null=True)
    cache_ok = True

    def __init__(self, model: type[Record]) -> None:
        super().__init__()
        self.model = model

    def process_bind_param(self, value: Record | None, dialect: Dialect) -> object:
        return None if value is None else value.model_dump(mode="json")

    def process_result_value(self, value: object, dialect: Dialect) -> Record | None:
        return None if value is None else self.model.model_validate(value)


def _by_value(states: type[StrEnum]) -> Enum:
    return Enum(states, length=16, values_callable=lambda _: [state.value for state in states])


class Row(DeclarativeBase):
    # SQLite can only alter a constraint that has a name.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )


class StudyRow(Row):
    __tablename__ = "studies"

    uid: Mapped[str] = mapped_column(primary_key=True)
    patient_key: Mapped[str] = mapped_column(index=True)
    """The patient ID. Where that is empty the study's UID, so that strangers stay apart."""
    last_received_at: Mapped[float]
    receiving: Mapped[bool] = mapped_column(index=True)
    """Whether images or clinical values have come since series were last selected."""
    expired_at: Mapped[float | None] = mapped_column(index=True)
    """When retention deleted its images. None while it has any."""


class CalledTitleRow(Row):
    """Each AE title that a study was sent to. A resend to another one takes nothing back."""

    __tablename__ = "called_titles"

    study_uid: Mapped[str] = mapped_column(ForeignKey("studies.uid"), primary_key=True)
    ae_title: Mapped[str] = mapped_column(primary_key=True)


class ArrivalRow(Row):
    """Each pair of AE titles under which a study's PET has come. Routing follows them all."""

    __tablename__ = "arrivals"

    study_uid: Mapped[str] = mapped_column(ForeignKey("studies.uid"), primary_key=True)
    calling_ae_title: Mapped[str] = mapped_column(primary_key=True)
    called_ae_title: Mapped[str] = mapped_column(primary_key=True)
    is_new: Mapped[bool]
    """Whether PET has come this way since the study was last routed."""


class ImageRow(Row):
    __tablename__ = "images"

    key: Mapped[str] = mapped_column(primary_key=True)
    study_uid: Mapped[str] = mapped_column(ForeignKey("studies.uid"), index=True)
    sop_instance_uid: Mapped[str] = mapped_column(index=True, server_default="")
    header: Mapped[ImageHeader] = mapped_column(_Json(ImageHeader))
    size_bytes: Mapped[int]
    calling_ae_title: Mapped[str]
    called_ae_title: Mapped[str]
    received_at: Mapped[float]


class JobRow(Row):
    __tablename__ = "jobs"
    __table_args__ = (
        Index(None, "state", "created_at"),
        Index(None, "state", "rank", "created_at"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    study_uid: Mapped[str] = mapped_column(ForeignKey("studies.uid"), index=True)
    state: Mapped[JobState] = mapped_column(_by_value(JobState))
    created_at: Mapped[float] = mapped_column(index=True)
    changed_at: Mapped[float] = mapped_column(server_default="0")
    """Its last move or its dismissal, from which retention counts."""
    rank: Mapped[int] = mapped_column(server_default="0")
    """The lowest runs first. It is the scan's age in whole days when the job was made."""
    input_hash: Mapped[str]
    supersedes: Mapped[str | None] = mapped_column(ForeignKey("jobs.id"))
    description: Mapped[Job | None] = mapped_column(_Json(Job), deferred=True)
    """None where series selection refused the study."""
    case: Mapped[Case | None] = mapped_column(_Json(Case), deferred=True)
    """What is known of the study besides its images. None where nothing was looked up."""

    destinations: Mapped[list[str] | None] = mapped_column(JSON(none_as_null=True))
    """Those that its route chose. None is all of them."""

    attempt: Mapped[int] = mapped_column(default=0)
    failed_attempts: Mapped[int] = mapped_column(default=0)
    worker: Mapped[str | None]
    stage: Mapped[str | None]
    lease_ends_at: Mapped[float | None]

    findings: Mapped[Findings | None] = mapped_column(_Json(Findings), deferred=True)
    refusal: Mapped[Refusal | None] = mapped_column(_Json(Refusal))
    """Why a refused or failed job has no findings."""
    identity_image_key: Mapped[str | None] = mapped_column(ForeignKey("images.key"), index=True)
    """The image that a notice takes patient and study from. None where those are in doubt."""
    notice_due: Mapped[bool] = mapped_column(default=False, index=True)
    dismissed: Mapped[bool] = mapped_column(server_default="0")
    """Nobody waits for it any longer, so retention need not either."""
    expired: Mapped[bool] = mapped_column(server_default="0")
    """Retention has deleted its images and its results' files."""

    results: Mapped[list["ResultRow"]] = relationship(order_by="ResultRow.id")
    events: Mapped[list["EventRow"]] = relationship(order_by="EventRow.id")


class ResultRow(Row):
    """One file of a job's results. The SOP class is None unless it is a DICOM object."""

    __tablename__ = "results"

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), index=True)
    name: Mapped[str]
    key: Mapped[str] = mapped_column(index=True)
    sop_class_uid: Mapped[str | None]

    deliveries: Mapped[list["DeliveryRow"]] = relationship(order_by="DeliveryRow.id")


class DeliveryRow(Row):
    """One DICOM object on its way to one destination."""

    __tablename__ = "deliveries"
    __table_args__ = (Index(None, "state", "destination", "due_at"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    result_id: Mapped[int] = mapped_column(ForeignKey("results.id"), index=True)
    destination: Mapped[str]
    state: Mapped[DeliveryState] = mapped_column(_by_value(DeliveryState))
    due_at: Mapped[float]
    failed_attempts: Mapped[int] = mapped_column(default=0)
    problem: Mapped[str | None]


class FetchRow(Row):
    """One study to be fetched from a source, because someone asked or a poll found it."""

    __tablename__ = "fetches"
    __table_args__ = (Index(None, "state", "source", "due_at"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    source: Mapped[str]
    study_uid: Mapped[str | None] = mapped_column(index=True)
    accession_number: Mapped[str | None]
    polled_images: Mapped[int | None]
    """How many images the poll saw. None where someone asked."""
    state: Mapped[FetchState] = mapped_column(_by_value(FetchState))
    created_at: Mapped[float] = mapped_column(index=True)
    due_at: Mapped[float]
    failed_attempts: Mapped[int] = mapped_column(default=0)
    images: Mapped[int] = mapped_column(default=0)
    problem: Mapped[str | None]


class PollRow(Row):
    """How far polling a source has come."""

    __tablename__ = "polls"

    source: Mapped[str] = mapped_column(primary_key=True)
    first_day: Mapped[date]
    last_day: Mapped[date]
    sweep_day: Mapped[date]
    polled_at: Mapped[float | None]
    problem: Mapped[str | None]


class PolledRow(Row):
    """The size of a study or series when it was last fetched.

    It is named by a hash, so it may outlive the patient's data.
    """

    __tablename__ = "polled"

    source: Mapped[str] = mapped_column(primary_key=True)
    uid_hash: Mapped[str] = mapped_column(primary_key=True)
    images: Mapped[int]


class EventRow(Row):
    """The audit trail. Each row is also logged, so it holds no patient data."""

    __tablename__ = "events"

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[float]
    job_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id"), index=True)
    actor: Mapped[str]
    action: Mapped[str]
    detail: Mapped[str]
