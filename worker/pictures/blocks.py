"""Text, tables and their arrangement. Each block is an image as tall as its content needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PIL import Image, ImageDraw

from petpacs.dicom_sr.font import font_for, wrap
from petpacs.dicom_sr.palette import Rgb

BACKGROUND: Rgb = (16, 18, 21)
RULE: Rgb = (58, 63, 70)
MUTED: Rgb = (164, 171, 181)
BRIGHT: Rgb = (238, 240, 243)
AMBER: Rgb = (255, 196, 77)
WHITE: Rgb = (255, 255, 255)


@dataclass(frozen=True)
class Style:
    size_px: int
    colour: Rgb = BRIGHT
    bold: bool = False

    @property
    def line_px(self) -> int:
        return round(self.size_px * 1.4)


BODY = Style(22)
NOTE = Style(20, MUTED)
HEADING = Style(22, bold=True)
_BADGE = Style(18, bold=True)
_WIDEST_BADGE_PX = 140


class Column(NamedTuple):
    heading: str
    width_px: int
    is_number: bool = True


def text(words: str, style: Style, width_px: int, *, flush_right: bool = False) -> Image.Image:
    """A paragraph. Nothing is ever cut: what does not fit goes on the next line."""
    face = font_for(words, style.size_px, style.bold)
    lines = wrap(words, face, width_px)
    block = Image.new("RGB", (width_px, len(lines) * style.line_px), BACKGROUND)
    draw = ImageDraw.Draw(block)
    x, anchor = (width_px, "rm") if flush_right else (0, "lm")
    for n, line in enumerate(lines):
        draw.text((x, (n + 0.5) * style.line_px), line, style.colour, face, anchor)
    return block


def badge(words: str, colour: Rgb, *, hollow: bool = False) -> Image.Image:
    """A region's number or name, the same in a table as on a picture. Its corners are clear."""
    face = font_for(words, _BADGE.size_px, _BADGE.bold)
    lines = wrap(words, face, _WIDEST_BADGE_PX) or [""]
    pitch_px = _BADGE.size_px + 3
    width_px = max(round(face.getlength(line)) for line in lines) + 14
    size = (max(width_px, 28), len(lines) * pitch_px + 5)
    # Pillow does not smooth shapes, so they are drawn large and reduced.
    large = Image.new("RGBA", (size[0] * 3, size[1] * 3))
    ImageDraw.Draw(large).rounded_rectangle(
        (0, 0, large.width - 1, large.height - 1), 18, WHITE if hollow else colour, colour, width=6
    )
    block = large.reduce(3)
    for n, line in enumerate(lines):
        centre = (size[0] / 2, 3 + (n + 0.5) * pitch_px)
        ImageDraw.Draw(block).text(centre, line, colour if hollow else WHITE, face, "mm")
    return block


def warning(words: str, width_px: int) -> Image.Image:
    style, sign_px = Style(22, AMBER), 34
    return side_by_side([text("⚠", style, sign_px), text(words, style, width_px - sign_px)])


def rule(width_px: int) -> Image.Image:
    return Image.new("RGB", (width_px, 2), RULE)


def stack(blocks: Iterable[Image.Image], gap_px: int = 0) -> Image.Image:
    blocks = list(blocks)
    height_px = sum(block.height + gap_px for block in blocks) - gap_px
    whole = Image.new("RGB", (max(block.width for block in blocks), height_px), BACKGROUND)
    top = 0
    for block in blocks:
        whole.paste(block, (0, top))
        top += block.height + gap_px
    return whole


def side_by_side(blocks: Iterable[Image.Image], gap_px: int = 0) -> Image.Image:
    blocks = list(blocks)
    width_px = sum(block.width + gap_px for block in blocks) - gap_px
    whole = Image.new("RGB", (width_px, max(block.height for block in blocks)), BACKGROUND)
    left = 0
    for block in blocks:
        whole.paste(block, (left, 0))
        left += block.width + gap_px
    return whole


def section(heading: str, *blocks: Image.Image) -> Image.Image:
    width_px = max(block.width for block in blocks)
    return stack([text(heading, HEADING, width_px), rule(width_px), *blocks], gap_px=6)


def facts(pairs: Iterable[tuple[str, str]], name_px: int, width_px: int) -> Image.Image:
    """Names, with their values beside them."""
    name_style = Style(BODY.size_px, MUTED)
    return stack(
        side_by_side([text(name, name_style, name_px), text(value, BODY, width_px - name_px)])
        for name, value in pairs
    )


def table(columns: Sequence[Column], rows: Iterable[Sequence[str | Image.Image]]) -> Image.Image:
    """A cell is text or a badge."""

    def cell(content: str | Image.Image, column: Column, style: Style) -> Image.Image:
        if isinstance(content, str):
            return text(content, style, column.width_px, flush_right=column.is_number)
        block = Image.new("RGB", (column.width_px, content.height + 4), BACKGROUND)
        block.paste(content, (0, 2), content)
        return block

    heading_style = Style(18, MUTED)
    lines = [[cell(column.heading, column, heading_style) for column in columns]]
    lines += [[cell(*pair, BODY) for pair in zip(row, columns, strict=True)] for row in rows]
    return stack(map(side_by_side, lines), gap_px=1)
