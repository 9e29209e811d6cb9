"""All that series selection needs to know of one file."""

from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from pydicom import Dataset, uid

from petpacs.config.errors import RefusedError
from petpacs.config.record import Record
from petpacs.config.selection import attributes, frames
from petpacs.config.selection.attributes import first_item, number, text, texts
from petpacs.config.selection.files import SEND_AGAIN, NotAnImageError, read_dicom
from petpacs.config.selection.frames import Layout, Point
from petpacs.config.selection.injection import injection_of
from petpacs.config.selection.units import units_of

SLICE_CLASSES = frozenset(
    {
        uid.CTImageStorage,
        uid.EnhancedCTImageStorage,
        uid.EnhancedPETImageStorage,
        uid.LegacyConvertedEnhancedCTImageStorage,
        uid.LegacyConvertedEnhancedPETImageStorage,
        uid.PositronEmissionTomographyImageStorage,
    }
)


class Slices(Record):
    layout: Layout
    positions_mm: tuple[Point, ...]
    """One per frame."""
    phase: str
    """Differs between the images that a dynamic or gated series has at one position."""
    thickness_mm: float | None = None


class PetDetails(Record):
    units: str = ""
    units_keyword: str = "Units"
    attenuation_corrected: bool | None = None
    series_type: tuple[str, ...] = ()
    expected_slices: int | None = None
    drug_code: str = ""
    drug_scheme: str = ""
    drug_meaning: str = ""
    drug_text: str = ""
    nuclide: str = ""
    half_life_s: float | None = None


class ImageHeader(Record):
    key: str
    """The name by which the caller finds the file again."""
    sop_instance_uid: str
    sop_class_uid: str
    study_uid: str
    series_uid: str
    modality: str
    patient_id: str
    patient_id_issuer: str = ""
    manufacturer: str = ""
    frame_of_reference_uid: str = ""
    series_number: float | None = None
    series_description: str = ""
    study_description: str = ""
    protocol_name: str = ""
    body_part: str = ""
    image_type: tuple[str, ...] = ()
    acquired_at: datetime | None = None
    pet: PetDetails = PetDetails()
    slices: Slices | None = None
    """None for what is no PET or CT slice, and for one that cannot be placed."""
    defect: str | None = None
    """Why this PET or CT image cannot be part of a volume."""
    folder_warning: str | None = None
    """Set where a file that may have been another slice of this series could not be read."""


def read_header(source: Path | BinaryIO, key: str) -> ImageHeader:
    """Read up to the pixels. Only a file that cannot be assigned to a series is refused."""
    file = read_dicom(source)
    image = file.header
    _check_identity(image)
    slices, defect, first = None, None, image
    sop_class_uid, modality = text(image, "SOPClassUID"), text(image, "Modality")
    if sop_class_uid in SLICE_CLASSES and "LOCALIZER" not in texts(image, "ImageType"):
        try:
            all_frames = frames.frames_of(image)
            first = all_frames[0]
            slices = _slices(all_frames)
            file.check_whole()
        except RefusedError as error:
            defect = error.cause
    return ImageHeader(
        key=key,
        sop_instance_uid=text(image, "SOPInstanceUID"),
        sop_class_uid=sop_class_uid,
        study_uid=text(image, "StudyInstanceUID"),
        series_uid=text(image, "SeriesInstanceUID"),
        modality=modality,
        patient_id=text(image, "PatientID"),
        patient_id_issuer=text(image, "IssuerOfPatientID"),
        manufacturer=text(image, "Manufacturer"),
        frame_of_reference_uid=text(image, "FrameOfReferenceUID"),
        series_number=number(image, "SeriesNumber"),
        series_description=text(image, "SeriesDescription"),
        study_description=text(image, "StudyDescription"),
        protocol_name=text(image, "ProtocolName"),
        body_part=text(image, "BodyPartExamined"),
        image_type=texts(image, "ImageType"),
        acquired_at=frames.acquired_at(first)
        or attributes.parse_moment(text(image, "SeriesDate"), text(image, "SeriesTime"))
        or attributes.parse_moment(text(image, "StudyDate"), text(image, "StudyTime")),
        pet=_pet_details(first) if modality == "PT" else PetDetails(),
        slices=slices,
        defect=defect,
    )


def _check_identity(image: Dataset) -> None:
    if "DirectoryRecordSequence" in image:
        raise NotAnImageError("The file is a DICOMDIR.", "Send the images that it lists.")
    for keyword in ("SOPClassUID", "SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID"):
        if not text(image, keyword):
            raise RefusedError(f"The file's {attributes.stated(image, keyword)}.", SEND_AGAIN)


def _slices(all_frames: list[Dataset]) -> Slices:
    first = all_frames[0]
    times = ("AcquisitionTime", "FrameReferenceTime", "TriggerTime")
    enhanced_times = (
        "FrameAcquisitionDateTime",
        "NominalCardiacTriggerDelayTime",
        "NominalRespiratoryTriggerDelayTime",
    )
    return Slices(
        layout=frames.layout_of(all_frames),
        positions_mm=tuple(map(frames.position_of, all_frames)),
        thickness_mm=number(first, "SliceThickness"),
        phase="/".join(text(first, each) for each in times)
        + "".join(text(first, each) for each in enhanced_times),
    )


def _pet_details(frame: Dataset) -> PetDetails:
    injection = injection_of(frame)
    drug = first_item(injection, "RadiopharmaceuticalCodeSequence")
    corrections = texts(frame, "CorrectedImage")
    enhanced_flag = {"YES": True, "NO": False}.get(text(frame, "AttenuationCorrected"))
    units = units_of(frame)
    return PetDetails(
        units=units.name,
        units_keyword=units.keyword,
        attenuation_corrected="ATTN" in corrections if corrections else enhanced_flag,
        series_type=texts(frame, "SeriesType"),
        expected_slices=int(number(frame, "NumberOfSlices") or 0) or None,
        drug_code=text(drug, "CodeValue"),
        drug_scheme=text(drug, "CodingSchemeDesignator"),
        drug_meaning=text(drug, "CodeMeaning"),
        drug_text=text(injection, "Radiopharmaceutical"),
        nuclide=text(first_item(injection, "RadionuclideCodeSequence"), "CodeMeaning"),
        half_life_s=number(injection, "RadionuclideHalfLife"),
    )
