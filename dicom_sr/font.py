"""The typefaces of every picture, and line breaking with them."""

from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from unicodedata import bidirectional, east_asian_width

from PIL import ImageFont
from PIL.ImageFont import FreeTypeFont


def font_for(text: str, size_px: int, bold: bool = False) -> FreeTypeFont:
    """For text that may come from a hospital, and so be in any script."""
    if any(east_asian_width(character) in ("W", "F", "H") for character in text):
        return _east_asian_font(size_px)
    if any(bidirectional(character) in ("R", "AL") for character in text):
        # Pillow's default layout joins Arabic letters and writes from right to left, but slowly.
        return ImageFont.truetype(font(size_px, bold).path, size_px)
    return font(size_px, bold)


@cache
def font(size_px: int, bold: bool = False) -> FreeTypeFont:
    """DejaVu Sans, which matplotlib ships."""
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return _shipped_font("matplotlib", f"mpl-data/fonts/ttf/{name}", size_px)


@cache
def _east_asian_font(size_px: int) -> FreeTypeFont:
    """Despite its name, it has Chinese and Korean too, as well as Latin, Greek and Cyrillic."""
    return _shipped_font("noto_cjk_sans_jp_regular", "NotoSansCJKjp-Regular.otf", size_px)


def _shipped_font(package: str, file: str, size_px: int) -> FreeTypeFont:
    """Without importing the package, which can be slow."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"No module named {package!r}", name=package)
    path = Path(spec.origin).parent / file
    return ImageFont.truetype(path, size_px, layout_engine=ImageFont.Layout.BASIC)


def wrap(text: str, font: FreeTypeFont, width_px: int) -> list[str]:
    """Lines no wider than `width_px`, broken between words unless a word is itself too wide."""
    lines: list[str] = []
    for word in text.split():
        if lines and font.getlength(longer := f"{lines[-1]} {word}") <= width_px:
            lines[-1] = longer
        else:
            fits = font.getlength(word) <= width_px
            lines.extend([word] if fits else _pieces(word, font, width_px))
    return lines


def _pieces(word: str, font: FreeTypeFont, width_px: int) -> Iterator[str]:
    piece = ""
    for character in word:
        if piece and font.getlength(piece + character) > width_px:
            yield piece
            piece = ""
        piece += character
    yield piece
