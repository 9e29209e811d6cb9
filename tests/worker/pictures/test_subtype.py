import numpy as np
import pytest

from petpacs.config.output import ObjectKind
from petpacs.dicom_sr import palette
from petpacs.dicom_sr.subtype import wording
from petpacs.dicom_sr.subtype.record import SubtypeNotAssessed
from petpacs.worker.pictures.blocks import BRIGHT
from petpacs.worker.pictures.pages import draw_pages
from petpacs.worker.pictures.score_bar import score_bar
from petpacs.worker.pictures.subtype import draw_subtype
from petpacs.worker.pictures.summary import draw_summary
from petpacs.worker.segmentation.result import Label
from petpacs.worker.subtype.mips import subtype_mips
from tests.support.subtype import CLINICAL, make_assessed
from tests.worker.measurements.phantoms import burden_of
from tests.worker.pictures.test_pages import findings_of, middle_of, mips_in, patient


@pytest.fixture(scope="module")
def scan():
    """One lesion, off centre in a body that is off centre in the scanner."""
    suv, labels = patient((np.s_[60:66, 8:14, 28:34], 20, Label.LESION))
    suv.voxels[:, :, :12] = suv.voxels[:, 25:] = 0
    return suv, burden_of(suv, labels)


@pytest.fixture
def read(scan, words_on):
    def read(subtype, views=2):
        suv, burden = scan
        attention = [np.zeros((views, 64, 64), np.float32)] * len(subtype.steps)

        def draw(findings, scene):
            return draw_subtype(findings, subtype, suv, scene, attention)

        return words_on(draw, suv, burden, subtype=subtype)

    return read


def test_attention_lands_where_the_classifier_saw_it(scan):
    suv, burden = scan
    on_the_lesion = (subtype_mips(suv) > 0.5).astype(np.float32)

    findings = findings_of(burden, subtype=make_assessed(0.9))
    pages = draw_pages(findings, suv, burden.regions, [on_the_lesion])

    assert pages[ObjectKind.SUBTYPE][0].shape[1] == pages[ObjectKind.SUMMARY][0].shape[1]
    pictures = mips_in(pages[ObjectKind.SUBTYPE][0])
    for clean, tinted in zip(pictures[:2], pictures[2:], strict=True):
        lesion = middle_of(clean, (0, 0, 0))
        assert middle_of(tinted, palette.ATTENTION) == pytest.approx(lesion, abs=0.015)


def test_the_page_holds_all_that_a_reader_needs(read):
    clinical = CLINICAL.model_copy(update={"problems": ("Platelets of 9000 were left out.",)})
    subtype = make_assessed(0.1, 0.8, clinical=clinical, cautions=("An unseen maker.",))

    words = read(subtype)

    for expected in (
        *("Attention: Non-Hodgkin", "Attention: DLBCL", "(Grad-CAM), not tumour"),
        *("Step 2. If it is either DLBCL or follicular", "10%", "80%", "35% to 60%"),
        *("LDH 1240 U/L 2024-01-12", "Ann Arbor stage, Platelets", "9000", "An unseen maker."),
        *("the clinical file", "the called AE title STAGING"),
        *("external test, 120 patients", "0.84 (0.77-0.90)", "not reviewed"),
    ):
        assert expected in words
    assert "simulated patients, and" not in words


def test_a_simulated_models_figures_say_so(read):
    words = read(make_assessed(0.9, simulated=True))

    assert wording.SIMULATED in words
    assert "120 simulated patients" in words


def test_an_indeterminate_result_from_the_anterior_view_alone(read):
    no_values = CLINICAL.model_copy(update={"values": {}})

    words = read(make_assessed(0.5, clinical=no_values), views=1)

    assert "Indeterminate" in words
    assert "Not run" in words
    assert (words.count("Anterior"), words.count("Attention:")) == (2, 1)


@pytest.mark.parametrize("probability", [0, 0.3, 1])
def test_the_marker_stands_at_the_probability(probability):
    bar = np.asarray(score_bar(make_assessed(probability).steps[0], 700))

    assert middle_of(bar[40:60], BRIGHT)[1] == pytest.approx(probability, abs=0.01)


@pytest.mark.parametrize(
    ("subtype", "expected"),
    [
        (make_assessed(0.1, 0.2), "If it is either DLBCL or follicular: Follicular"),
        (make_assessed(0.9, simulated=True), wording.SIMULATED),
        (SubtypeNotAssessed(reason="Why.", remedy="How."), "Not assessed. Why. How."),
    ],
)
def test_the_summary_has_the_subtype(scan, words_on, subtype, expected):
    assert expected in words_on(draw_summary, *scan, subtype=subtype)
