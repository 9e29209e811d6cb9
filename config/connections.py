"""The archives that petpacs calls, and which results go to which. See docs/connections.md."""

from collections.abc import Collection, Sequence
from datetime import date
from typing import Annotated, Self

from pydantic import Field, HttpUrl, PlainValidator, ValidationError, model_validator
from pydantic_settings import NoDecode

from petpacs.config.attribute_rule import AttributeRule
from petpacs.config.output import ObjectKind
from petpacs.config.peers import AeTitle, DicomAddress
from petpacs.config.record import Record
from petpacs.config.secret import Secret
from petpacs.config.tls import TlsSettings, require_encryption
from petpacs.config.tracer import Tracer

Seconds = Annotated[float, Field(gt=0, le=86_400)]

_MAX_DOUBLINGS = 30


def _address(given: object) -> DicomAddress | HttpUrl:
    if not isinstance(given, str | HttpUrl) or "://" not in str(given):
        return DicomAddress.model_validate(given)
    # No message quotes the URL, which can hold a password.
    try:
        url = HttpUrl(given)
    except ValidationError:
        raise ValueError("a DICOMweb address is a URL such as https://pacs/dicom-web") from None
    if url.username or url.password or url.query or url.fragment:
        raise ValueError(
            "the URL must be the DICOMweb base, with no user, password or query; "
            "set username and password, or token, beside it"
        )
    return url


class Peer(Record):
    """An archive, reached by DICOM at `AET@HOST:PORT` or by DICOMweb at a URL."""

    address: Annotated[DicomAddress | HttpUrl, PlainValidator(_address), NoDecode]
    tls: TlsSettings | None = None
    """Turns TLS on for DICOM. An https URL needs it only for a private authority or a client
    certificate."""
    allow_unencrypted: bool = False
    """Lets a password or token cross the network without TLS."""
    username: str | None = Field(default=None, pattern=r"^[^:\x00-\x1f]+$")
    password: Secret | None = None
    token: Secret | None = None

    @model_validator(mode="after")
    def _credentials_fit(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together")
        if self.password and self.token:
            raise ValueError("give either a token, or a username and password")
        if isinstance(self.address, DicomAddress) and (self.password or self.token):
            raise ValueError("a password or token needs a DICOMweb URL as its address")
        return self

    @model_validator(mode="after")
    def _keeps_its_credentials(self) -> Self:
        if self.tls and not self.is_encrypted:
            raise ValueError("a tls table needs an https URL")
        if self.password or self.token:
            require_encryption(
                self.address.host or "",
                encrypted=self.is_encrypted,
                allow_unencrypted=self.allow_unencrypted,
                how="an https URL",
            )
        return self

    @property
    def is_encrypted(self) -> bool:
        if isinstance(self.address, DicomAddress):
            return self.tls is not None
        return self.address.scheme == "https"


class Destination(Peer):
    objects: frozenset[ObjectKind] = Field(default=frozenset(ObjectKind), min_length=1)
    refusals: bool = True
    """Whether the NOT PROCESSED capture goes too. Silence could be read as a clear scan."""

    def takes(self, kind: ObjectKind) -> bool:
        return self.refusals if kind is ObjectKind.REFUSAL else kind in self.objects


class Source(Peer):
    poll: bool = False
    """Whether to fetch each new PET study without being asked."""
    poll_seconds: Seconds = 60
    recent_days: int = Field(default=2, ge=0, le=31)
    """Each poll covers this many days before today, and one older day in turn."""
    since: date | None = None
    """The earliest study date to poll. Without it, the day on which polling first ran."""
    called_ae_title: AeTitle | None = None
    """Images from here count as sent to this title, and C-MOVE names it as its destination."""


class DeliverySettings(Record):
    """The times hold for fetching too."""

    shadow: bool = False
    """Analyse and keep everything, but send nothing."""
    timeout_seconds: Seconds = 60
    first_retry_seconds: Seconds = 1
    longest_retry_seconds: Seconds = 60
    """While an archive is out of reach."""
    longest_refusal_retry_seconds: Seconds = 900
    """For one object or study that a working archive turns down."""

    def pause_in_outage(self, outage_seconds: float) -> float:
        """As long as the outage has lasted, so that each pause is about twice the last."""
        return min(max(outage_seconds, self.first_retry_seconds), self.longest_retry_seconds)

    def pause_after_refusal(self, earlier_refusals: int) -> float:
        growth = 2.0 ** min(earlier_refusals, _MAX_DOUBLINGS)
        return min(self.first_retry_seconds * growth, self.longest_refusal_retry_seconds)


class Route(Record):
    """A study takes the first route all of whose conditions it meets."""

    name: str = Field(pattern=r"^[\w .-]{1,64}$")
    calling_ae_titles: frozenset[AeTitle] = frozenset()
    called_ae_titles: frozenset[AeTitle] = frozenset()
    tracers: frozenset[Tracer] = frozenset()
    attributes: tuple[AttributeRule, ...] = ()

    destinations: tuple[str, ...]
    analyse: bool = True

    @property
    def has_conditions(self) -> bool:
        return any((self.calling_ae_titles, self.called_ae_titles, self.tracers, self.attributes))


def check_routes(routes: Sequence[Route], destinations: Collection[str]) -> None:
    for route in routes:
        if unknown := [name for name in route.destinations if name not in destinations]:
            raise ValueError(
                f"The route {route.name!r} names the destination {unknown[0]!r}, "
                f"but there is no [destinations.{unknown[0]}]"
            )
    for route in routes[:-1]:
        if not route.has_conditions:
            raise ValueError(f"The route {route.name!r} takes every study, so it must come last")
    # Either guess for the rest could be wrong: a lost result, or one in a research archive.
    if routes and routes[-1].has_conditions:
        raise ValueError(
            "The last route must have no conditions, to say where all other studies go"
        )
