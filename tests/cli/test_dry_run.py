import subprocess
import sys

from tests.worker.images.scans import as_new_series, changed, ct_images, pet_images, saved


def lines(outcome, label):
    return [line[9:] for line in outcome.out.splitlines() if line.startswith(f"{label} ")]


def test_a_real_patients_series_are_explained(petpacs, real_data):
    outcome = petpacs("analyze", real_data("nsclc-r01-005"), "--dry-run")

    assert outcome.status == 0
    assert lines(outcome, "Tracer") == ["FDG (radiopharmaceutical code)"]
    assert '"PET_BODY_CTAC", 10 slices' in lines(outcome, "PET")[0]
    assert '"CT Images", 10 slices' in lines(outcome, "CT")[0]
    uncorrected, unrelated = lines(outcome, "Skipped")
    assert "PROPCNTS" in uncorrected
    assert "another time" in unrelated


def test_refusals_are_foretold_and_nothing_is_written(petpacs, tmp_path):
    whole = pet_images() + as_new_series(pet_images()[:3], "Head\x1b[2J") + ct_images()
    weightless = changed(pet_images(seed=2), PatientWeight=None)
    saved(whole + weightless + changed(pet_images(seed=3), Units="PROPCNTS"), tmp_path / "in")

    outcome = petpacs("analyze", tmp_path / "in", "--out", tmp_path / "out", "--dry-run")

    assert outcome.status == 1
    assert lines(outcome, "SUV") == ["up to 9.97, weight 70 kg, dose 245 MBq, uptake time 60 min"]
    assert lines(outcome, "Skipped") == [
        'PET series 3 "Head?[2J": The chosen series covers more of the body.'
    ]
    units, weight = sorted(lines(outcome, "Refused"))
    assert "PROPCNTS" in units
    assert "Patient's Weight (0010,1030) is absent" in weight
    assert "1 to analyse, 2 refused" in outcome.out
    assert not (tmp_path / "out").exists()


def test_a_folder_without_pet_is_refused(petpacs, tmp_path):
    outcome = petpacs("analyze", tmp_path, "--dry-run")

    assert outcome.status == 1
    assert "holds no PET" in outcome.err


def test_a_real_run_needs_its_folder(petpacs, tmp_path):
    assert petpacs("analyze", tmp_path).status == 2


def test_torch_is_not_imported():
    script = "import sys, petpacs.cli.dry_run; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
