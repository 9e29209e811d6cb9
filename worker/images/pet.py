"""A PET series as SUV on its own grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from petpacs.config.errors import RefusedError
from petpacs.config.selection.attributes import named, number, text
from petpacs.config.selection.frames import acquired_at
from petpacs.config.selection.injection import injection_of
from petpacs.config.selection.stack import PET_LIMIT
from petpacs.dicom_sr.findings import PetSeriesUsed
from petpacs.worker.images.series import Frame, read_series, read_slice
from petpacs.worker.images.suv import body
from petpacs.worker.images.suv.decay import Decay
from petpacs.worker.images.suv.plausibility import blank_slices, check_is_suv, unusual_values
from petpacs.worker.images.suv.scale import suv_scale
from petpacs.worker.images.volume import Grid, Volume, Voxel


@dataclass(frozen=True, eq=False)
class PetScan:
    suv: Volume[np.float32]
    """Slices in order along their normal; rows and columns as stored."""
    sources: tuple[Dataset, ...]
    """The images that were used, without their pixels."""
    slice_numbers: tuple[int, ...]
    """Each slice's instance number, or its frame number in a multi-frame image."""
    series: PetSeriesUsed
    warnings: tuple[str, ...]
    slice_of_frame: tuple[int, ...]
    """For each frame of `sources` in turn, the index of its slice."""

    def as_stored(self, volume: Volume[Voxel]) -> NDArray[Voxel]:
        """A volume on `suv`'s grid, in any orientation, as one frame for each of `sources`'."""
        turned = volume.oriented_like(self.suv.grid)
        if not turned.grid.matches(self.suv.grid):
            raise ValueError("The volume is not on the PET's grid.")
        order = list(self.slice_of_frame)
        # Classic slices are in order already, which spares a copy of the volume.
        return turned.voxels if order == list(range(len(turned.voxels))) else turned.voxels[order]


def read_pet(paths: Sequence[Path]) -> PetScan:
    stack, frames_at = read_series(paths, PET_LIMIT)
    shape = (len(frames_at), stack.layout.rows, stack.layout.columns)
    steps_mm = np.vstack([stack.even_step_mm(), stack.in_plane_steps_mm])
    used = [frames[0] for frames in frames_at]
    scan_start = min(filter(None, (acquired_at(frame.attributes) for frame in used)), default=None)

    suv = np.empty(shape, np.float32)
    for frames, values in zip(frames_at, suv, strict=True):
        read_slice(frames, partial(suv_scale, scan_start=scan_start), out=values)
    check_is_suv(suv)

    sources, slice_of_frame = _sources(frames_at)
    series = _series_used(used, scan_start)
    return PetScan(
        suv=Volume(suv, Grid(shape, stack.positions_mm[0], steps_mm)),
        sources=sources,
        slice_numbers=tuple(_number(frame, index) for index, frame in enumerate(used)),
        series=series,
        warnings=(
            *unusual_values(series),
            *blank_slices(suv),
            *_disagreements(used),
            *_lossy_compression(used),
        ),
        slice_of_frame=slice_of_frame,
    )


def _sources(frames_at: list[list[Frame]]) -> tuple[tuple[Dataset, ...], tuple[int, ...]]:
    # Data sets compare by value, which is slow.
    images = {id(frames[0].image): frames[0].image for frames in frames_at}
    rank = {identity: place for place, identity in enumerate(images)}
    in_stored_order = sorted(
        (rank[id(frame.image)], frame.index, index)
        for index, frames in enumerate(frames_at)
        for frame in frames
        if id(frame.image) in rank
    )
    return tuple(images.values()), tuple(index for *_, index in in_stored_order)


def _number(frame: Frame, index: int) -> int:
    if frame.attributes is not frame.image:
        return int(number(frame.image, "ConcatenationFrameOffsetNumber") or 0) + frame.index + 1
    instance = number(frame.image, "InstanceNumber")
    return index + 1 if instance is None or abs(instance) >= 2**31 else int(instance)


def _series_used(frames: list[Frame], scan_start: datetime | None) -> PetSeriesUsed:
    first = frames[0].attributes
    decay = Decay(first, scan_start)
    return PetSeriesUsed(
        series_uid=text(first, "SeriesInstanceUID"),
        description=text(frames[0].image, "SeriesDescription"),
        slice_count=len(frames),
        manufacturer=text(frames[0].image, "Manufacturer"),
        weight_kg=_if_known(lambda: body.weight_kg(first)),
        height_cm=_if_known(lambda: body.height_cm(first)),
        dose_mbq=_if_known(lambda: decay.dose_bq() / 1e6),
        uptake_time_min=_if_known(decay.uptake_time_min),
    )


def _if_known(value: Callable[[], float]) -> float | None:
    try:
        return round(value(), 4)
    except RefusedError:
        return None


def _disagreements(frames: list[Frame]) -> list[str]:
    slices = [frame.attributes for frame in frames]
    injections = list(map(injection_of, slices))
    return [
        f"The PET's slices differ in {named(keyword)}, and each was converted with its own."
        for datasets, keyword in (
            (slices, "PatientWeight"),
            (injections, "RadionuclideTotalDose"),
            (injections, "RadionuclideHalfLife"),
            (injections, "RadiopharmaceuticalStartTime"),
            (injections, "RadiopharmaceuticalStartDateTime"),
        )
        if len({text(dataset, keyword) for dataset in datasets}) > 1
    ]


def _lossy_compression(frames: list[Frame]) -> list[str]:
    if any(frame.pixels.are_lossy for frame in frames):
        return ["The PET was compressed with loss, so its SUVs differ from the scanner's."]
    return []
