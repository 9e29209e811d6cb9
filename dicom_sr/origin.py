"""What all the objects of one job share: their study, their maker and their models."""

from collections.abc import Sequence
from copy import deepcopy
from datetime import datetime
from importlib.metadata import version
from typing import TypedDict

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.uid import ExplicitVRLittleEndian

from petpacs.config.output import ObjectKind, OutputSettings
from petpacs.config.record import Record
from petpacs.dicom_sr.findings import Findings, ModelUsed, Refusal
from petpacs.dicom_sr.series import MANUFACTURER, derived_uid, instance_uid, series_uid
from petpacs.dicom_sr.study import patient_and_study
from petpacs.dicom_sr.text import LONG_TEXT_BYTES, SHORT_TEXT_BYTES, fitted
from petpacs.dicom_sr.wording import INTENDED_USE, NOT_PROCESSED, UNREVIEWED, describe_model

_VERSION = version("petpacs")


class CommonArguments(TypedDict):
    """What every constructor of highdicom takes."""

    series_instance_uid: str
    series_number: int
    series_description: str
    sop_instance_uid: str
    instance_number: int
    manufacturer: str
    manufacturer_model_name: str
    software_versions: str
    device_serial_number: str
    contributing_equipment: Sequence[hd.ContributingEquipment]
    transfer_syntax_uid: str


class Origin:
    """highdicom builds each object for a nameless patient, and `stamp` then files it.

    Given a real header, highdicom raises on Asian character sets, odd dates and absent
    attributes, drops the issuer of the patient's ID, and quotes the name in a warning.
    """

    def __init__(
        self, job_id: str, source: Dataset, outcome: Findings | Refusal, output: OutputSettings
    ) -> None:
        self._series = output.series
        self._job_id = job_id
        self._made_at = datetime.now()
        self._models = outcome.models if isinstance(outcome, Findings) else ()
        self._study = patient_and_study(source)
        self._study.SpecificCharacterSet = _character_set(self._study, outcome, output)
        self._comments = fitted(_comments(outcome), LONG_TEXT_BYTES)
        self.study_uid = str(self._study.get("StudyInstanceUID") or self.uid("study"))

    def uid(self, *names: str) -> str:
        return derived_uid("job", self._job_id, *names)

    def tracking_uid(self, label: str) -> str:
        """Ties a segment of the SEG to its measurements in the SR."""
        return self.uid("tracking", label)

    def arguments(self, kind: ObjectKind, number: int = 1) -> CommonArguments:
        return CommonArguments(
            series_instance_uid=series_uid(self._job_id, kind),
            series_number=self._series[kind].number,
            series_description=self._series[kind].description,
            sop_instance_uid=instance_uid(self._job_id, kind.stem(number)),
            instance_number=number,
            manufacturer=MANUFACTURER,
            manufacturer_model_name=MANUFACTURER,
            software_versions=_VERSION,
            # A segmentation must have one, and software has none.
            device_serial_number="0",
            contributing_equipment=[_equipment(model) for model in self._models],
            transfer_syntax_uid=ExplicitVRLittleEndian,
        )

    def stamp(self, result: Dataset) -> None:
        result.update(deepcopy(self._study))
        result.SeriesDate = f"{self._made_at:%Y%m%d}"
        result.SeriesTime = f"{self._made_at:%H%M%S}"
        if "PixelData" in result:
            result.ImageComments = self._comments


def device_uid(model: ModelUsed) -> str:
    """The same in every job, until the model is retrained."""
    return derived_uid("model", model.fingerprint)


def _equipment(model: ModelUsed) -> hd.ContributingEquipment:
    equipment = hd.ContributingEquipment(
        manufacturer=MANUFACTURER,
        purpose_of_reference=codes.DCM.ProcessingEquipment,
        manufacturer_model_name=fitted(model.name),
        software_versions=fitted(model.version),
        contribution_description=fitted(describe_model(model), SHORT_TEXT_BYTES),
    )
    equipment.DeviceUID = device_uid(model)
    return equipment


def _comments(outcome: Findings | Refusal) -> str:
    if isinstance(outcome, Refusal):
        return f"{NOT_PROCESSED}. {outcome.reason} {outcome.remedy} {INTENDED_USE}"
    return " ".join([f"{UNREVIEWED}.", INTENDED_USE, *map(describe_model, outcome.models)])


def _character_set(study: Dataset, *records: Record) -> str:
    """Latin-1 where it is enough, because some archives still cannot read UTF-8."""
    texts = [str(element.value) for element in study.iterall() if element.VR != "SQ"]
    highest = max("".join([*texts, *(record.model_dump_json() for record in records)]))
    return "ISO_IR 100" if highest <= "\xff" else "ISO_IR 192"
