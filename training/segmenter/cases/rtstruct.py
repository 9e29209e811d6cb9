"""The contours of a DICOM RTSTRUCT, filled on the PET's grid."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from skimage.draw import polygon

from petpacs.config.errors import RefusedError
from petpacs.config.selection.attributes import items, number, numbers, text
from petpacs.worker.images.volume import Grid

# A contour states no thickness. It is the step between contours, or else that of the PET.
_THICKEST_MM = 5.0
_SAME_PLANE_MM = 0.1

Planes = dict[float, list[NDArray[np.float64]]]
"""For each fractional slice of the PET, its polygons as (n, 2) fractional rows and columns."""


def names(rtstruct: Dataset) -> dict[int, str]:
    return {_number(roi, "ROINumber"): text(roi, "ROIName") for roi in _rois(rtstruct)}


def frames_of_reference(rtstruct: Dataset, chosen: Collection[int]) -> set[str]:
    return {
        text(roi, "ReferencedFrameOfReferenceUID")
        for roi in _rois(rtstruct)
        if _number(roi, "ROINumber") in chosen
    }


def mask(rtstruct: Dataset, chosen: Collection[int], onto: Grid) -> NDArray[np.bool_] | None:
    """The voxels whose centres those structures enclose, or None if they have no contour."""
    structures = [
        planes
        for roi in items(rtstruct, "ROIContourSequence")
        if _number(roi, "ReferencedROINumber") in chosen and (planes := _planes(roi, onto))
    ]
    if not structures:
        return None
    slice_mm = onto.spacing_mm[0]
    steps_mm = slice_mm * np.diff(np.unique([height for each in structures for height in each]))
    steps_mm = steps_mm[(steps_mm > _SAME_PLANE_MM) & (steps_mm < _THICKEST_MM + _SAME_PLANE_MM)]
    reach = (min(steps_mm, default=slice_mm) + _SAME_PLANE_MM) / 2 / slice_mm
    filled = np.zeros(onto.shape, bool)
    for planes in structures:
        heights = np.array(list(planes))
        distances = abs(np.arange(onto.shape[0])[:, None] - heights)
        for index in np.flatnonzero(distances.min(axis=1) <= reach):
            inside = np.zeros(onto.shape[1:], bool)
            # A contour within another of the same structure is a hole.
            for points in planes[heights[distances[index].argmin()]]:
                inside[polygon(*points.T, shape=inside.shape)] ^= True
            filled[index] |= inside
    return filled


def _planes(roi: Dataset, grid: Grid) -> Planes:
    planes: Planes = defaultdict(list)
    for indices in sorted(_polygons(roi, grid), key=lambda indices: indices[0, 0]):
        if np.ptp(indices[:, 0]) > 0.5:
            raise RefusedError(
                "Its contours are not parallel to the PET's slices.", "Export them as a SEG."
            )
        height, last = indices[0, 0], next(reversed(planes), -np.inf)
        is_same = (height - last) * grid.spacing_mm[0] < _SAME_PLANE_MM
        planes[last if is_same else height].append(indices[:, 1:])
    return planes


def _polygons(roi: Dataset, grid: Grid) -> Iterator[NDArray[np.float64]]:
    for contour in items(roi, "ContourSequence"):
        kind, coordinates = text(contour, "ContourGeometricType"), numbers(contour, "ContourData")
        if kind not in ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR"):
            continue  # Points and lines enclose nothing.
        if not coordinates or len(coordinates) % 3:
            raise RefusedError("A contour of its RTSTRUCT is damaged.", "Export it again.")
        yield grid.to_index(np.reshape(coordinates, (-1, 3)))


def _rois(rtstruct: Dataset) -> Iterator[Dataset]:
    yield from items(rtstruct, "StructureSetROISequence")


def _number(item: Dataset, keyword: str) -> int:
    return int(number(item, keyword) or 0)
