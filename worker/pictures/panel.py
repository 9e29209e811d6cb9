"""Captioned groups of MIPs on one white panel, all at one size in millimetres."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageOps

from petpacs.config.tracer import Tracer
from petpacs.dicom_sr import palette
from petpacs.dicom_sr.findings import Lesion
from petpacs.dicom_sr.font import font
from petpacs.dicom_sr.palette import Rgb
from petpacs.worker.pictures.blocks import WHITE, badge, stack
from petpacs.worker.pictures.furniture import PANEL_PX
from petpacs.worker.pictures.plate import INK, Plate

BLACK_SUV = {Tracer.FDG: 6.0, Tracer.PSMA: 15.0}
"""The top of the grey scale. It is fixed, so that scans can be compared by eye."""

_TALLEST_MIP_PX = 840
_PADDING_PX = 14
_CAPTION_PX = 44
_KEY_PX = 44
_SCALE_BAR_MM = 100
_DIVIDER: Rgb = (214, 217, 221)


class KeyEntry(NamedTuple):
    meaning: str
    colour: Rgb


def lesion_key(uncertain: bool) -> KeyEntry:
    if uncertain:
        return KeyEntry("Uncertain uptake", palette.UNCERTAIN)
    return KeyEntry("Lesion", palette.LESION)


def lesion_badge(lesion: Lesion) -> Image.Image:
    return badge(str(lesion.number), lesion_key(lesion.uncertain).colour, hollow=lesion.uncertain)


@dataclass(frozen=True)
class Group:
    """Plates that share a grey scale."""

    caption: str
    plates: Sequence[Plate]


def draw_panel(groups: Sequence[Group], key: Sequence[KeyEntry]) -> Image.Image:
    """The groups side by side, over a key that gives the meaning of each colour."""
    plates = [plate for group in groups for plate in group.plates]
    heights_mm, widths_mm = zip(*(plate.mip.size_mm for plate in plates), strict=True)
    padding_px = _PADDING_PX * (len(groups) + len(plates))
    room_px = PANEL_PX - padding_px - 2 * sum(plate.gutter_px for plate in plates)
    px_per_mm = min(room_px / sum(widths_mm), _TALLEST_MIP_PX / max(heights_mm))
    return stack([_draw_groups(groups, px_per_mm), _draw_key(key, px_per_mm)])


def _draw_groups(groups: Sequence[Group], px_per_mm: float) -> Image.Image:
    images = [[plate.draw(px_per_mm) for plate in group.plates] for group in groups]
    every = [image for of_group in images for image in of_group]
    height_px = _CAPTION_PX + max(image.height for image in every) + _PADDING_PX
    gap_px = (PANEL_PX - sum(image.width for image in every)) // (len(every) + len(groups))
    row = Image.new("RGB", (PANEL_PX, height_px), WHITE)
    draw = ImageDraw.Draw(row)
    left = 0
    for group, of_group in zip(groups, images, strict=True):
        if left:
            draw.line((left, 0, left, height_px), _DIVIDER)
        _draw_caption(row, group, left + _PADDING_PX)
        for image in of_group:
            row.paste(image, (left + gap_px, _CAPTION_PX))
            left += gap_px + image.width
        left += gap_px
    return row


def _draw_caption(row: Image.Image, group: Group, left: int) -> None:
    draw, y = ImageDraw.Draw(row), _CAPTION_PX // 2
    draw.text((left, y), group.caption, INK, font(20, bold=True), "lm")
    left += round(font(20, bold=True).getlength(group.caption)) + 84
    ramp = Image.linear_gradient("L").rotate(-90).resize((90, 14))
    row.paste(ImageOps.expand(ramp, 1, 128), (left, y - 8))
    draw.text((left - 6, y), "SUV 0", INK, font(18), "rm")
    draw.text((left + 98, y), f"{group.plates[0].black_suv:g}", INK, font(18), "lm")


def _draw_key(key: Sequence[KeyEntry], px_per_mm: float) -> Image.Image:
    strip = Image.new("RGB", (PANEL_PX, _KEY_PX), WHITE)
    draw, y = ImageDraw.Draw(strip), _KEY_PX // 2
    draw.line((0, 0, PANEL_PX, 0), _DIVIDER)
    left = _PADDING_PX
    for meaning, colour in key:
        draw.rounded_rectangle((left, y - 8, left + 22, y + 8), 4, outline=colour, width=3)
        draw.text((left + 32, y), meaning, INK, font(20), "lm")
        left += 64 + round(font(20).getlength(meaning))
    bar_mm = _SCALE_BAR_MM if _SCALE_BAR_MM * px_per_mm < PANEL_PX / 6 else _SCALE_BAR_MM // 10
    right = PANEL_PX - _PADDING_PX
    draw.line((right - bar_mm * px_per_mm, y, right, y), INK, 3)
    draw.text((right - bar_mm * px_per_mm - 8, y), f"{bar_mm // 10} cm", INK, font(18), "rm")
    return strip
