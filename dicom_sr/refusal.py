"""The picture that stands in for results, because silence would look like a negative scan."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw
from pydicom import Dataset

from petpacs.config.output import DEFAULT_OUTPUT, EarlierResult, ObjectKind, OutputSettings
from petpacs.dicom_sr import palette
from petpacs.dicom_sr.capture import Picture, build_capture
from petpacs.dicom_sr.findings import Refusal
from petpacs.dicom_sr.font import font, font_for, wrap
from petpacs.dicom_sr.origin import Origin
from petpacs.dicom_sr.text import fitted
from petpacs.dicom_sr.wording import INTENDED_USE, NOT_PROCESSED, describe_superseded

_SIDE_PX = 1024
_MARGIN_PX = 128
"""Viewers draw their own text along the edges."""
_BODY_PX = 26
_PARAGRAPH_BYTES = 1500
_WHITE, _GREY = (255, 255, 255), (170, 170, 170)


def build_refusal(
    job_id: str,
    refusal: Refusal,
    source: Dataset,
    output: OutputSettings = DEFAULT_OUTPUT,
    supersedes: Sequence[EarlierResult] = (),
) -> Dataset:
    """A capture in the study of `source`, which is any PET header, however incomplete."""
    origin = Origin(job_id, source, refusal, output)
    return build_capture(origin, ObjectKind.REFUSAL, _draw(refusal, supersedes))


def _draw(refusal: Refusal, supersedes: Sequence[EarlierResult]) -> Picture:
    heading, body = font(24, bold=True), font(_BODY_PX)
    paragraphs = [
        (NOT_PROCESSED, font(64, bold=True), palette.LESION, 8),
        ("petpacs did not analyse this PET.", body, _WHITE, 0),
        ("This is not a negative result.", body, _WHITE, 48),
        *((describe_superseded(earlier), body, _WHITE, 36) for earlier in supersedes),
        ("Reason", heading, _GREY, 4),
        (refusal.reason, font_for(refusal.reason, _BODY_PX), _WHITE, 36),
        ("What to do", heading, _GREY, 4),
        (refusal.remedy, font_for(refusal.remedy, _BODY_PX), _WHITE, 48),
        (INTENDED_USE, font(20), _GREY, 0),
    ]
    lines = []
    top_px = _MARGIN_PX
    for text, face, colour, gap_px in paragraphs:
        for line in wrap(fitted(text, _PARAGRAPH_BYTES), face, _SIDE_PX - 2 * _MARGIN_PX):
            lines.append((top_px, line, face, colour))
            top_px += round(face.size * 1.4)
        top_px += gap_px

    page = Image.new("RGB", (_SIDE_PX, max(_SIDE_PX, top_px + _MARGIN_PX)))
    draw = ImageDraw.Draw(page)
    for top_px, line, face, colour in lines:
        draw.text((_MARGIN_PX, top_px), line, colour, face)
    return np.asarray(page)
