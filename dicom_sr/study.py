"""The attributes that file a result under the PET's patient and study."""

from contextlib import suppress

from pydicom import DataElement, Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag
from pydicom.valuerep import DA, STR_VR, VR, validate_value

from petpacs.config.selection.attributes import PARSER_ERRORS
from petpacs.dicom_sr.text import LONG_STRING_BYTES, SHORT_STRING_BYTES, fitted

REQUIRED_EVEN_IF_EMPTY = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
)
_COPIED_IF_PRESENT = (
    "IssuerOfPatientID",
    "IssuerOfPatientIDQualifiersSequence",
    "OtherPatientIDsSequence",
    "QualityControlSubject",
    "PatientIdentityRemoved",
    "DeidentificationMethod",
    "DeidentificationMethodCodeSequence",
    "PatientAge",
    "PatientSize",
    "PatientWeight",
    "StudyInstanceUID",
    "StudyDescription",
    "IssuerOfAccessionNumberSequence",
)
_FORMATTED = {VR.AS, VR.CS, VR.DA, VR.DS, VR.TM}


def patient_and_study(source: Dataset) -> Dataset:
    """A decoded copy, free of the source's character set, with malformed values left out.

    Names, the patient's ID and the accession number stay even when too long: a PACS matches them.
    """
    study = Dataset()
    for keyword in REQUIRED_EVEN_IF_EMPTY:
        setattr(study, keyword, "")
    for keyword in (*REQUIRED_EVEN_IF_EMPTY, *_COPIED_IF_PRESENT):
        _copy(Tag(keyword), source, study)
    if study.PatientSex not in ("F", "M", "O"):
        study.PatientSex = ""
    if len(_text(study["StudyID"]).encode()) > SHORT_STRING_BYTES:
        study.StudyID = ""
    description = _text(study["StudyDescription"]) if "StudyDescription" in study else ""
    if len(description.encode()) > LONG_STRING_BYTES:
        study.StudyDescription = fitted(description)
    return study


def _copy(tag: BaseTag, source: Dataset, target: Dataset) -> None:
    with suppress(*PARSER_ERRORS):
        element, vr = source[tag], dictionary_VR(tag)
        if element.is_empty:
            return
        if element.VR == vr == VR.SQ:
            target.add_new(tag, vr, [_copy_of_item(item) for item in element.value])
        elif element.VR in STR_VR and vr in STR_VR:
            text = _text(element)
            if vr in _FORMATTED:
                validate_value(vr, text, config.RAISE)
            if vr == VR.DA:
                DA(text)
            # pydicom's complaint about a value would put that value in the log.
            target.add(DataElement(tag, vr, text, validation_mode=config.IGNORE))


def _copy_of_item(item: Dataset) -> Dataset:
    copy = Dataset()
    for tag in item.keys() - {Tag("SpecificCharacterSet")}:
        _copy(tag, item, copy)
    return copy


def _text(element: DataElement) -> str:
    values = element.value if isinstance(element.value, MultiValue) else [element.value]
    return "\\".join(map(str, values))
