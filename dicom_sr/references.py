"""The PET as results refer to it: just its UIDs and geometry, however its images are encoded."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.uid import EnhancedPETImageStorage
from pydicom.valuerep import format_number_as_ds

from petpacs.config.selection.frames import frames_of, layout_of, position_of
from petpacs.config.selection.stack import Stack
from petpacs.dicom_sr.findings import PointLps
from petpacs.dicom_sr.origin import Origin
from petpacs.dicom_sr.study import REQUIRED_EVEN_IF_EMPTY


@dataclass(frozen=True, eq=False)
class Slice:
    image: Dataset
    frame_number: int | None
    """None in an image that is not of a multi-frame kind."""
    stored_index: int
    """Its place among the frames of all the sources."""
    position_mm: PointLps


@dataclass(frozen=True, eq=False)
class PetReference:
    series: Dataset
    images: list[Dataset]
    """A stand-in for each source, which highdicom accepts as evidence."""
    stack: Stack
    slices: list[Slice]
    """One for each of the stack's positions."""

    @classmethod
    def of(cls, sources: Sequence[Dataset], origin: Origin) -> Self:
        series = _series(sources[0], origin)
        images = [_joined(series, _uids(source)) for source in sources]
        stored: list[Slice] = []
        for source, image in zip(sources, images, strict=True):
            for number, frame in enumerate(frames_of(source), start=1):
                frame_number = None if frame is source else number
                stored.append(Slice(image, frame_number, len(stored), position_of(frame)))
        stack = Stack(layout_of(frames_of(sources[0])[:1]), [each.position_mm for each in stored])
        return cls(series, images, stack, [stored[copies[0]] for copies in stack.frames_at])

    def locate(self, point_mm: PointLps) -> tuple[Slice, NDArray[np.float64]]:
        """The nearest slice, and the point's fractional row and column in it."""
        offsets_mm = point_mm - self.stack.positions_mm
        nearest = np.abs(offsets_mm @ self.stack.normal).argmin()
        pixel = offsets_mm[nearest] @ np.linalg.pinv(self.stack.in_plane_steps_mm)
        return self.slices[nearest], pixel

    def as_one_image(self, slices: Sequence[Slice]) -> Dataset:
        """An imaginary multi-frame image, regular enough for highdicom to derive from."""
        layout = self.stack.layout
        # Slices are as thick as they are far apart, so a viewer finds the volumes that we report.
        (spacing,) = _decimals([round(self.stack.steps_mm.mean(), 6)])
        measures = item(
            PixelSpacing=_decimals(layout.pixel_spacing_mm),
            SliceThickness=spacing,
            SpacingBetweenSlices=spacing,
        )
        orientation = item(ImageOrientationPatient=_decimals(layout.orientation))
        positions = [item(ImagePositionPatient=_decimals(each.position_mm)) for each in slices]
        image = item(
            SOPClassUID=EnhancedPETImageStorage,
            SOPInstanceUID=self.images[0].SOPInstanceUID,
            Rows=layout.rows,
            Columns=layout.columns,
            LossyImageCompression="00",
            NumberOfFrames=len(slices),
            SharedFunctionalGroupsSequence=[
                item(PlaneOrientationSequence=[orientation], PixelMeasuresSequence=[measures])
            ],
            PerFrameFunctionalGroupsSequence=[item(PlanePositionSequence=[p]) for p in positions],
        )
        return _joined(self.series, image)


def item(**attributes: object) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def _series(source: Dataset, origin: Origin) -> Dataset:
    return item(
        **dict.fromkeys(REQUIRED_EVEN_IF_EMPTY),
        Modality="PT",
        StudyInstanceUID=origin.study_uid,
        SeriesInstanceUID=source.SeriesInstanceUID,
        FrameOfReferenceUID=source.get("FrameOfReferenceUID") or origin.uid("frame of reference"),
    )


def _uids(source: Dataset) -> Dataset:
    return item(SOPClassUID=source.SOPClassUID, SOPInstanceUID=source.SOPInstanceUID)


def _decimals(numbers: Iterable[float]) -> list[str]:
    """Within the 16 characters that are allowed, which some scanners exceed."""
    return [format_number_as_ds(float(number)) for number in numbers]


def _joined(*parts: Dataset) -> Dataset:
    """Shares the parts' elements, which is much quicker than making each slice its own."""
    return Dataset({tag: element for part in parts for tag, element in part.items()})
