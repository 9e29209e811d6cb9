"""A volume's values on another grid."""

from typing import Any

import numpy as np
import SimpleITK

from petpacs.worker.images.volume import Grid, Volume


def resample(volume: Volume[Any], onto: Grid, fill: float) -> Volume[np.float32]:
    """Linear interpolation. Voxels whose centres lie outside `volume`'s voxels get `fill`."""
    if volume.grid.matches(onto):
        return Volume(volume.voxels.astype(np.float32), onto)
    volume = volume.around(onto)
    source = SimpleITK.GetImageFromArray(np.ascontiguousarray(volume.voxels, dtype=np.float32))
    # Both images stay in index space, so that sheared and mirrored grids need no special care.
    matrix = (onto.steps_mm @ np.linalg.inv(volume.grid.steps_mm)).T
    offset = volume.grid.to_index(onto.origin_mm)
    transform = SimpleITK.AffineTransform(
        matrix[::-1, ::-1].ravel().tolist(), offset[::-1].tolist()
    )
    size = [int(length) for length in reversed(onto.shape)]
    result = SimpleITK.Resample(
        source, size, transform, SimpleITK.sitkLinear, defaultPixelValue=float(fill)
    )
    return Volume(SimpleITK.GetArrayFromImage(result), onto)
