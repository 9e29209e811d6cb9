from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from petpacs.cli.cohort import load_patients
from petpacs.config.clinical.values import Variable
from petpacs.config.errors import RefusedError
from petpacs.config.tracer import Tracer
from petpacs.training.simulator.dicom import to_dicom, write_dicom
from petpacs.training.simulator.patient import simulate
from petpacs.training.subtype.diagnosis import Diagnosis, diagnosis_of
from petpacs.training.subtype.split import Part, Split
from petpacs.worker.images.nifti import read_nifti, write_nifti
from petpacs.worker.images.volume import Volume
from petpacs.worker.subtype.mips import subtype_mips
from tests.training.subtype.conftest import FIRST_SEED, SIZE_PX, petpacs, write_csv
from tests.worker.images.scans import changed, saved


def load(rows, folder):
    return load_patients(write_csv(folder / "cohort.csv", rows), SIZE_PX, folder / "mips")


def test_one_refusal_lists_every_bad_row(rows, tmp_path):
    (tmp_path / "damaged.nii.gz").write_bytes(b"not an image")
    (tmp_path / "empty").mkdir()
    suv = read_nifti(Path(rows[6]["images"]))
    write_nifti(suv.holding(suv.voxels * 5000), tmp_path / "bqml.nii.gz")
    write_dicom(simulate(0, Tracer.PSMA, spacing_mm=(20, 20, 20), with_ct=False), tmp_path / "psma")
    faults = {
        1: ({"subtype": "NHL"}, "Cell C3 (subtype)"),
        2: ({"patient_id": rows[0]["patient_id"]}, "same patient ID as row 2"),
        3: ({"images": rows[0]["images"], "lesions": ""}, "same image as row 2"),
        4: ({"images": "nowhere"}, "There is no file or folder"),
        5: ({"images": "damaged.nii.gz"}, "is damaged"),
        6: ({"images": "bqml.nii.gz"}, "is not in SUV"),
        7: ({"images": "empty"}, "0 FDG PET studies"),
        8: ({"images": "psma"}, "0 FDG PET studies"),
        9: ({"ldh (U/L)": "-4", "site": ""}, "outside the plausible"),
        10: ({"lesions": rows[0]["lesions"]}, "not on the PET's grid"),
    }
    for index, (change, _) in faults.items():
        rows[index] |= change
    with pytest.raises(RefusedError, match="10 of the 12 rows") as refusal:
        load(rows[:12], tmp_path)
    lines = refusal.value.cause.splitlines()[1:]
    for line, (index, (_, message)) in zip(lines, faults.items(), strict=True):
        assert line.startswith(f"  Row {index + 2}: ")
        assert message in line
    assert "Its site is missing" in lines[8]


def test_training_sees_the_pictures_and_values_of_inference(rows, patients):
    first = patients[0]
    assert first.id == "00156"
    expected = subtype_mips(read_nifti(Path(rows[0]["images"])), SIZE_PX)
    np.testing.assert_array_equal(first.scan.mips, expected)
    ratio = float(rows[0]["neutrophils (10^9/L)"]) / float(rows[0]["lymphocytes (10^9/L)"])
    assert first.values[Variable.NEUTROPHIL_LYMPHOCYTE_RATIO].value == pytest.approx(ratio, 1e-3)


def test_dicom_and_its_conversion_give_the_same_mips_and_stay_marked(patients, tmp_path):
    petpacs(
        "simulate",
        tmp_path / "in",
        "--lymphoma-cohort",
        "--count=2",
        f"--seed={FIRST_SEED}",
        "--voxel-mm=20",
    )
    petpacs("suv", tmp_path / "in/00157/dicom", tmp_path / "suv.nii.gz")
    common = {"site": "A", "subtype": "FL", "manufacturer": "wrong"}
    images = ("in/00156/dicom", "suv.nii.gz")
    read = load([{"patient_id": n, "images": images[n], **common} for n in (0, 1)], tmp_path)
    assert read[0].values[Variable.AGE].value == patients[0].values[Variable.AGE].value
    assert read[0].manufacturer == "GE MEDICAL SYSTEMS"
    for patient, from_nifti in zip(read, patients, strict=False):
        np.testing.assert_allclose(patient.scan.mips, from_nifti.scan.mips, atol=1e-3)
        assert patient.scan.simulated


def test_the_cache_is_used_until_it_or_the_image_changes(rows, tmp_path):
    suv = read_nifti(Path(rows[0]["images"]))
    write_nifti(suv, image := tmp_path / "suv.nii")
    table = [rows[0] | {"images": image}]
    (before,) = load(table, tmp_path)
    assert not before.scan.simulated
    (cached,) = (tmp_path / "mips").iterdir()
    written = cached.stat().st_mtime_ns
    assert load(table, tmp_path)[0].scan.digest == before.scan.digest
    assert cached.stat().st_mtime_ns == written
    cached.write_bytes(cached.read_bytes()[:500])
    assert load(table, tmp_path)[0].scan.digest == before.scan.digest
    write_nifti(suv.holding(suv.voxels[::-1]), image)
    assert load(table, tmp_path)[0].scan.digest != before.scan.digest


@pytest.mark.parametrize(
    ("text", "diagnosis"),
    [
        ("Classical Hodgkin's lymphoma", Diagnosis.HL),
        ("diffuse large B-cell lymphoma, NOS", Diagnosis.DLBCL),
        ("fl", Diagnosis.FL),
        ("Mantle cell lymphoma", Diagnosis.OTHER_NHL),
        ("non-Hodgkin lymphoma", None),
        ("FL to DLBCL", None),
    ],
)
def test_subtypes_are_read_but_never_guessed(text, diagnosis):
    assert diagnosis_of(text) is diagnosis


def test_no_patient_is_in_two_splits_and_the_external_site_is_whole(patients):
    groups = Split.draw(patients, "C", seed=1).apply(patients)
    assert Counter(p.id for group in groups.values() for p in group) == Counter(
        p.id for p in patients
    )
    for part, group in groups.items():
        assert {patient.site == "C" for patient in group} == {part is Part.EXTERNAL}
        assert part is Part.EXTERNAL or {patient.diagnosis for patient in group} == set(Diagnosis)
    assert len(groups[Part.INTERNAL]) == pytest.approx(0.2 * 40, abs=2)
    assert Split.draw(patients, "C", seed=1).apply(patients) == groups
    assert Split.draw(patients, "C", seed=2).apply(patients) != groups


def test_another_hospitals_patient_with_a_known_id_is_an_external_test(patients):
    split = Split.draw(patients, None, seed=0)
    known = split.apply(patients)[Part.TRAINING][0]
    other = replace(known, site="new", scan=replace(known.scan, mips=known.scan.mips / 2))
    assert split.apply([other])[Part.EXTERNAL] == [other]


def test_two_studies_of_one_person_and_short_scans_are_bad_rows(rows, tmp_path):
    for seed in (1, 2):
        scan = simulate(seed, Tracer.FDG, spacing_mm=(20, 20, 20), with_ct=False)
        saved(changed(to_dicom(scan), PatientID="one person"), tmp_path / f"{seed}")
    crop = scan.suv.voxels[:15]
    write_nifti(Volume(crop, replace(scan.suv.grid, shape=crop.shape)), tmp_path / "crop.nii")
    for row, images in zip(rows, ("1", "2", "crop.nii"), strict=False):
        row |= {"images": images, "site": "A", "lesions": ""}

    with pytest.raises(RefusedError, match=r"DICOM Patient ID as row 2.\n  Row 4: .* covers 30 cm"):
        load(rows[:3], tmp_path)


def test_the_sites_selection_applies_even_to_a_cached_scan(tmp_path):
    scan = simulate(1, Tracer.FDG, spacing_mm=(20, 20, 20), with_ct=False)
    saved(changed(to_dicom(scan), SeriesDescription="Research PET"), tmp_path / "dicom")
    rows = [{"patient_id": 1, "site": "A", "subtype": "FL", "images": "dicom"}]
    (config := tmp_path / "site.toml").write_text('[selection]\nexclude = ["research"]')

    assert len(load(rows, tmp_path)) == 1
    with pytest.raises(RefusedError, match="Row 2"):
        load_patients(tmp_path / "cohort.csv", SIZE_PX, tmp_path / "mips", config)


def test_a_training_patient_is_known_under_another_id(patients):
    split = Split.draw(patients, None, seed=0)
    renamed = replace(split.apply(patients)[Part.TRAINING][0], id="new")
    assert split.apply([renamed])[Part.TRAINING] == [renamed]


def test_a_cohort_that_cannot_be_split_is_refused(patients):
    with pytest.raises(RefusedError, match='no site "Z"'):
        Split.draw(patients, "Z", seed=0)
    with pytest.raises(RefusedError, match="0 patients with FL"):
        Split.draw([each for each in patients if each.diagnosis is not Diagnosis.FL], "F", seed=0)
    with pytest.raises(RefusedError, match='both the sites "F" and "f"'):
        Split.draw([replace(patients[0], site="f"), *patients[1:]], "F", seed=0)
