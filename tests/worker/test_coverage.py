import numpy as np
import pytest

from petpacs.worker.coverage import coverage_warnings
from petpacs.worker.images.volume import Grid
from petpacs.worker.segmentation.result import Label
from tests.worker.measurements.phantoms import blank, burden_of, stored_as


def warnings_of(slice_count, *uptakes):
    suv, labels = blank(Grid.axial((slice_count, 5, 30), (10, 10, 10)))
    for place, label in uptakes:
        suv.voxels[place], labels[place] = 9, label
    burden = burden_of(suv, labels)
    return list(coverage_warnings(stored_as(burden.regions, "SLP"), burden.lesions))


def test_a_short_scan_says_that_its_totals_are_partial():
    assert warnings_of(15) == ["The PET is only 15 cm long, so the totals are of that part alone."]


def test_only_a_lesion_at_an_end_is_taken_for_cut():
    inner, uncertain = (np.s_[1:-1, 0, 0], Label.LESION), (np.s_[0, 2, 9], Label.UNCERTAIN)

    assert warnings_of(80, inner, uncertain) == []


@pytest.mark.parametrize(
    ("place", "start"),
    [
        (np.s_[-1, 2, 2], "Lesion 1 reaches an end"),
        (np.s_[::79, 2, 2], "Lesions 1, 2 reach an end"),
        (np.s_[0, 2, ::2], "15 lesions reach an end"),
    ],
)
def test_lesions_at_an_end_are_named(place, start):
    (warning,) = warnings_of(80, (place, Label.LESION))

    assert warning.startswith(start)
