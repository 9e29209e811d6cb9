"""What comes with a scan: whose it is, and what its sender or its order says that it is for."""

from collections.abc import Collection
from datetime import date
from pathlib import Path

from pydicom import Dataset

from petpacs.config.clinical.age import age_years, birth_date, scan_day
from petpacs.config.clinical.settings import ClinicalSettings, Rule
from petpacs.config.errors import RefusedError
from petpacs.config.record import Record
from petpacs.config.selection.attributes import named, quoted, text
from petpacs.config.selection.files import read_dicom


class Scan(Record):
    patient_id: str
    issuer: str = ""
    birth_date: date | None = None
    day: date | None
    age_years: int | None = None


class Request(Record):
    scan: Scan
    lymphoma_source: str | None = None
    pretreatment_source: str | None = None


def read_request(
    pet_file: Path,
    settings: ClinicalSettings,
    *,
    called_ae_titles: Collection[str] = (),
    stated_by: str | None = None,
) -> Request:
    """`stated_by` names whoever says that this is an untreated lymphoma."""
    try:
        image = read_dicom(pet_file).header
    except RefusedError:
        image = Dataset()  # The analysis reads it too, and tells the user.
    both = [stated_by] if stated_by else []
    both += [
        f"sent to the AE title {title}"
        for title in settings.pretreatment_ae_titles
        if title in called_ae_titles
    ]
    met = [rule for rule in settings.rules if rule.is_met_by(image)]

    def source(claim: str) -> str | None:
        rules = [_describe(rule) for rule in met if rule.establishes in (claim, "both")]
        return next(iter(both + rules), None)

    return Request(
        scan=_scan(image),
        lymphoma_source=source("lymphoma"),
        pretreatment_source=source("pretreatment"),
    )


def _scan(image: Dataset) -> Scan:
    return Scan(
        patient_id=text(image, "PatientID"),
        issuer=text(image, "IssuerOfPatientID"),
        birth_date=birth_date(image),
        day=scan_day(image),
        age_years=age_years(image),
    )


def _describe(rule: Rule) -> str:
    return f"the site's rule, {quoted(rule.phrase)} in {named(rule.attribute.split('.')[-1])}"
