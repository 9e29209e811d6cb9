"""The large organs of the trunk: drawn from parameters, or taken from a label map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from petpacs.config.errors import RefusedError
from petpacs.training.simulator.shapes import Mask, Solid
from petpacs.training.simulator.sketch import SIDES, Sketch, turn
from petpacs.worker.images.nifti import read_nifti

_MAP_LABELS = {
    "spleen": 1,
    "kidneys": 2,
    "liver": 3,
    "bladder": 4,
    "lungs": 5,
    "heart": 7,
    "stomach": 8,
}
_MAP_SPACING_MM = 4.5
# What a map is stretched to, so that it fits the reference body.
_LUNGS_WIDTH_MM, _LUNGS_DEPTH_MM, _LUNGS_MIDDLE_Y_MM, _LUNGS_TOP_MM = 275, 197, -14, 565
_BLADDER_FLOOR_MM = 5


@dataclass(frozen=True)
class Organs:
    lungs: Solid
    heart: Solid
    liver: Solid
    spleen: Solid
    stomach: Solid
    kidneys: Solid
    """One shape for each kidney."""
    bladder: Solid


def draw_organs(rng: np.random.Generator) -> Organs:
    chest = Sketch(rng, origin_mm=np.array([0, 0, rng.normal(0, 14)]))
    liver_size, spleen_size = rng.uniform(0.88, 1.12), rng.uniform(0.8, 1.35)
    filling = rng.uniform(0.55, 1.45)
    return Organs(
        lungs=Sketch(rng).blobs((68, -8, 420), (70, 92, 140)),
        heart=chest.blob((25, -45, 418), (68, 48, 52), shift_mm=4, degrees=(0, 25, -40)),
        liver=[
            *chest.blob((-72, -18, 345), liver_size * np.array([70, 84, 62]), shift_mm=3),
            *chest.blob((-104, -18, 305), liver_size * np.array([36, 66, 72]), shift_mm=4),
            *chest.blob((-12, -72, 352), (72, 40, 32), shift_mm=5, degrees=(0, -12, 0)),
        ],
        spleen=chest.blob(
            (108, 32, 338), spleen_size * np.array([24, 46, 46]), shift_mm=4, degrees=(0, -15, 35)
        ),
        stomach=chest.tube(
            [(62, -10, 355), (68, -55, 322), (30, -88, 292), (-18, -70, 296)],
            rng.uniform(0.7, 1.25) * np.array([28, 28, 20, 13]),
            shift_mm=6,
        ),
        kidneys=[
            shape
            for side in SIDES
            for shape in chest.blob(
                (72 * side, 16, 258 + 8 * side),
                (28, 27, 54),
                shift_mm=6,
                degrees=(-15, -14 * side, 0),
            )
        ],
        bladder=Sketch(rng).blob(
            (0, -20, 8 + 25 * filling),
            (36 * filling**0.6, 36 * filling**0.6, 27 * filling),
            shift_mm=4,
            degrees=(-20, 0, 0),
            lumpy=True,
        ),
    )


def choose_organs(rng: np.random.Generator, organ_maps: Sequence[Path]) -> Organs:
    if not organ_maps:
        return draw_organs(rng)
    organs = read_organs(organ_maps[int(rng.integers(len(organ_maps)))])
    # Maps seldom show an emptied bladder, though patients void just before their PET.
    return replace(organs, bladder=_voided_bladder(rng)) if rng.random() < 0.5 else organs


def _voided_bladder(rng: np.random.Generator) -> Solid:
    """A flat, uneven dish with a horn at the front and at each ureter."""
    pelvis = Sketch(rng, rng.normal((0, -12, 26), (6, 9, 8)), turn(rng.normal((-8, 0, 0), 10)))
    width_mm, depth_mm, height_mm = rng.uniform((18, 22, 7), (36, 44, 17))
    across_mm, back_mm = 0.6 * width_mm, 0.7 * depth_mm
    horns_mm = [(0, -depth_mm, 5), (across_mm, back_mm, 3), (-across_mm, back_mm, 3)]
    shapes = pelvis.blob((0, 0, 0), (width_mm, depth_mm, height_mm), lumpy=True)
    for horn_mm in horns_mm:
        shapes += pelvis.blob(horn_mm, rng.uniform(6, (15, 13, 11)), shift_mm=2, lumpy=True)
    return shapes


def find_organ_maps(folder: Path) -> list[Path]:
    paths = sorted([*folder.glob("*.nii"), *folder.glob("*.nii.gz")])
    if not paths:
        raise RefusedError(f"{folder} holds no NIfTI file.", "Give a folder of organ label maps.")
    return paths


@lru_cache(maxsize=512)
def read_organs(path: Path) -> Organs:
    """An organ that the map lacks stays absent, as after surgery, if the body can do without."""
    volume = read_nifti(path).oriented()
    strides = np.maximum(1, np.round(_MAP_SPACING_MM / volume.grid.spacing_mm)).astype(int)
    labels = volume.voxels[:: strides[0], :: strides[1], :: strides[2]].T.astype(np.uint8)
    masks = {name: labels == label for name, label in _MAP_LABELS.items()}
    for name in ("lungs", "heart", "liver", "bladder"):
        if not masks[name].any():
            raise RefusedError(
                f"{path} has no {name} (label {_MAP_LABELS[name]}).",
                "Use maps that reach from the lungs to the bladder.",
            )
    across, through, up = _box(masks["lungs"])
    floor = _box(masks["bladder"])[2].start
    spacing_mm = np.array(
        [
            _LUNGS_WIDTH_MM / (across.stop - across.start),
            _LUNGS_DEPTH_MM / (through.stop - through.start),
            (_LUNGS_TOP_MM - _BLADDER_FLOOR_MM) / (up.stop - floor),
        ]
    )
    anchor = np.array([(across.start + across.stop) / 2, (through.start + through.stop) / 2, floor])
    origin_mm = (0, _LUNGS_MIDDLE_Y_MM, _BLADDER_FLOOR_MM) - (anchor - 0.5) * spacing_mm

    def solid(*parts: NDArray[np.bool_]) -> Solid:
        boxes = [(part, _box(part)) for part in parts if part.any()]
        return [
            Mask(part[box], origin_mm + [side.start for side in box] * spacing_mm, spacing_mm)
            for part, box in boxes
        ]

    kidneys = masks.pop("kidneys")
    on_left = (np.arange(len(kidneys)) > anchor[0])[:, None, None]
    return Organs(
        kidneys=solid(kidneys & on_left, kidneys & ~on_left),
        **{name: solid(mask) for name, mask in masks.items()},
    )


def _box(mask: NDArray[np.bool_]) -> tuple[slice, ...]:
    return tuple(ndimage.find_objects(mask.view(np.uint8))[0])
