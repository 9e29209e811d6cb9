import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from petpacs.config.clinical.values import ClinicalValue, Variable
from petpacs.worker.subtype.clinical import Normalisation
from petpacs.worker.subtype.makers import maker_of
from petpacs.worker.subtype.mips import subtype_mips
from petpacs.worker.subtype.network import UNSEEN_MAKER, Architecture
from tests.worker.measurements.phantoms import (
    ORIENTATIONS,
    blank,
    centred_grid,
    ellipsoid,
    stored_as,
)


def ball(spacing_mm=(5, 3, 4)):
    """A scan 930 mm long, with a ball of 120 mm toward the head, the left and the front."""
    grid = centred_grid(tuple(np.array([930, 360, 480]) // spacing_mm), spacing_mm)
    suv, _ = blank(grid, background_suv=1)
    suv.voxels[ellipsoid(grid, (90, -60, 300), 60)] = 11
    return suv


@pytest.mark.parametrize("spacing_mm", [(5, 3, 4), (3, 6, 6)])
def test_mips_keep_proportions_and_sides_whatever_the_voxels(spacing_mm):
    mips = subtype_mips(ball(spacing_mm))

    assert (mips.shape, mips.dtype) == ((2, 310, 310), np.float32)
    # A pixel is 3 mm.
    for mip, column in zip(mips, (155 + 30, 155 - 20), strict=True):
        pixels = np.argwhere(mip > 0.5)
        assert np.ptp(pixels, axis=0) + 1 == pytest.approx((40, 40), abs=2)
        assert pixels.mean(axis=0) == pytest.approx((155 - 100, column), abs=2)
        assert (mip.min(), mip.max(), np.median(mip)) == (0, 1, 0)


def test_mips_do_not_depend_on_how_the_scan_is_stored():
    suv = ball((15, 10, 12))
    expected = subtype_mips(suv, 64)

    for code in ORIENTATIONS:
        np.testing.assert_array_equal(subtype_mips(stored_as(suv, code), 64), expected, code)


def test_a_uniform_scan_gives_black_mips():
    assert not subtype_mips(blank(centred_grid((9, 5, 5), (4, 4, 4)))[0], 32).any()


@pytest.mark.parametrize(
    ("maker", "spellings"),
    [
        ("GE", ["GE MEDICAL SYSTEMS", "GE Healthcare", "GEMS", "G.E.", "General Electric"]),
        ("Siemens", ["SIEMENS", "Siemens Healthineers", "SIEMENS NM", "Siemens/CTI"]),
        ("Philips", ["Philips Medical Systems", "PHILIPS", "Philips_Healthcare"]),
        ("CTI", ["CPS", "CTI PET Systems"]),
        ("United Imaging", ["UIH", "United Imaging Healthcare"]),
        ("GENERIC IMAGE WORKS", ["Generic Image Works", " generic  image-works. "]),
        ("", ["", " "]),
    ],
)
def test_spellings_map_to_one_maker(maker, spellings):
    assert {maker_of(spelling) for spelling in [*spellings, maker]} == {maker}


def test_an_unseen_or_unrecorded_maker_gets_the_spare_entry():
    index = Architecture(makers=("GE", "Siemens")).maker_index

    assert (index("GEMS"), index("SIEMENS")) == (1, 2)
    assert index("Philips") == index("") == UNSEEN_MAKER


def values(**numbers):
    return {
        Variable(name): ClinicalValue(value=number, measured_on=None, source="test")
        for name, number in numbers.items()
    }


def rows_of(encoded):
    return {v.value: list(row) for v, row in zip(Variable, encoded, strict=True) if row.any()}


def test_values_are_standardised_by_the_training_set_and_missing_is_not_no():
    ages = [31, 58, 64, 80]
    training = [values(age=age, smoking=age % 2, hypertension=age < 60, stage=4) for age in ages]
    normalisation = Normalisation.fit([*training, {}])
    expected = StandardScaler().fit(np.c_[ages]).transform([[70]]).item()

    # Stage never varied and LDH was never known.
    encoded = normalisation.encode(values(age=70, smoking=0, stage=2, ldh=300))

    assert rows_of(encoded) == {"age": pytest.approx([expected, 1]), "smoking": [0, 1]}


def test_a_long_tailed_value_counts_by_its_multiples():
    normalisation = Normalisation.fit([values(ldh=200), values(ldh=800)])

    encoded = [rows_of(normalisation.encode(values(ldh=ldh)))["ldh"][0] for ldh in (100, 400, 1600)]

    assert encoded == pytest.approx([-2, 0, 2], abs=1e-3)


def test_an_extreme_value_is_held_near_the_training_range():
    normalisation = Normalisation.fit([values(ldh=200), values(ldh=400)])

    assert rows_of(normalisation.encode(values(ldh=20_000))) == {"ldh": [5, 1]}
