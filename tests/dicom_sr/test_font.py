import pytest
from fontTools.ttLib import TTFont
from hypothesis import given
from hypothesis import strategies as st

from petpacs.dicom_sr.font import font, font_for, wrap


def test_lines_break_between_words():
    face = font(20)

    assert wrap("one two three", face, round(face.getlength("one two t"))) == ["one two", "three"]


@given(st.text("iW 환\n", max_size=200), st.integers(30, 300))
def test_lines_fit_and_lose_nothing(text, width_px):
    lines = wrap(text, font(20), width_px)

    assert all(0 < font(20).getlength(line) <= width_px for line in lines)
    assert "".join(lines).replace(" ", "") == "".join(text.split())


@pytest.mark.parametrize(
    "text", ["전신 검사", "全身ｹﾝｻひ", "模拟 PET", "Всё тело", "Σώμα", "גוף", "جسم"]
)
def test_every_letter_has_a_glyph(text):
    glyphs = TTFont(font_for(text, 20).path, lazy=True).getBestCmap()

    assert set(map(ord, text)) <= glyphs.keys()
