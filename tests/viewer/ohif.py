"""OHIF in Chromium, used as a reader uses it."""

from base64 import b64decode
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from tests.support.programs import program
from tests.support.real_data import CACHE
from tests.viewer.site import serving_ohif

_OHIF = CACHE.with_name("ohif")
_PATIENCE_MS = 300_000
_SOFTWARE_RENDERING = (
    "--use-gl=angle",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--ignore-gpu-blocklist",
)
_LOOPBACK_ONLY = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@contextmanager
def opened_in_ohif(orthanc, study_uid, size_px=(1024, 720)):
    if not _OHIF.exists():
        pytest.skip("OHIF is not installed: run tests/viewer/fetch-ohif")
    chromium = program("chromium")
    with serving_ohif(_OHIF, orthanc) as origin, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium,
            args=[*_SOFTWARE_RENDERING, *_LOOPBACK_ONLY],
            timeout=_PATIENCE_MS,
        )
        page = browser.new_page(viewport=dict(zip(("width", "height"), size_px, strict=True)))
        viewer = Viewer(page, origin)
        page.goto(f"{origin}/viewer?StudyInstanceUIDs={study_uid}")
        viewer.wait_until("probe.shownUid()")
        yield viewer


class Viewer:
    def __init__(self, page, origin):
        self.page = page
        self.problems = []
        """Uncaught errors, which is how OHIF fails on an SR, and requests to anywhere else."""

        def check(request):
            if not request.url.startswith((f"{origin}/", "blob:", "data:")):
                self.problems.append(request.url)

        page.on("request", check)
        page.on("pageerror", lambda error: self.problems.append(error.stack))
        page.set_default_timeout(_PATIENCE_MS)
        page.add_init_script(path=Path(__file__).with_name("probe.js"))

    def wait_until(self, expression, argument=None):
        """The expression's first true value."""
        return self.page.wait_for_function(expression, arg=argument, polling=250).json_value()

    def open(self, dataset):
        """Double-clicks the thumbnail of its series."""
        thumbnails = self.page.locator("[data-cy^=study-browser-thumbnail]")
        number = self.page.get_by_text(f"S:{dataset.SeriesNumber}", exact=True)
        thumbnails.filter(has=number).dblclick()

    def click(self, control):
        self.page.click(f"[data-cy={control}]")

    def text(self, containing):
        return self.page.locator("[data-cy=viewport-pane]", has_text=containing).inner_text()

    def picture(self):
        """What the viewport has drawn, without its overlays and the black around the image."""
        url = self.page.evaluate("probe.viewport().canvas.toDataURL()")
        canvas = Image.open(BytesIO(b64decode(url.partition(",")[2]))).convert("RGB")
        return canvas.crop(canvas.getbbox())
