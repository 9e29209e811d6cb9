import pytest
from PIL import ImageDraw

from petpacs.worker.pictures.scene import Scene
from tests.worker.pictures.test_pages import findings_of


@pytest.fixture
def words_on(monkeypatch):
    """A function that draws one page, and returns all the text that landed within bounds."""
    drawn, draw_text = [], ImageDraw.ImageDraw.text

    def record(self, xy, text, fill, font, anchor, **stroke):
        left, top, right, bottom = self.textbbox(xy, text, font, anchor)
        width, height = self.im.size
        assert min(left, top, width - right, height - bottom) >= -2, text
        drawn.append(text)
        draw_text(self, xy, text, fill, font, anchor, **stroke)

    def read(draw_page, suv, burden, **changes):
        drawn.clear()
        draw_page(findings_of(burden, **changes), Scene.of(suv, burden.regions))
        return " ".join(drawn)

    monkeypatch.setattr(ImageDraw.ImageDraw, "text", record)
    return read
