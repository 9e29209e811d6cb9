import json
import math

import numpy as np
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset

from petpacs.config.errors import RefusedError
from petpacs.config.selection.frames import acquired_at
from petpacs.config.tracer import Tracer
from petpacs.training.simulator.dicom import Maker
from petpacs.worker.images.pet import read_pet
from petpacs.worker.images.suv.scale import suv_factor
from tests.support.encodings.geometry import item
from tests.worker.images.scans import changed, pet_images, saved, small_scan

HALF_LIFE_S = 6586.2
AT_INJECTION = 70_000 / 350e6
REFERENCE_OBJECTS = [
    f"{group}_{case}" for group, cases in enumerate((1, 1, 6, 5, 3, 1)) for case in range(cases)
]


def frame(private=(), **attributes):
    """70 kg and 350 MBq, injected at 09:00 and scanned at 10:00."""
    dataset = Dataset()
    dataset.RadiopharmaceuticalInformationSequence = [Dataset()]
    usual = {
        "Units": "BQML",
        "DecayCorrection": "START",
        "PatientWeight": 70,
        "PatientSize": 1.75,
        "SeriesDate": "20240115",
        "SeriesTime": "100000",
        "AcquisitionDate": "20240115",
        "AcquisitionTime": "100000",
        "FrameReferenceTime": 0,
        "ActualFrameDuration": 120_000,
        "RadionuclideTotalDose": 350e6,
        "RadionuclideHalfLife": HALF_LIFE_S,
        "RadiopharmaceuticalStartTime": "090000",
    }
    for tag, vr, value in private:
        dataset.add_new(tag, vr, value)
    return changed([dataset], **usual | attributes)[0]


def factor(dataset):
    return suv_factor(dataset, dataset.Units, dataset.get("SUVType", ""), acquired_at(dataset))


def after(seconds, half_life_s=HALF_LIFE_S):
    return pytest.approx(AT_INJECTION * 2 ** (seconds / half_life_s), rel=2e-5)


@pytest.mark.parametrize("name", REFERENCE_OBJECTS)
def test_ibsi_reference_objects(name, real_data):
    folder = real_data("ibsi-suv-dro") / "DRO" / f"DRO_{name}"
    suv = read_pet(sorted((folder / "PT").iterdir())).suv.voxels
    mask = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(folder / "mask" / "DRO_mask.nii.gz"))
    # This one object is stored too coarsely to give the nominal values.
    expected = (0.189, 0.985, 3.977) if name == "2_3" else (0.2, 1, 4)
    assert np.percentile(suv[mask > 0], (0, 50, 100)) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("name", "pattern", "expected"),
    [
        ("ccth-cervix", "PET_images/1-*.dcm", 2.55764e-4),
        ("sts-001-raw", "image/*.dcm", 2.429030e-4),
        ("nsclc-r01-005", "*/*/PETBODYCTAC*/1-0*.dcm", 1.77393e-4),
    ],
)
def test_real_scans_have_their_known_factors(name, pattern, expected, real_data):
    paths = sorted(real_data(name).glob(pattern))
    pet = read_pet(paths)
    for path in (paths[0], paths[len(paths) // 2], paths[-1]):
        image = SimpleITK.ReadImage(path, SimpleITK.sitkFloat64)
        index = round(pet.suv.grid.to_index(image.GetOrigin())[0])
        bqml = SimpleITK.GetArrayFromImage(image)[0]
        np.testing.assert_allclose(pet.suv.voxels[index], bqml * expected, rtol=1e-5)
    assert pet.warnings == ()


def test_real_crops_in_suv_agree_with_their_nifti_copies(real_data):
    folders = sorted(real_data("ibsi-sts").glob("dicom/STS_*"))
    assert len(folders) == 10
    for folder in folders:
        suv = read_pet(sorted(folder.glob("PET/image/*"))).suv
        (path,) = folder.parents[1].glob(f"nifti/{folder.name}/PET*image*")
        expected = SimpleITK.DICOMOrient(SimpleITK.ReadImage(path), "LPS")
        assert suv.oriented().grid.origin_mm == pytest.approx(expected.GetOrigin(), abs=0.01)
        voxels = SimpleITK.GetArrayViewFromImage(expected)
        np.testing.assert_allclose(suv.oriented().voxels, voxels, atol=2e-3)


@pytest.mark.parametrize(
    ("name", "expected", "tolerance"),
    [
        ("SIEMENS", 4.274832e-4, 1e-6),
        ("GE_MEDICAL_AND_BQML", 5.367388e-4, 1e-6),
        ("PHILIPS_BQML", 7.463747e-4, 1e-6),
        ("PHILIPS_CNTS_AND_SUV", 7.28e-4, 1e-6),
        # The scanner's own SUV factor, which it rounds to three digits, checks its Bq/mL factor.
        ("PHILIPS_CNTS_AND_BQML_SUV", 5.51e-4, 1e-3),
        # That library refers to the frame's start. We refer to its average activity, 89.86 s on.
        ("CPS_AND_BQML_AC_DT_-_S_DT", 2.650331e-4 * 2 ** (89.86 / HALF_LIFE_S), 1e-5),
        # These two by the short formula: the series time is the start of each scan.
        ("BQML_AC_DT_lessThan_S_DT_SIEMENS", 65 / 225e3 * 2 ** (3255 / HALF_LIFE_S), 1e-6),
        ("RADIOPHARM_DATETIME_UNDEFINED", 102 / 412e3 * 2 ** (3871.843 / HALF_LIFE_S), 2e-4),
    ],
)
def test_vendor_headers(name, expected, tolerance, real_data):
    text = (real_data("calculate-suv-metadata") / f"{name}-instances.json").read_text()
    tags = {"SUVScaleFactor": 0x70531000, "ActivityConcentrationScaleFactor": 0x70531009}
    factors = []
    for attributes in json.loads(text):
        philips = attributes.pop("PhilipsPETPrivateGroup")
        private = [(tags[key], "DS", value) for key, value in philips.items()]
        factors.append(factor(frame(private, **attributes)))
    assert factors == pytest.approx([expected] * 3, rel=tolerance)


@pytest.mark.parametrize("tracer", Tracer)
@pytest.mark.parametrize("maker", Maker)
def test_every_simulated_maker_gives_the_truth(maker, tracer, tmp_path):
    pet = read_pet(saved(pet_images(maker, tracer=tracer), tmp_path))
    np.testing.assert_allclose(pet.suv.voxels, small_scan().suv.voxels, atol=2e-4)
    assert (pet.series.weight_kg, pet.series.height_cm) == (70, 170)
    assert (pet.series.uptake_time_min, pet.warnings) == (60, ())


@pytest.mark.parametrize(
    ("attributes", "elapsed_s"),
    [
        ({}, 3600),
        ({"PatientWeight": 70_000, "RadionuclideTotalDose": 350}, 3600),
        ({"DecayCorrection": "ADMIN", "RadiopharmaceuticalStartTime": None}, 0),
        ({"DecayCorrection": "NONE"}, 3659.94),
        ({"SeriesTime": "120000", "FrameReferenceTime": 300_000}, 3359.94),
        ({"SeriesTime": "120000", "FrameReferenceTime": 300_000, "Manufacturer": "GEMS"}, 3300),
        ({"AcquisitionDate": None}, 3600),
        ({"RadiopharmaceuticalStartDateTime": "20240115091000"}, 3000),
        ({"RadiopharmaceuticalStartDateTime": "20240115101000"}, -600),
        ({"RadiopharmaceuticalStartDateTime": "20190704091000"}, 3000),
        ({"RadiopharmaceuticalStartDateTime": "20240115"}, 3600),
        ({"RadiopharmaceuticalStartDateTime": "20240115080000+0000"}, 3600),
        (
            {
                "RadiopharmaceuticalStartDateTime": "20240114191000-0500",
                "TimezoneOffsetFromUTC": "+0900",
            },
            3000,
        ),
        (
            {
                "RadiopharmaceuticalStartTime": "233000",
                "SeriesTime": "003000",
                "AcquisitionTime": "003000",
            },
            3600,
        ),
    ],
)
def test_decay_rules(attributes, elapsed_s):
    assert factor(frame(**attributes)) == after(elapsed_s)


@pytest.mark.parametrize(
    ("private", "elapsed_s"),
    [
        ([(0x00711022, "DT", "20240115095000")], 3000),
        ([(0x0009100D, "UN", b"20240115095000.00 ")], 3000),
        ([(0x00711022, "DT", "20180302095000")], 3000),
        ([(0x00711022, "UN", b"\x01\x02")], 3600),
        ([(0x00090010, "LO", "ANOTHER"), (0x0009100D, "DT", "20240115095000")], 3600),
        (
            [
                (0x00090010, "LO", "GEMS_IDEN_01"),
                (0x00090011, "LO", "GEMS_PETD_01"),
                (0x0009110D, "DT", "20240115095000"),
            ],
            3000,
        ),
    ],
)
def test_private_decay_time(private, elapsed_s):
    assert factor(frame(private)) == after(elapsed_s)


def test_germanium_68_is_not_taken_for_gallium():
    cylinder = frame(
        RadionuclideCodeSequence=[item(CodeMeaning="^68^Germanium")],
        RadionuclideHalfLife=2.34e7,
        RadiopharmaceuticalStartDateTime="2024011209",
    )
    assert factor(cylinder) == after(73 * 3600, half_life_s=2.34e7)


def test_a_long_lived_nuclide_is_dated_by_its_date_time():
    zirconium = frame(RadionuclideHalfLife=282_280, RadiopharmaceuticalStartDateTime="2024011209")
    assert factor(zirconium) == after(73 * 3600, half_life_s=282_280)


@pytest.mark.parametrize(
    ("suv_type", "sex", "mass_kg"),
    [
        ("LBM", "M", 57.8),
        ("LBM", "F", 51.22),
        ("LBM", "O", 54.51),
        ("LBMJAMES128", "M", 56.52),
        ("LBMJANMA", "M", 55.857),
        ("LBMJANMA", "F", 45.197),
        ("IBW", "M", 72.38),
        ("IBW", "F", 66.43),
    ],
)
def test_other_normalisations(suv_type, sex, mass_kg):
    dataset = frame(Units="GML", SUVType=suv_type, PatientSex=sex)
    assert factor(dataset) == pytest.approx(70 / mass_kg, rel=1e-4)


def test_suv_units_need_nothing_else(tmp_path):
    images = changed(
        pet_images(),
        Units="GML",
        RescaleSlope=2e-4,
        PatientWeight=None,
        RadiopharmaceuticalInformationSequence=None,
    )
    pet = read_pet(saved(images, tmp_path))
    assert pet.suv.voxels[-1] == pytest.approx(images[0].pixel_array * images[0].RescaleSlope)
    assert (pet.series.weight_kg, pet.series.dose_mbq, pet.series.uptake_time_min) == (None,) * 3


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"Units": "PROPCNTS"}, r'Units \(0054,1001\) is "PROPCNTS"'),
        ({"PatientWeight": None}, r"Patient's Weight \(0010,1030\) is absent"),
        ({"PatientWeight": 0}, 'Weight .* is "0'),
        ({"RadionuclideTotalDose": -5}, 'Total Dose .* is "-5'),
        ({"RadiopharmaceuticalInformationSequence": []}, "Total Dose .* is absent"),
        ({"RadionuclideTotalDose": None}, "Total Dose .* is absent"),
        ({"RadionuclideHalfLife": 0}, 'Half Life .* is "0'),
        (
            {"RadionuclideCodeSequence": [item(CodeMeaning="^68^Gallium")]},
            'Half Life .* is "6586.2", but that of ".68.Gallium" is 4063 s',
        ),
        ({"DecayCorrection": "NONE", "ActualFrameDuration": 0}, 'Frame Duration .* is "0'),
        ({"Units": "GML", "SUVType": "LBM"}, "Sex .* is absent"),
        ({"RadionuclideHalfLife": ""}, "Half Life .* is absent"),
        ({"RadiopharmaceuticalStartTime": None}, "Start Time .* is absent"),
        ({"RadiopharmaceuticalStartTime": "103000"}, 'impossible: .*Start Time .* "103000"'),
        ({"RadiopharmaceuticalStartTime": "060000"}, "uptake time is impossible"),
        ({"RadionuclideHalfLife": 45_720}, "Start DateTime .* is absent"),
        ({"DecayCorrection": None}, "Decay Correction .* is absent"),
        ({"AcquisitionTime": None}, "Acquisition Time .* is absent"),
        ({"SeriesTime": "12", "ActualFrameDuration": None}, "Frame Duration .* is absent"),
        ({"SeriesTime": "12", "FrameReferenceTime": None}, "Reference Time .* is absent"),
        ({"Units": "GML", "SUVType": "LBM", "PatientSex": "U"}, 'Sex .* is "U"'),
        ({"Units": "GML", "SUVType": "BSA"}, 'SUV Type .* is "BSA"'),
        ({"Units": "GML", "SUVType": "IBW", "PatientSex": "F", "PatientSize": 0.9}, "Size"),
        ({"Units": "CM2ML", "PatientSize": None}, "Size .* is absent"),
        ({"Units": "CNTS"}, r"neither .*\(7053,1009\) nor .*\(7053,1000\)"),
        (
            {"Units": "CNTS", "DecayCorrection": "NONE", "private": [(0x70531000, "DS", "0.1")]},
            'Decay Correction .* is "NONE"',
        ),
    ],
)
def test_refusals_name_the_attribute(attributes, message):
    dataset = frame(**attributes)
    with pytest.raises(RefusedError, match=message):
        factor(dataset)


def test_an_unusual_dose_and_disagreeing_slices_are_flagged(tmp_path):
    images = changed(pet_images(), RadionuclideTotalDose=29)
    images[3].PatientWeight = 80
    dose, weight = read_pet(saved(images, tmp_path)).warnings
    assert "dose of 29 MBq is unusual" in dose
    assert "differ in Patient's Weight" in weight


@given(
    scan_s=st.integers(0, 86_399),
    uptake_s=st.integers(0, 13_000),
    weight_kg=st.integers(3, 300),
    dose_mbq=st.integers(10, 900),
    in_other_units=st.booleans(),
)
def test_an_evenly_spread_dose_has_suv_1(scan_s, uptake_s, weight_kg, dose_mbq, in_other_units):
    def clock(seconds):
        return f"{seconds // 3600 % 24:02}{seconds // 60 % 60:02}{seconds % 60:02}"

    dataset = frame(
        SeriesTime=clock(scan_s),
        AcquisitionTime=clock(scan_s),
        RadiopharmaceuticalStartTime=clock(scan_s - uptake_s),
        PatientWeight=weight_kg * (1000 if in_other_units else 1),
        RadionuclideTotalDose=dose_mbq * (1 if in_other_units else 1e6),
    )
    bqml = dose_mbq * 1e6 * math.exp(-math.log(2) * uptake_s / HALF_LIFE_S) / (weight_kg * 1000)
    assert bqml * factor(dataset) == pytest.approx(1)
