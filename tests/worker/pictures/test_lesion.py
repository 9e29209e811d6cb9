import numpy as np
import pytest

from petpacs.dicom_sr import palette
from petpacs.worker.pictures.lesion import LesionPage, Sections
from petpacs.worker.pictures.scene import Scene
from petpacs.worker.segmentation.result import Label
from tests.worker.measurements.phantoms import burden_of, ellipsoid
from tests.worker.pictures.test_pages import GRID, findings_of, patient

CENTRE_MM = np.array([120, -80, 250])
BEAD_MM = CENTRE_MM + np.array([(60, 0, 0), (0, -60, 0), (0, 0, 60)])
"""Dense on the CT: to the lesion's left, in front of it and above it."""


@pytest.fixture(scope="module")
def scan():
    suv, labels = patient(
        (ellipsoid(GRID, CENTRE_MM, 25), 8, Label.LESION),
        (ellipsoid(GRID, CENTRE_MM, 1), 11.5, Label.LESION),
        (ellipsoid(GRID, CENTRE_MM + np.array([-70, 0, 0]), 15), 5, Label.UNCERTAIN),
    )
    return suv, burden_of(suv, labels)


def drawing(scan, number=1, hu=None):
    """A function that draws the page, over a CT of `hu` with the beads in it."""
    suv, burden = scan

    def ct_on(grid):
        beads = [ellipsoid(grid, bead_mm, 10)[0] for bead_mm in BEAD_MM]
        return np.where(np.any(beads, axis=0), 1000, hu).astype(np.float32)

    def draw(findings, scene):
        lesion = findings.lesions[number - 1]
        sections = Sections.of(lesion, scene)
        ct = [] if hu is None else [ct_on(section.grid) for section in sections]
        return LesionPage(findings, lesion, scene, suv, burden.regions, sections).draw(ct)

    return draw


def close_ups(scan):
    """The tiles of the lower row, which ends where the white MIP does."""
    suv, burden = scan
    draw = drawing(scan, hu=-100)
    page = np.asarray(draw(findings_of(burden), Scene.of(suv, burden.regions)))
    bottom = np.flatnonzero((page[:, 50] == 255).all(axis=-1))[-1] + 1
    right = page.shape[1] - 44
    return [page[bottom - 392 : bottom, right - n - 392 : right - n] for n in (800, 400, 0)]


def centre_mm(mask):
    """Down and across from the middle of a close-up of 200 mm."""
    return tuple((np.argwhere(mask).mean(axis=0) - 195.5) * 200 / 392)


def is_bead(tile):
    return tile.min(axis=-1) > 165


def test_the_ct_and_the_outlines_lie_as_in_the_patient(scan):
    axial, coronal, sagittal = close_ups(scan)

    outside = np.hypot(*(np.indices((392, 392)) - 195.5)) * 200 / 392
    ring = (outside > 45) & (outside < 75)
    left, top = np.indices((392, 392))[::-1] < 150
    assert centre_mm(is_bead(axial) & ring & top) == pytest.approx((-60, 0), abs=1)
    assert centre_mm(is_bead(axial) & ring & ~top) == pytest.approx((0, 60), abs=1)
    assert centre_mm(is_bead(coronal) & ring & top) == pytest.approx((-60, 0), abs=1)
    assert centre_mm(is_bead(coronal) & ring & ~top & ~left) == pytest.approx((0, 60), abs=1)
    assert centre_mm(is_bead(sagittal) & ring & ~top) == pytest.approx((0, -60), abs=1)
    for tile in (axial, coronal, sagittal):
        assert centre_mm((tile == palette.LESION).all(axis=-1)) == pytest.approx((0, 0), abs=2)
    assert centre_mm((axial == palette.UNCERTAIN).all(axis=-1)) == pytest.approx((0, -70), abs=4)


def test_the_pet_is_fused_in_colour_at_the_lesion(scan):
    axial, coronal, _ = close_ups(scan)

    assert centre_mm(coronal[..., 1] - 80.0 > coronal[..., 2]) == pytest.approx((0, 0), abs=1)
    assert np.ptp(axial[180:210, 180:210], axis=-1).max() == 0


@pytest.mark.parametrize(("hu", "window"), [(40, "soft tissue"), (-800, "lung"), (400, "bone")])
def test_the_page_states_the_lesion_and_suits_the_window_to_its_place(scan, words_on, hu, window):
    words = words_on(drawing(scan, hu=hu), *scan)

    for expected in [
        "Lesion 1 of 1",
        "Volume 81.0 mL SUVmax 11.5",
        "PET slice 171",
        f"Axial CT, {window} window, 20 cm R L",
        "Sagittal PET/CT, 20 cm A P",
        "SUV 0 12",
        "AI result, not reviewed",
    ]:
        assert expected in words


@pytest.mark.parametrize("hu", [None, -1000], ids=["no-ct", "beyond-the-ct"])
def test_without_a_ct_of_the_lesion_the_page_shows_the_pet_alone(scan, words_on, hu, monkeypatch):
    monkeypatch.setattr(f"{__name__}.BEAD_MM", BEAD_MM + 1000)

    words = words_on(drawing(scan, number=2, hu=hu), *scan)

    assert "Uncertain uptake 2, not in the totals" in words
    assert "No CT of this lesion." in words
    assert "Coronal PET, 20 cm" in words
    assert "PET/CT" not in words
