from datetime import datetime
from itertools import chain

import numpy as np
import pytest
from scipy import ndimage

from petpacs.config.output import EarlierResult, ObjectKind
from petpacs.config.tracer import Tracer
from petpacs.dicom_sr import palette, wording
from petpacs.dicom_sr.findings import LiverReference, SeriesUsed
from petpacs.worker.images.volume import Grid
from petpacs.worker.pictures.blocks import BACKGROUND
from petpacs.worker.pictures.excluded import draw_excluded
from petpacs.worker.pictures.furniture import figure
from petpacs.worker.pictures.pages import draw_pages
from petpacs.worker.pictures.summary import draw_summary
from petpacs.worker.pictures.views import draw_views
from petpacs.worker.segmentation.result import Label
from tests.support.findings import MODEL, make_findings
from tests.worker.measurements.phantoms import blank, burden_of, centred_grid, ellipsoid, stored_as

GRID = centred_grid((90, 31, 41), (10, 10, 10))
BODY_GREY = (170, 170, 170)


def patient(*uptakes):
    """A block of SUV 2 in 1 mL voxels, with each (place, SUV, label) in it."""
    suv, labels = blank(GRID, background_suv=2)
    for place, value, label in uptakes:
        suv.voxels[place], labels[place] = value, label
    return suv, labels


def findings_of(burden, **changes):
    measured = {name: getattr(burden, name) for name in ("total", "lesions", "physiological")}
    return make_findings(**{"liver": None, "warnings": ()} | measured | changes)


def pictures_of(findings, suv, regions):
    return draw_pages(findings, suv, regions) | draw_views(findings, suv, regions, lesion_pages=1)


def pages_of(suv, labels, **changes):
    burden = burden_of(suv, labels)
    return draw_pages(findings_of(burden, **changes), suv, burden.regions)


def mips_in(page):
    """The pictures of the block, from left to right."""
    grey = ndimage.minimum_filter((page == BODY_GREY).all(axis=-1), 9)
    boxes = ndimage.find_objects(ndimage.label(ndimage.maximum_filter(grey, 9))[0])
    tall = [box for box in boxes if box[0].stop - box[0].start > 300]
    return [page[box] for box in sorted(tall, key=lambda box: box[1].start)]


def middle_of(picture, colour):
    """Where the colour lies, as shares of the picture's height and width."""
    return tuple(np.argwhere((picture == colour).all(axis=-1)).mean(axis=0) / picture.shape[:2])


def test_an_upper_left_anterior_lesion_is_drawn_there_in_true_proportion():
    suv, labels = patient((ellipsoid(GRID, (120, -80, 250), 35), 9, Label.LESION))
    liver = LiverReference(suv_mean=2, suv_sd=0.1, centre_lps_mm=(-100, 50, 0), diameter_mm=30)

    mips = mips_in(pages_of(suv, labels, liver=liver)[ObjectKind.SUMMARY][0])

    anterior, lateral, marked_anterior, marked_lateral = mips
    assert anterior.shape[1] / anterior.shape[0] == pytest.approx(410 / 900, abs=0.01)
    assert lateral.shape[1] / lateral.shape[0] == pytest.approx(310 / 900, abs=0.01)
    for clean, marked, lesion_at, liver_at in [
        (anterior, marked_anterior, (195 / 900, 325 / 410), (445 / 900, 105 / 410)),
        (lateral, marked_lateral, (195 / 900, 75 / 310), (445 / 900, 205 / 310)),
    ]:
        assert np.ptp(clean, axis=-1).max() == 0
        assert middle_of(clean, (0, 0, 0)) == pytest.approx(lesion_at, abs=0.005)
        assert middle_of(marked, palette.LESION) == pytest.approx(lesion_at, abs=0.04)
        assert middle_of(marked, palette.LIVER) == pytest.approx(liver_at, abs=0.005)


def test_excluded_uptake_is_outlined_on_its_own_page_only():
    suv, labels = patient((ellipsoid(GRID, (0, 0, -300), 35), 30, Label.PHYSIOLOGICAL))

    pages = pages_of(suv, labels)

    anterior, _ = mips_in(pages[ObjectKind.EXCLUDED][0])
    assert middle_of(anterior, palette.PHYSIOLOGICAL) == pytest.approx((745 / 900, 0.5), abs=0.06)
    assert not (pages[ObjectKind.SUMMARY][0] == palette.PHYSIOLOGICAL).all(axis=-1).any()


def test_the_storage_orientation_changes_no_pixel():
    suv, labels = patient(
        (np.s_[70:74, 5:8, 30:33], 9, Label.LESION), (np.s_[9:14, 9, 9], 9, Label.PHYSIOLOGICAL)
    )
    burden = burden_of(suv, labels)
    findings = findings_of(burden)

    expected = pictures_of(findings, suv, burden.regions)
    pages = pictures_of(findings, stored_as(suv, "IRA"), stored_as(burden.regions, "IRA"))

    assert set(pages) == {"summary", "excluded", "lesions", "mip"}
    assert all(np.array_equal(pages[page], expected[page]) for page in pages)


@pytest.mark.parametrize("draw_page", [draw_summary, draw_excluded])
def test_every_page_says_what_made_it_and_which_side_is_which(draw_page, words_on):
    suv, labels = patient()
    other = MODEL.model_copy(update={"name": "organs", "trained_on": "many real scans, " * 30})

    words = words_on(draw_page, suv, burden_of(suv, labels), models=(MODEL, other))

    assert wording.UNREVIEWED in words
    assert wording.INTENDED_USE in words
    assert wording.describe_model(MODEL) in words
    assert wording.describe_model(other) in words
    assert "SUV 4.00 (fixed SUV)" in words
    assert "R L Anterior A P Lateral" in words
    assert "SUV 0 6" in words


def test_the_summary_states_the_findings(words_on):
    suv, labels = patient(
        (np.s_[20:23, 5:8, 5:8], 10, Label.LESION),
        (np.s_[61:64, 5:8, 5:8], 5, Label.LESION),
        (np.s_[80, 20:23, 20], 6, Label.UNCERTAIN),
    )
    liver = LiverReference(suv_mean=2.5, suv_sd=0.21, centre_lps_mm=(0, 0, 0), diameter_mm=30)
    ct = SeriesUsed(series_uid="2.25.2", description="CT WB 3.0 B30f", slice_count=296)

    words = words_on(draw_summary, suv, burden_of(suv, labels, liver=liver), liver=liver, ct=ct)

    for expected in [
        "Total tumour volume 54.0 mL up to 57.0 mL",
        "Total lesion glycolysis 405.0 g",
        "Lesions 2 and 1 uncertain",
        "Highest SUVmax 10.0 Highest SUVpeak 10.0",
        "27.0 10.0 10.0 10.0 270.0 121",
        "2.50 ± 0.21",
        "Highest peak / liver 4.0",
        "Dmax 410 mm",
        "Weight 70.0 kg Dose 250 MBq Uptake time 60 min",
        "PET AC, 40 slices",
        "CT WB 3.0 B30f, 296 slices",
        "Not assessed. No subtype model is installed.",
    ]:
        assert expected in words


def test_what_is_missing_is_said_and_never_called_normal(words_on):
    suv, labels = patient()
    pet = make_findings().pet.model_copy(update={"weight_kg": None, "description": ""})

    words = words_on(
        draw_summary, suv, burden_of(suv, labels), tracer=Tracer.PSMA, pet=pet, ct=None
    )

    for expected in ["none segmented", "no reference found", "Weight not recorded", "CT none"]:
        assert expected in words
    for wrong in ["normal", "up to", "glycolysis"]:
        assert wrong not in words.lower()


def test_lesions_beyond_the_table_are_accounted_for(words_on):
    suv, labels = patient(
        (np.s_[0:80:4, 5, 0:40:4], 9, Label.LESION), (np.s_[85, 9, 0:40:4], 5, Label.UNCERTAIN)
    )

    words = words_on(draw_summary, suv, burden_of(suv, labels))

    assert "and 188 more: 188.0 mL, SUVmax up to 9.0" in words
    assert "and 7 more: 7.0 mL, SUVmax up to 5.0" in words
    assert {"12", "201", "203"} <= set(words.split())


def test_the_summary_names_the_result_that_it_replaces(words_on):
    suv, labels = patient()
    earlier = EarlierResult(job_id="a", made_at=datetime(2024, 1, 15, 11, 5).astimezone())

    words = words_on(draw_summary, suv, burden_of(suv, labels), supersedes=(earlier,))

    assert "This replaces the result of 2024-01-15 11:05" in words


def test_no_warning_is_cut(words_on):
    suv, labels = patient()
    warnings = [f"Warning {n}: {'it goes on and on, ' * n}and ends." for n in range(25)]

    words = words_on(draw_summary, suv, burden_of(suv, labels), warnings=[*warnings, "x" * 500])

    assert all(warning in words for warning in warnings)
    assert "x" * 500 in words.replace(" ", "")


def test_every_excluded_organ_is_in_the_table(words_on):
    suv, labels = patient((np.s_[0:80:4, 5, 5], 9, Label.PHYSIOLOGICAL))
    names = [f"muscle or brown fat of the shoulder girdle {n}" for n in range(20)]
    organs = np.indices(GRID.shape)[0] // 4

    words = words_on(draw_excluded, suv, burden_of(suv, labels, organs, organ_names=names))

    assert all(f"{name} 1.0 9.0 {101 + 4 * n}" in words for n, name in enumerate(names))
    assert "In all 20.0" in words


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 64, 64), (500, 50, 60), (500, 1, 1)])
@pytest.mark.parametrize("value", [-1, 9])
def test_any_coverage_gives_a_page_with_room_for_the_viewers_own_text(shape, value):
    suv, _ = blank(Grid.axial(shape, (4, 4, 4)), background_suv=0)
    suv.voxels[0] = value

    burden = burden_of(suv, suv.voxels >= 4)

    pages = pictures_of(findings_of(burden), suv, burden.regions)

    assert len({frame.shape for frame in pages.pop(ObjectKind.MIP)}) == 1
    assert [page.shape[1] for page in chain(*pages.values())] == [2304, 2304] + [1600] * (value > 0)
    for page in chain(*pages.values()):
        assert page.shape[0] < 1700
        assert (page[:90] == BACKGROUND).all()
        assert (page[-90:] == BACKGROUND).all()


@pytest.mark.parametrize(
    ("value", "words"),
    [(0, "0.0 mL"), (0.008, "<0.1 mL"), (0.06, "0.1 mL"), (1234.56, "1234.6 mL")],
)
def test_a_small_figure_does_not_read_as_zero(value, words):
    assert figure(value, "mL") == words
