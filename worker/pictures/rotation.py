"""The rotating MIP, which shows what lies in front of what."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from math import cos, radians, sin

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from petpacs.dicom_sr import wording
from petpacs.dicom_sr.findings import Findings
from petpacs.dicom_sr.font import font
from petpacs.worker.images.resample import resample
from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.pictures.blocks import WHITE
from petpacs.worker.pictures.panel import BLACK_SUV, lesion_key
from petpacs.worker.pictures.plate import INK, Mark, Plate
from petpacs.worker.pictures.projection import Mip, View
from petpacs.worker.pictures.scene import Scene

FRAME_COUNT = 32

_WIDTH_PX = 400
_TALLEST_PX = 600
_MARGIN_PX = 36
"""Viewers draw their own text at the top centre."""
_LEGEND_PX = 72
_NAMES = {0: "Anterior", 90: "Left lateral", 180: "Posterior", 270: "Right lateral"}


def draw_rotation(findings: Findings, scene: Scene, suv: Volume[np.float32]) -> list[Image.Image]:
    """One turn about the patient's long axis, from the front by way of the left side."""
    black_suv = BLACK_SUV[findings.tracer]
    kinds = sorted({lesion.uncertain for lesion in findings.lesions})
    marks = [
        Mark(
            scene.positions_of(each for each in findings.lesions if each.uncertain == uncertain),
            lesion_key(uncertain).colour,
        )
        for uncertain in kinds
    ]
    mips = list(_half_turn(_upright(suv), scene.body_mm, black_suv))
    mips += [_from_behind(mip, _view(FRAME_COUNT // 2 + n)) for n, mip in enumerate(mips)]
    height_mm, width_mm = mips[0].size_mm
    px_per_mm = min(_WIDTH_PX / width_mm, _TALLEST_PX / height_mm)
    plates = [Plate(mip, black_suv, marks).draw(px_per_mm) for mip in mips]

    blank = Image.new("RGB", (_WIDTH_PX, _MARGIN_PX + plates[0].height + _LEGEND_PX), WHITE)
    _draw_legend(blank, black_suv, kinds)
    frames = [blank.copy() for _ in plates]
    for frame, plate in zip(frames, plates, strict=True):
        frame.paste(plate, ((_WIDTH_PX - plate.width) // 2, _MARGIN_PX))
    return frames


def _view(frame: int) -> View:
    degrees = 360 * frame / FRAME_COUNT
    rightward = (cos(radians(degrees)), sin(radians(degrees)), 0)
    sides = [("RL", "AP", "LR", "PA")[quarter % 4] for quarter in _quarters(degrees)]
    left, right = ("".join(letters) for letters in zip(*sides, strict=True))
    return View(_NAMES.get(round(degrees), f"{degrees:.0f}°"), (left, right), rightward)


def _quarters(degrees: float) -> list[int]:
    """The nearest quarter turn, and also the next nearest if the view is well between the two."""
    return list(dict.fromkeys(round((degrees + slack) / 90) for slack in (0, -20, 20)))


def _upright(suv: Volume[np.float32]) -> Volume[np.float32]:
    """On a grid along the patient's own axes, which all but a tilted scan already has."""
    suv = suv.oriented()
    grid = suv.grid
    if grid.matches(Grid.axial(grid.shape, grid.spacing_mm, grid.origin_mm)):
        return suv
    corners_mm = grid.to_patient(list(product(*((0, length - 1) for length in grid.shape))))
    lengths = np.rint(np.ptp(corners_mm, axis=0)[::-1] / grid.spacing_mm).astype(int) + 1
    return resample(suv, Grid.axial(tuple(lengths), grid.spacing_mm, corners_mm.min(axis=0)), 0)


def _half_turn(
    suv: Volume[np.float32], body_mm: NDArray[np.float64], black_suv: float
) -> Iterator[Mip]:
    """Each upright line of voxels falls whole on one column, which makes a view very cheap."""
    grid = suv.grid
    # About a line of voxels: between two, rounding would leave every other column empty.
    centre_mm = grid.to_patient(np.rint(grid.to_index(body_mm.mean(axis=0))))
    at = np.indices((1, *grid.shape[1:])).reshape(3, -1).T
    lines_mm = grid.to_patient(at)
    in_body = ((body_mm[0] <= lines_mm) & (lines_mm <= body_mm[1]))[:, :2].all(axis=1)
    _, rows, columns = at[in_body].T
    levels = np.empty((len(rows), grid.shape[0]), np.uint8)
    for row, plane in enumerate(suv.voxels[::-1]):
        levels[:, row] = np.rint(255 * (plane[rows, columns] / black_suv).clip(0, 1))

    offsets_mm = lines_mm[in_body] - centre_mm
    pixel_mm = np.array([grid.spacing_mm[0], grid.spacing_mm[1:].max()])
    reach = int(np.hypot(*offsets_mm[:, :2].T).max() / pixel_mm[1]) + 1
    top_mm = grid.to_patient((grid.shape[0] - 1, 0, 0))[2]
    for view in map(_view, range(FRAME_COUNT // 2)):
        falls_on = reach + np.rint(offsets_mm @ view.rightward_lps / pixel_mm[1])
        image = [levels[falls_on == n].max(axis=0, initial=0) for n in range(2 * reach + 1)]
        origin_mm = np.array([-top_mm, centre_mm @ view.rightward_lps - reach * pixel_mm[1]])
        yield Mip(view, np.transpose(image) * np.float32(black_suv / 255), origin_mm, pixel_mm)


def _from_behind(mip: Mip, view: View) -> Mip:
    last_mm = mip.origin_mm[1] + mip.size_mm[1] - mip.pixel_mm[1]
    origin_mm = np.array([mip.origin_mm[0], -last_mm])
    return replace(mip, view=view, suv=mip.suv[:, ::-1], origin_mm=origin_mm)


def _draw_legend(frame: Image.Image, black_suv: float, kinds: list[bool]) -> None:
    draw, face, top = ImageDraw.Draw(frame), font(15), frame.height - _LEGEND_PX
    entries = [(f"SUV 0 to {black_suv:g}", INK), *map(lesion_key, kinds)]
    widths_px = [face.getlength(words) + 20 for words, _ in entries]
    left = (_WIDTH_PX - sum(widths_px)) / 2
    for (words, colour), width_px in zip(entries, widths_px, strict=True):
        draw.text((left + width_px / 2, top + 16), words, colour, face, "mm")
        left += width_px
    draw.text((_WIDTH_PX / 2, top + 37), wording.UNREVIEWED, INK, font(15, bold=True), "mm")
    draw.text((_WIDTH_PX / 2, top + 56), wording.INTENDED_USE, INK, face, "mm")
