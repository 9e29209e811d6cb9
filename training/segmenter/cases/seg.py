"""The segments of a DICOM SEG, on the PET's grid."""

from collections.abc import Collection

import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from petpacs.config.errors import RefusedError
from petpacs.config.selection.attributes import items, number, text
from petpacs.config.selection.stack import CT_LIMIT
from petpacs.worker.images.resample import resample
from petpacs.worker.images.volume import Grid, Volume


def names(seg: Dataset) -> dict[int, str]:
    """By segment number. A label map lists its background too, as number 0."""
    return {
        int(label): text(segment, "SegmentLabel")
        for segment in items(seg, "SegmentSequence")
        if (label := number(segment, "SegmentNumber"))
    }


def frames_of_reference(seg: Dataset, numbers: Collection[int]) -> set[str]:
    return {text(seg, "FrameOfReferenceUID")}


def mask(seg: Dataset, numbers: Collection[int], onto: Grid) -> NDArray[np.bool_] | None:
    """The voxels that those segments fill by half or more, or None if the segments are empty."""
    image = hd.seg.Segmentation.from_dataset(seg, copy=False)
    if (geometry := image.get_volume_geometry()) is None:
        raise RefusedError("Its SEG's frames are not evenly spaced.", "Export it again.")
    slices, rows, columns = geometry.spatial_shape
    CT_LIMIT.check(rows, columns, slices)
    if image.segmentation_type is hd.seg.SegmentationTypeValues.FRACTIONAL:
        shares = np.zeros(geometry.spatial_shape, np.float32)
        for each in numbers:
            np.maximum(shares, image.get_volume(segment_numbers=[each]).array[..., 0], out=shares)
    else:
        labels = image.get_volume(
            segment_numbers=sorted(numbers), combine_segments=True, skip_overlap_checks=True
        )
        # highdicom leaves an unwanted segment in a label map, if there is just one.
        shares = np.isin(labels.array, list(numbers)).astype(np.float32)
    if not (shares >= 0.5).any():
        return None
    grid = Grid(shares.shape, geometry.affine[:3, 3], geometry.affine[:3, :3].T)
    return resample(Volume(shares, grid), onto, fill=0).voxels >= 0.5
