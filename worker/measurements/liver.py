"""The liver reference: a sphere of uniform uptake deep in the right lobe."""

import cc3d
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from petpacs.config.tracer import Tracer
from petpacs.dicom_sr.findings import LiverReference
from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.measurements.sphere import Sphere

DIAMETER_MM = 30.0
USUAL_FDG_MEANS = (1.3, 3.0)

_MARGIN_MM = 5.0
"""Between the sphere and a lesion or the liver's surface, so that neither blurs into it."""
_SMALLEST_LIVER_ML = 200.0
_SEARCH_STEP_MM = 6.0
_SMOOTHING_DIAMETER_MM = 12.0
_FAINTEST_LESION = 0.1
"""As a share of the liver's typical uptake."""
_ROUGHEST = 0.4
"""Noise alone does not raise a liver's SD to this share of its mean."""


def find_liver_reference(suv: Volume[np.float32], liver: Volume[np.bool_]) -> LiverReference | None:
    """The reference, or None where `liver`, a rough mask on any grid, has no room for one."""
    suv = suv.oriented()
    sphere = Sphere.on(suv.grid, DIAMETER_MM)
    points_mm, depths_mm = _sample_liver(liver.oriented())
    centres = _nearest_voxels(suv.grid, points_mm)
    in_view = np.asarray(((centres >= 0) & (centres < suv.grid.shape)).all(axis=1))
    if not in_view.any():
        return None

    avoided = ~in_view
    avoided[in_view] = _odd_uptake(suv, centres[in_view])
    to_avoided_mm, _ = KDTree(points_mm[avoided]).query(points_mm)
    leftward = points_mm @ suv.grid.steps_mm[2]
    on_the_right = leftward <= leftward.mean()
    allowed = on_the_right & sphere.fits(suv.grid.shape, centres)
    # The roomiest place wins. The smoothest would understate the SD, and so the threshold.
    room_mm = np.where(allowed, np.minimum(depths_mm, to_avoided_mm), 0).round(3)
    if room_mm.max() < DIAMETER_MM / 2 + _MARGIN_MM:
        return None

    centre = centres[room_mm.argmax()]
    mean, sd = sphere.mean_and_sd(suv.voxels, centre)
    if sd >= _ROUGHEST * mean:
        return None
    return LiverReference(
        suv_mean=mean,
        suv_sd=sd,
        centre_lps_mm=tuple(suv.grid.to_patient(centre)),
        diameter_mm=DIAMETER_MM,
    )


def liver_warning(liver: LiverReference | None, tracer: Tracer) -> str | None:
    """A warning where the liver's FDG uptake casts doubt on every SUV of the scan."""
    low, high = USUAL_FDG_MEANS
    if liver is None or tracer is not Tracer.FDG or low <= liver.suv_mean <= high:
        return None
    return (
        f"The liver's mean SUV is {liver.suv_mean:.2f}, outside the usual {low} to {high} for FDG. "
        "Check the weight, the dose, the injection time and the injection site: "
        "every SUV and volume depends on them."
    )


def _sample_liver(mask: Volume[np.bool_]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Points throughout the mask's largest part, and how far each is from its surface or a hole."""
    parts = cc3d.connected_components(np.ascontiguousarray(mask.voxels), connectivity=6)
    sizes = np.bincount(parts[mask.voxels], minlength=1)
    if sizes.max() * mask.grid.voxel_ml < _SMALLEST_LIVER_ML:
        return np.empty((0, 3)), np.empty(0)

    largest = parts == sizes.argmax()
    (box,) = ndimage.find_objects(largest.view(np.uint8))
    spacing_mm = mask.grid.spacing_mm
    # The padding makes the end of the scan a surface too.
    to_outside_mm = ndimage.distance_transform_edt(np.pad(largest[box], 1), spacing_mm)
    strides = np.maximum(np.round(_SEARCH_STEP_MM / spacing_mm), 1).astype(int)
    sampled_mm = to_outside_mm[tuple(slice(1, None, stride) for stride in strides)]
    indices = np.argwhere(sampled_mm) * strides + [side.start for side in box]
    return mask.grid.to_patient(indices), sampled_mm[sampled_mm > 0] - spacing_mm.min() / 2


def _odd_uptake(suv: Volume[np.float32], centres: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which places are hotter or colder than the rest by more than noise explains."""
    smoothed = Sphere.on(suv.grid, _SMOOTHING_DIAMETER_MM).means(suv.voxels, centres)
    typical = np.median(smoothed)
    deviations = np.abs(smoothed - typical)
    # 1.48 times the median deviation estimates the SD, whatever the outliers are.
    noise = 1.48 * np.median(deviations)
    return np.asarray(deviations > max(3 * noise, _FAINTEST_LESION * typical))


def _nearest_voxels(grid: Grid, positions_mm: NDArray[np.float64]) -> NDArray[np.intp]:
    # Two regular grids often meet half-way between voxels, where rounding error must not decide.
    return np.floor(grid.to_index(positions_mm) + 0.501).astype(np.intp)
