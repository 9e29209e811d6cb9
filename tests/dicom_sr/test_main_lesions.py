import pytest

from petpacs.dicom_sr.main_lesions import main_lesions
from tests.support.findings import make_findings


@pytest.mark.parametrize(
    ("lesion_count", "uncertain_count", "places", "numbers"),
    [
        (0, 0, 6, []),
        (3, 3, 0, []),
        (1, 9, 3, [1, 2, 3]),
        (9, 0, 6, [1, 2, 3, 4, 5, 6]),
        (9, 4, 6, [1, 2, 3, 4, 5, 10]),
        (9, 4, 1, [1]),
    ],
)
def test_lesions_come_first_but_leave_room_for_uncertain_uptake(
    lesion_count, uncertain_count, places, numbers
):
    lesions = make_findings(lesion_count, uncertain_count).lesions

    assert [lesion.number for lesion in main_lesions(lesions, places)] == numbers


def test_a_small_lesion_that_is_the_hottest_is_among_them():
    *others, last = make_findings(40).lesions
    lesions = [*others, last.model_copy(update={"suv_max": 50})]

    assert [lesion.number for lesion in main_lesions(lesions, 3)] == [1, 2, 40]
