"""What every page has around its content, and how its numbers read."""

from collections.abc import Sequence

from PIL import Image, ImageOps

from petpacs.dicom_sr import wording
from petpacs.dicom_sr.findings import Findings
from petpacs.worker.pictures import blocks
from petpacs.worker.pictures.blocks import Style, side_by_side, stack, text

WIDTH_PX = 2216
"""Of the content of a page with a sidebar."""
GAP_PX = 40
SIDEBAR_PX = 620
PANEL_PX = WIDTH_PX - GAP_PX - SIDEBAR_PX

_MARGINS_PX = (44, 96)
"""Viewers draw their own text in the corners and at the top centre."""


def page(
    title: str, findings: Findings, content: Sequence[Image.Image], subtitle: str = ""
) -> Image.Image:
    """The content, under the title and the cautions, and over the models that made it."""
    width_px = max(block.width for block in content)
    names_px = width_px - GAP_PX - SIDEBAR_PX
    cautions = [
        text(wording.UNREVIEWED, Style(26, blocks.AMBER, bold=True), SIDEBAR_PX),
        text(wording.INTENDED_USE, Style(20, blocks.AMBER), SIDEBAR_PX),
    ]
    threshold = f"Threshold {wording.describe_threshold(findings)}"
    names = [
        text(title, Style(30, bold=True), names_px),
        text(subtitle or threshold, blocks.BODY, names_px),
    ]
    header = side_by_side([stack(names), stack(cautions, gap_px=6)], GAP_PX)
    models = [text(wording.describe_model(m), blocks.NOTE, width_px) for m in findings.models]
    whole = stack(
        [
            stack([header, blocks.rule(width_px)], gap_px=12),
            *content,
            blocks.section("Made by", stack(models)),
        ],
        gap_px=20,
    )
    return ImageOps.expand(whole, _MARGINS_PX, blocks.BACKGROUND)


def figure(
    value: float | None, unit: str = "", decimals: int = 1, absent: str = "\N{EN DASH}"
) -> str:
    """A measurement for reading. One that is small never reads as nothing."""
    if value is None:
        return absent
    step = 10**-decimals
    number = f"<{step:.{decimals}f}" if 0 < value <= step / 2 else f"{value:.{decimals}f}"
    return f"{number} {unit}".rstrip()
