"""Where a site keeps its clinical values, and how it marks a pretreatment lymphoma scan."""

from typing import Annotated, Literal, Self

from pydantic import Field, HttpUrl, SecretStr, StringConstraints, model_validator

from petpacs.config.attribute_rule import AttributeRule
from petpacs.config.clinical.notation import DateOrder
from petpacs.config.peers import AeTitle
from petpacs.config.record import Record
from petpacs.config.tls import UserPath, is_loopback

Code = Annotated[str, StringConstraints(pattern=r"^[^|,\s]+\|[^|,\s]+$")]
"""`SYSTEM|CODE`, as in a FHIR search."""


class Rule(AttributeRule):
    establishes: Literal["lymphoma", "pretreatment", "both"]


class FhirSettings(Record):
    url: HttpUrl
    identifier_system: str = Field(min_length=1)
    """The system under which the server keeps the images' patient IDs."""
    token: SecretStr | None = None
    token_file: UserPath | None = None
    """Read for each patient, so that another program can renew the token."""
    lymphoma_codes: tuple[Code, ...] = ()
    """Further codes of a Condition that is lymphoma."""
    treatment_codes: tuple[Code, ...] = ()
    """The codes of a Procedure that treats lymphoma."""

    @model_validator(mode="after")
    def _keeps_secrets(self) -> Self:
        if self.url.username or self.url.password or self.url.query:
            raise ValueError("url must be the server's base, with no user, password or query")
        in_clear = self.url.scheme == "http" and not is_loopback(self.url.host or "")
        if in_clear and (self.token or self.token_file):
            raise ValueError("a token needs an https url")
        return self


class ClinicalSettings(Record):
    file: UserPath | None = None
    date_order: DateOrder | None = None
    fhir: FhirSettings | None = None
    patient_id_issuers: tuple[str, ...] = ()
    """If any are given, a patient ID from another issuer is not looked up."""
    window_days: int = Field(default=30, ge=0, le=365)
    timeout_seconds: float = Field(default=5, gt=0, le=300)

    pretreatment_ae_titles: tuple[AeTitle, ...] = ()
    rules: tuple[Rule, ...] = ()
    only_pretreatment: bool = False

    late_values_hours: float = Field(default=72, ge=0, le=24 * 90)
    recheck_seconds: float = Field(default=300, gt=0, le=86_400)
