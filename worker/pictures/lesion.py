"""A page for one lesion: where it lies, and what the CT shows there."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from petpacs.dicom_sr import wording
from petpacs.dicom_sr.findings import Findings, Lesion
from petpacs.dicom_sr.palette import Rgb
from petpacs.worker.images.ct import AIR_HU
from petpacs.worker.images.volume import Volume
from petpacs.worker.pictures import blocks, section
from petpacs.worker.pictures.blocks import WHITE, Style, side_by_side, stack, text
from petpacs.worker.pictures.furniture import figure, page
from petpacs.worker.pictures.panel import BLACK_SUV, lesion_badge, lesion_key
from petpacs.worker.pictures.pen import Pen
from petpacs.worker.pictures.plate import INK, Mark, Plate
from petpacs.worker.pictures.scene import Scene
from petpacs.worker.pictures.section import AXIAL, CORONAL, SAGITTAL, Section, Window, fused, grey

_WIDTH_PX = 1512
_GAP_PX = 8
_TILE_PX = 392
_WIDE_PX = (_TILE_PX, 320)
_CLOSE_PX = (_TILE_PX, _TILE_PX)
_TILES_PX = 3 * _TILE_PX + 2 * _GAP_PX
_LOCATOR_PX = _WIDTH_PX - _TILES_PX - _GAP_PX
_CLOSE_UP_MM = 200
_DASH_PX = 5
_CAPTION = Style(18, blocks.MUTED)

Hu = NDArray[np.float32]


class Sections(NamedTuple):
    """The planes of a page, all through the lesion's hottest voxel."""

    whole_axial: Section
    axial: Section
    coronal: Section
    sagittal: Section

    @classmethod
    def of(cls, lesion: Lesion, scene: Scene) -> Self:
        hottest_mm, positions_mm = lesion.hottest_lps_mm, scene.positions_of([lesion])
        centre_mm = (positions_mm.min(axis=0) + positions_mm.max(axis=0)) / 2
        side_mm = max(1.25 * np.ptp(positions_mm, axis=0).max(), _CLOSE_UP_MM)
        box_mm = centre_mm + np.array([[-side_mm], [side_mm]]) / 2
        return cls(
            Section.of(AXIAL, hottest_mm, scene.body_mm, _WIDE_PX),
            *(Section.of(v, hottest_mm, box_mm, _CLOSE_PX) for v in (AXIAL, CORONAL, SAGITTAL)),
        )


@dataclass(frozen=True, eq=False)
class LesionPage:
    findings: Findings
    lesion: Lesion
    scene: Scene
    suv: Volume[np.float32]
    regions: Volume[np.int32]
    sections: Sections

    def draw(self, ct: Sequence[Hu]) -> Image.Image:
        """`ct` has the values on each of the sections, or is empty."""
        if ct and (ct[0] != AIR_HU).any():
            rows, scales = self._with_ct(*ct), self._scales(with_ct=True)
        else:
            rows, scales = self._pet_alone(), self._scales(with_ct=False)
        tiles = stack((side_by_side(row, _GAP_PX) for row in rows), _GAP_PX)
        pictures = [self._locator(tiles.height), stack([tiles, scales], _GAP_PX)]
        content = [self._figures(), side_by_side(pictures, _GAP_PX)]
        return page(self._title(), self.findings, content)

    @property
    def _top_suv(self) -> int:
        """The top of this page's scales. It follows the lesion while the background still shows."""
        wanted = max(self.lesion.suv_max, 1.5 * self.findings.threshold_suv)
        return ceil(min(wanted, 2 * BLACK_SUV[self.findings.tracer]))

    def _title(self) -> str:
        name = wording.name_lesion(self.lesion)
        if self.lesion.uncertain:
            return f"{name}, not in the totals"
        return f"{name} of {self.findings.total.lesion_count}"

    def _figures(self) -> Image.Image:
        lesion, uptake_name = self.lesion, wording.total_uptake_name(self.findings.tracer)
        figures = [
            ("Volume", figure(lesion.volume_ml, "mL"), 250),
            ("SUVmax", figure(lesion.suv_max), 200),
            ("SUVpeak", figure(lesion.suv_peak), 200),
            ("SUVmean", figure(lesion.suv_mean), 242),
            (uptake_name, figure(lesion.total_uptake_g, "g"), 400),
            ("PET slice", str(lesion.slice_number), 220),
        ]
        return side_by_side(
            stack([text(name, blocks.NOTE, px), text(value, Style(34, bold=True), px)])
            for name, value, px in figures
        )

    def _locator(self, height_px: int) -> Image.Image:
        colour = lesion_key(self.lesion.uncertain).colour
        mark = Mark(self.scene.positions_of([self.lesion]), colour, lesion_badge(self.lesion))
        plate = Plate(self.scene.mips[0], black_suv := BLACK_SUV[self.findings.tracer], [mark])
        caption = text(f"MIP, SUV 0 to {black_suv:g}", _CAPTION, _LOCATOR_PX)
        return stack([caption, plate.fitted((_LOCATOR_PX, height_px - caption.height))])

    def _with_ct(self, whole_hu: Hu, axial_hu: Hu, *upright_hu: Hu) -> list[list[Image.Image]]:
        whole, axial, *upright = self.sections
        window = _window_for(axial_hu, axial.shares(self.regions, [self.lesion]))
        upper = [
            self._pet(whole, outlined=True),
            self._tile(whole, "CT", _windowed(whole_hu)),
            self._fused(whole, whole_hu, outlined=False),
        ]
        name = f"CT, {window.name} window"
        lower = [
            self._tile(axial, name, _windowed(axial_hu, window), outlined=True),
            *(self._fused(*pair, outlined=True) for pair in zip(upright, upright_hu, strict=True)),
        ]
        return [upper, lower]

    def _pet_alone(self) -> list[list[Image.Image]]:
        whole, *close = self.sections
        hottest_mm, box_mm = self.lesion.hottest_lps_mm, self.scene.body_mm.copy()
        box_mm[:, 2] = hottest_mm[2] + np.array([-_CLOSE_UP_MM, _CLOSE_UP_MM])
        upright = [Section.of(view, hottest_mm, box_mm, _WIDE_PX) for view in (CORONAL, SAGITTAL)]
        return [
            [self._pet(each, outlined=False) for each in (whole, *upright)],
            [self._pet(each, outlined=True) for each in close],
        ]

    def _pet(self, on: Section, *, outlined: bool) -> Image.Image:
        picture = grey(on.values(self.suv), black=self._top_suv, white=0)
        return self._tile(on, "PET", picture, outlined=outlined, on_white=True)

    def _fused(self, on: Section, hu: Hu, *, outlined: bool) -> Image.Image:
        pet = grey(on.values(self.suv), black=0, white=self._top_suv)
        return self._tile(on, "PET/CT", fused(_windowed(hu), pet), outlined=outlined)

    def _tile(
        self,
        on: Section,
        name: str,
        picture: Image.Image,
        *,
        outlined: bool = False,
        on_white: bool = False,
    ) -> Image.Image:
        width_cm = picture.width * on.grid.spacing_mm[0] / 10
        caption = text(f"{on.view.name} {name}, {width_cm:.0f} cm", _CAPTION, _TILE_PX)
        # A rim sets a mark off from the PET's colours and from bone.
        ink, rim = (INK, None) if on_white else (WHITE, (0, 0, 0))
        outlines = self._outlines(on, rim) if outlined else None
        annotated = on.annotated(picture, self.lesion.hottest_lps_mm, ink, rim, outlines)
        return stack([caption, annotated])

    def _outlines(self, on: Section, rim: Rgb | None) -> Pen:
        """Its neighbours too, lest they seem to have been missed."""
        pen = Pen((on.grid.shape[2], on.grid.shape[1]))
        others = [each for each in self.findings.lesions if each.number != self.lesion.number]
        for uncertain in (False, True):
            shares = on.shares(self.regions, [o for o in others if o.uncertain == uncertain])
            for edge_px in section.edges(shares):
                for start in range(0, len(edge_px), 2 * _DASH_PX):
                    pen.line(edge_px[start : start + _DASH_PX], lesion_key(uncertain).colour, rim)
        for edge_px in section.edges(on.shares(self.regions, [self.lesion])):
            pen.line(edge_px, lesion_key(self.lesion.uncertain).colour, rim)
        return pen

    def _scales(self, *, with_ct: bool) -> Image.Image:
        ramps = [Image.linear_gradient("L").rotate(-90).convert("RGB")]
        note = "Ticks point to the hottest voxel. Dashed outlines are other regions."
        if with_ct:
            ramps.append(Image.fromarray(section.HOT_METAL[None]))
        else:
            note = f"No CT of this lesion. {note}"
        ramp = stack(each.resize((180, _CAPTION.line_px // len(ramps))) for each in ramps)
        ends = text("SUV 0", _CAPTION, 56), text(str(self._top_suv), _CAPTION, 100)
        scale = side_by_side([ends[0], ramp, ends[1]], _GAP_PX)
        return side_by_side([scale, text(note, _CAPTION, _TILES_PX - scale.width)])


def _windowed(hu: Hu, window: Window = section.SOFT_TISSUE) -> Image.Image:
    return grey(hu, window.lowest_hu, window.highest_hu)


def _window_for(hu: Hu, shares: NDArray[np.float32]) -> Window:
    """PET's blur makes an outline wider than its lesion, so it holds some of what surrounds it."""
    outlined_hu = hu[shares > 0]
    if outlined_hu.size and np.mean((outlined_hu > -950) & (outlined_hu < -500)) > 0.25:
        return section.LUNG
    if outlined_hu.size and np.mean(outlined_hu > 200) > 0.25:
        return section.BONE
    return section.SOFT_TISSUE
