"""Classic slices as multi-frame images."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from highdicom import legacy
from pydicom import dcmread, uid

from tests.support.encodings.geometry import item, joined
from tests.support.programs import program

PIXELMED = Path("/usr/share/java/pixelmed.jar")
CLASSIC_ONLY = (
    "AcquisitionDate AcquisitionTime ActualFrameDuration CorrectedImage DecayCorrection "
    "FrameReferenceTime ImageOrientationPatient ImagePositionPatient NumberOfSlices PixelSpacing "
    "RescaleIntercept RescaleSlope RescaleType SeriesType SliceThickness Units"
)


def converted_by_highdicom(slices):
    is_pet = slices[0].Modality == "PT"
    kind = (
        legacy.LegacyConvertedEnhancedPETImage if is_pet else legacy.LegacyConvertedEnhancedCTImage
    )
    return [kind(slices, slices[0].SeriesInstanceUID, 9, f"{slices[0].SOPInstanceUID[:60]}.9", 1)]


def converted_by_pixelmed(slices):
    if not PIXELMED.exists():
        pytest.skip("PixelMed is not installed")
    with TemporaryDirectory() as source, TemporaryDirectory() as target:
        for number, each in enumerate(slices):
            each.save_as(Path(source, f"{number}.dcm"), enforce_file_format=True)
        factory = "com.pixelmed.dicom.MultiFrameImageFactory"
        java = [program("java"), "-XX:TieredStopAtLevel=1", "-cp", PIXELMED]
        subprocess.run([*java, factory, source, target], check=True, capture_output=True)
        (path,) = Path(target).iterdir()
        return [dcmread(path)]


def enhanced(slices):
    """Enhanced CT, or Enhanced PET in Bq/mL that is corrected to the first slice's time."""
    first, is_pet = slices[0], slices[0].Modality == "PT"
    shared = item(
        PixelMeasuresSequence=[
            item(PixelSpacing=first.PixelSpacing, SliceThickness=first.SliceThickness)
        ],
        PlaneOrientationSequence=[item(ImageOrientationPatient=first.ImageOrientationPatient)],
    )
    own = item(
        SOPClassUID=uid.EnhancedPETImageStorage if is_pet else uid.EnhancedCTImageStorage,
        NumberOfFrames=len(slices),
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=list(map(_frame_groups, slices)),
    )
    own.add_new("PixelData", "OW", b"".join(each.PixelData for each in slices))
    if is_pet:
        own.AttenuationCorrected = own.DecayCorrected = "YES"
        own.DecayCorrectionDateTime = first.AcquisitionDate + first.AcquisitionTime
    image = joined(first, own)
    image.remove_private_tags()
    for keyword in CLASSIC_ONLY.split():
        image.pop(keyword, None)
    return [image]


def concatenated(slices):
    """One enhanced image, split over two files."""
    parts = []
    for number, (first, stop) in enumerate([(0, len(slices) // 3), (len(slices) // 3, None)], 1):
        (part,) = enhanced(slices[first:stop])
        part.ConcatenationUID = "1.2.3.4"
        part.InConcatenationNumber, part.ConcatenationFrameOffsetNumber = number, first
        parts.append(part)
    return parts


def _frame_groups(image):
    groups = item(
        FrameContentSequence=[
            item(FrameAcquisitionDateTime=image.AcquisitionDate + image.AcquisitionTime)
        ],
        PlanePositionSequence=[item(ImagePositionPatient=image.ImagePositionPatient)],
    )
    if image.Modality == "CT":
        line = item(RescaleSlope=image.RescaleSlope, RescaleIntercept=image.RescaleIntercept)
        line.RescaleType = "HU"
    else:
        line = item(RescaleSlope=1, RescaleIntercept=0, RescaleType="US")
        mapping = item(RealWorldValueSlope=float(image.RescaleSlope), RealWorldValueIntercept=0)
        mapping.MeasurementUnitsCodeSequence = [item(CodeValue="Bq/ml")]
        groups.RealWorldValueMappingSequence = [mapping]
    groups.PixelValueTransformationSequence = [line]
    return groups
