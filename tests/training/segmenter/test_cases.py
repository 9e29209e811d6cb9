import shutil

import numpy as np
import pytest
import SimpleITK
from scipy.ndimage import binary_erosion

from petpacs.config.errors import RefusedError
from petpacs.config.simulator import SIMULATOR_MODEL_NAME
from petpacs.config.tracer import Tracer
from petpacs.training.segmenter.cases.simulated import write_case
from petpacs.training.segmenter.dataset import derive_labels, draw_folds
from petpacs.training.segmenter.description import default_rules, describe
from petpacs.training.segmenter.preset import Preset
from petpacs.training.segmenter.recipe import Recipe
from petpacs.training.simulator.patient import simulate
from petpacs.training.simulator.scan import Tissue
from petpacs.training.simulator.scanner import Scanner
from petpacs.worker.images.nifti import read_nifti, write_nifti
from petpacs.worker.images.volume import Grid, Volume
from tests.training.segmenter.cases import GRID, read_cases, write_phantom

BY_LIVER = {Tracer.FDG: "liver"}


def test_the_layout_as_other_systems_write_it(tmp_path):
    stated = write_phantom(tmp_path / "a" / "PSMA", 0)
    (stated / "Threshold.JSON").write_text('\ufeff{"suv_threshold": 7, "note": ""}\r\n', "utf-8")
    turned = write_phantom(tmp_path / "a" / "visit 2" / "fdg", 1)
    write_nifti(read_nifti(turned / "TTB.nii.gz").oriented("RAI"), turned / "ttb.nii")
    (turned / "TTB.nii.gz").unlink()
    (tmp_path / "__MACOSX").mkdir()
    (tmp_path / "notes.txt").touch()

    psma, fdg = read_cases(tmp_path)

    assert (psma.name, psma.threshold_suv, psma.threshold_is_stated) == ("a/PSMA", 7, True)
    assert (fdg.name, fdg.threshold_suv, fdg.threshold_is_stated) == ("a/visit 2/fdg", 4, False)
    assert psma.patient == fdg.patient
    assert np.array_equal(psma.read().tumour.voxels, fdg.read().tumour.voxels)


def test_every_bad_case_is_listed_at_once(tmp_path):
    names = ["good", "no-ct", "copy", "shifted", "labels", "comma", "cut", "simulated"]
    folders = {name: write_phantom(tmp_path / name / "FDG", n) for n, name in enumerate(names)}
    (folders["no-ct"] / "CT.nii.gz").unlink()
    shutil.copytree(folders["copy"], tmp_path / "copy again" / "FDG")
    shifted = Grid.axial(GRID.shape, GRID.spacing_mm, (10, 0, 0))
    write_nifti(Volume(np.ones(GRID.shape, bool), shifted), folders["shifted"] / "TTB.nii.gz")
    labels = np.indices(GRID.shape, np.uint8)[0]
    write_nifti(Volume(labels, GRID), folders["labels"] / "TTB.nii.gz")
    (folders["comma"] / "threshold.json").write_text('{"suv_threshold": "2,5"}')
    (folders["cut"] / "PET.nii.gz").write_bytes(b"\x1f\x8b")
    write_phantom(folders["simulated"], 99, SIMULATOR_MODEL_NAME)
    write_phantom(tmp_path / "no tracer", 98)
    (tmp_path / "empty\x1b[2J").mkdir()

    with pytest.raises(RefusedError) as refusal:
        read_cases(tmp_path)

    head, *lines = refusal.value.cause.splitlines()
    faults = dict(line.strip().split(": ", 1) for line in lines)
    expected = {
        "comma/FDG": "threshold.json does not state a SUV",
        "copy again/FDG": "same as that of copy/FDG",
        "cut/FDG": "is damaged",
        "empty?[2J": "neither a PET.nii.gz nor a PET in DICOM",
        "labels/FDG": "holds 5 labels",
        "no tracer": "tracer is unknown",
        "no-ct/FDG": "no CT.nii.gz",
        "shifted/FDG": "not on the PET's grid",
        "simulated/FDG": "simulated, unlike the others",
    }
    assert head.startswith("9 of the 11 cases")
    assert faults.keys() == expected.keys()
    for name, words in expected.items():
        assert words in faults[name]


@pytest.mark.parametrize("inside", ["a", "a/FDG", "missing"])
def test_a_folder_at_the_wrong_depth(tmp_path, inside):
    write_phantom(tmp_path / "a" / "FDG", 0)

    with pytest.raises(RefusedError, match="one subfolder for each patient"):
        read_cases(tmp_path / inside)


@pytest.mark.parametrize(("clip_masks", "counts"), [(False, [8, 2]), (True, [7, 2])])
def test_labels(tmp_path, clip_masks, counts):
    write_phantom(tmp_path / "a" / "FDG", 0)
    (case,) = read_cases(tmp_path, clip_masks=clip_masks)

    labels = derive_labels(case.read(), threshold_suv=6).voxels

    assert list(np.bincount(labels.ravel())[1:]) == counts
    assert case.tumour_ml == pytest.approx(counts[0])


def test_the_ct_is_resampled_as_the_recipe_does(tmp_path):
    folder = write_phantom(tmp_path / "a" / "FDG", 0)
    grid = Grid.axial((9, 30, 30), (4, 3, 3), (-7, -8, 9))
    noise = np.random.default_rng(0).uniform(-1000, 1000, grid.shape).astype(np.float32)
    write_nifti(Volume(noise, grid), folder / "CT.nii.gz")
    ct, pet = (SimpleITK.ReadImage(folder / f"{name}.nii.gz") for name in ("CT", "PET"))
    expected = SimpleITK.Resample(ct, pet, SimpleITK.Transform(), SimpleITK.sitkLinear, -1000)

    (case,) = read_cases(tmp_path)

    assert case.read().ct_hu.voxels == pytest.approx(SimpleITK.GetArrayFromImage(expected), abs=0.1)


def test_the_liver_gives_the_threshold_where_none_is_stated(tmp_path):
    scanner = Scanner((7, 7, 7), fwhm_mm=7, noise=0.1)
    scan = simulate(3, Tracer.FDG, scanner=scanner, lesion_count=0, with_ct=False)
    liver = scan.suv.voxels[binary_erosion(scan.tissues.voxels == Tissue.LIVER, iterations=2)]
    write_case(scan, tmp_path / "a")
    (stated,) = read_cases(tmp_path, BY_LIVER, with_ct=False)
    (tmp_path / "a" / "FDG" / "threshold.json").unlink()

    (computed,) = read_cases(tmp_path, BY_LIVER, with_ct=False)

    for case in (stated, computed):
        assert case.threshold_suv == pytest.approx(liver.mean() + 2 * liver.std(), rel=0.12)
    assert (stated.threshold_is_stated, computed.threshold_is_stated) == (True, False)

    write_phantom(tmp_path / "b" / "FDG", 0)
    shutil.rmtree(tmp_path / "a")
    with pytest.raises(RefusedError, match=r"b/FDG: .*no liver.*threshold\.json"):
        read_cases(tmp_path, BY_LIVER)


def test_folds_hold_out_whole_patients(tmp_path):
    for number in range(9):
        write_phantom(tmp_path / f"p{number % 4}" / f"visit{number}" / "FDG", number)
    cases = read_cases(tmp_path)

    folds = draw_folds(cases, 3, seed=0).values()

    for trained in folds:
        assert {c.patient for c in trained}.isdisjoint(c.patient for c in cases if c not in trained)
    assert [sum(case in trained for trained in folds) for case in cases] == [2] * 9
    with pytest.raises(RefusedError, match="4 FDG patients, too few for 5 folds"):
        draw_folds(cases, 5, seed=0)


def test_a_model_is_served_at_the_threshold_of_its_masks(tmp_path):
    for number in range(3):
        write_phantom(tmp_path / str(number) / "FDG", number)
        psma = write_phantom(tmp_path / str(number) / "PSMA", 10 + number)
        (psma / "threshold.json").write_text('{"suv_threshold": 2.5}')
    recipe = Recipe.model_construct(
        name="site", version=None, licence=None, preset=Preset.FULL, ct=True, threshold=5.0
    )
    cases = read_cases(tmp_path, default_rules(recipe.threshold))

    fdg, psma = (describe([c for c in cases if c.tracer is t], recipe, None) for t in Tracer)

    assert fdg.thresholds | psma.thresholds == {Tracer.FDG: 5, Tracer.PSMA: 2.5}
    assert (psma.trained_on, psma.simulated) == ("3 PSMA scans of 3 patients", False)
