"""The settings of `petpacs serve` and `petpacs worker`. docs/configuration.md describes each."""

from collections.abc import Mapping
from enum import StrEnum
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Literal, Self

import pydantic
from pydantic import (
    Field,
    HttpUrl,
    IPvAnyAddress,
    NonNegativeInt,
    PositiveInt,
    RedisDsn,
    field_validator,
    model_validator,
)

from petpacs.config.analysis import AnalysisSettings
from petpacs.config.clinical.settings import ClinicalSettings
from petpacs.config.connections import (
    DeliverySettings,
    Destination,
    Route,
    Seconds,
    Source,
    check_routes,
)
from petpacs.config.loading import load
from petpacs.config.output import OutputSettings
from petpacs.config.peers import AeTitle, Caller
from petpacs.config.record import Record
from petpacs.config.secret import Secret
from petpacs.config.selection import SelectionSettings
from petpacs.config.tls import TlsSettings, UserPath, require_encryption

LOOPBACK = IPv4Address("127.0.0.1")

Port = Annotated[int, Field(ge=0, le=65535)]
"""0 takes any free port."""
Days = Annotated[float, Field(gt=0)]
"""Not 0, which some would write for "never delete"."""
LogLevel = Literal["debug", "info", "warning", "error"]


class Role(StrEnum):
    """What a token allows. No role includes another."""

    ADMIN = "admin"
    WORKER = "worker"
    SENDER = "sender"


class _Listener(Record):
    host: IPvAnyAddress = LOOPBACK
    tls: TlsSettings | None = None

    @field_validator("tls")
    @classmethod
    def _has_a_certificate(cls, tls: TlsSettings | None) -> TlsSettings | None:
        if tls and not tls.certificate_file:
            raise ValueError("a listener needs a certificate_file")
        return tls


class DicomSettings(_Listener):
    ae_title: AeTitle = "PETPACS"
    port: Port = 11112
    allowed_callers: tuple[Caller, ...] = ()
    max_object_mb: PositiveInt = 2048

    @model_validator(mode="after")
    def _only_known_callers_beyond_loopback(self) -> Self:
        if not self.host.is_loopback and not self.allowed_callers:
            raise ValueError(
                f"listening on {self.host} needs a list of who may send, "
                'such as allowed_callers = ["PACS@192.0.2.10"]'
            )
        return self


class HttpSettings(_Listener):
    port: Port = 8600
    allow_unencrypted: bool = False
    local_port: Port = 8601
    """With TLS, programs on this machine come in here, as no certificate names loopback."""

    @model_validator(mode="after")
    def _is_encrypted(self) -> Self:
        require_encryption(
            str(self.host),
            encrypted=self.tls is not None,
            allow_unencrypted=self.allow_unencrypted,
            how="a tls table",
        )
        return self

    @property
    def url(self) -> str:
        """The main port, as seen from the gateway's machine."""
        if self.host.version == 6:
            host = "[::1]" if self.host.is_unspecified else f"[{self.host}]"
        else:
            host = str(LOOPBACK if self.host.is_unspecified else self.host)
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}"

    @property
    def local_url(self) -> str:
        """Where a program on the gateway's machine needs nothing but a token."""
        return f"http://{LOOPBACK}:{self.local_port}" if self.tls else self.url


class BrokerSettings(Record):
    password: Secret | None = None
    tls: TlsSettings | None = None
    """A rediss URL needs it only for a private authority or a client certificate."""
    allow_unencrypted: bool = False


class IntakeSettings(Record):
    quiet_seconds: Seconds = 20
    incomplete_factor: float = Field(default=4, ge=1)
    """How many quiet times to wait where slices seem to be missing."""
    min_free_mb: NonNegativeInt = 1024
    """Disk space that images may not take, so that work in hand can finish."""


class JobSettings(Record):
    lease_seconds: Seconds = 30
    time_limit_seconds: Seconds = 3600
    max_attempts: PositiveInt = 3


class RetentionSettings(Record):
    keep_days: Days | Literal["forever"] = 30
    """How long images and result files outlast their delivery or dismissal."""
    dismiss_after_days: Days | None = None
    """When to stop waiting for someone to look at what was refused, failed or sent nowhere."""


class WorkerSettings(Record):
    local: bool = True
    """Whether `petpacs serve` runs workers of its own."""
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    devices: Literal["all"] | tuple[Annotated[str, Field(pattern=r"^cuda:\d+$")], ...] = ()
    """For one worker on each of these GPUs, instead of one on `device`."""
    min_free_mb: NonNegativeInt = 200
    """With less room for a job's images, the worker leaves jobs to others."""
    gateway_url: HttpUrl | None = None
    token: Secret | None = None
    tls: TlsSettings | None = None
    """An https URL needs it only for a private authority or a client certificate."""
    allow_unencrypted: bool = False

    @model_validator(mode="after")
    def _is_encrypted(self) -> Self:
        if url := self.gateway_url:
            if url.username or url.password:
                raise ValueError("gateway_url takes no user or password; set token")
            require_encryption(
                url.host or "",
                encrypted=url.scheme == "https",
                allow_unencrypted=self.allow_unencrypted,
                how="an https URL",
            )
        return self


class Settings(Record):
    """Constructing this reads neither a file nor the environment: `load_settings` does."""

    data_dir: UserPath = Path("petpacs-data")
    log_level: LogLevel = "info"
    broker_url: pydantic.Secret[RedisDsn] | None = None
    broker: BrokerSettings = BrokerSettings()
    dicom: DicomSettings = DicomSettings()
    http: HttpSettings = HttpSettings()
    intake: IntakeSettings = IntakeSettings()
    selection: SelectionSettings = SelectionSettings()
    analysis: AnalysisSettings = AnalysisSettings()
    output: OutputSettings = OutputSettings()
    clinical: ClinicalSettings = ClinicalSettings()
    jobs: JobSettings = JobSettings()
    retention: RetentionSettings = RetentionSettings()
    delivery: DeliverySettings = DeliverySettings()
    destinations: dict[str, Destination] = Field(default_factory=dict)
    """The outbox knows each by its name, so waiting results follow a corrected address."""
    sources: dict[str, Source] = Field(default_factory=dict)
    routes: tuple[Route, ...] = ()
    worker: WorkerSettings = WorkerSettings()

    @model_validator(mode="after")
    def _routes_lead_somewhere(self) -> Self:
        check_routes(self.routes, self.destinations)
        return self

    @model_validator(mode="after")
    def _broker_keeps_its_password(self) -> Self:
        """Its messages are job ids, which are no secret."""
        if self.broker_url:
            url = self.broker_url.get_secret_value()
            if self.broker.tls and url.scheme != "rediss":
                raise ValueError("broker.tls needs a broker_url that begins with rediss://")
            if url.password or self.broker.password:
                require_encryption(
                    url.host or "",
                    encrypted=url.scheme == "rediss",
                    allow_unencrypted=self.broker.allow_unencrypted,
                    how="a rediss:// broker_url",
                )
        return self

    @property
    def live_destinations(self) -> dict[str, Destination]:
        return {} if self.delivery.shadow else self.destinations

    @property
    def tokens_dir(self) -> Path:
        return self.data_dir / "tokens"

    def token_file(self, role: Role) -> Path:
        return self.tokens_dir / role

    @property
    def broker_file(self) -> Path:
        return self.data_dir / "database" / "broker.sqlite"


def load_settings(file: Path | None, flags: Mapping[str, object]) -> Settings:
    return load(Settings, file, flags)
