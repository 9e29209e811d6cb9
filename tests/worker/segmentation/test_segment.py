"""Segmentation as a whole, with the shipped starter."""

import numpy as np
import pytest

from petpacs.config.analysis import AnalysisSettings, TracerSettings
from petpacs.config.errors import ModelError, RefusedError
from petpacs.config.tracer import Tracer
from petpacs.training.simulator.patient import simulate
from petpacs.training.simulator.scan import Tissue
from petpacs.worker.images.nifti import read_nifti
from petpacs.worker.images.resample import resample
from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.segmentation.manifest import MANIFEST_NAME, read_manifest
from petpacs.worker.segmentation.models import Segmenters
from petpacs.worker.segmentation.result import Label
from petpacs.worker.segmentation.segment import segment
from tests.support.models import tiny_model


@pytest.fixture(scope="module")
def run():
    models = Segmenters("cpu")

    def segmented(suv, load_ct=None, tracer=Tracer.FDG, **choices):
        settings = AnalysisSettings(**{tracer: TracerSettings(**choices)}, mirror=False)
        return segment(suv, load_ct, tracer, settings, models)

    return segmented


@pytest.fixture(scope="module")
def scan():
    return simulate(7, Tracer.FDG, spacing_mm=(5, 6, 6), lesion_count=10)


@pytest.fixture(scope="module")
def thigh(real_data):
    return read_nifti(real_data("ibsi-sts") / "nifti/STS_001/PET_image.nii.gz")


@pytest.mark.parametrize(("tracer", "threshold_suv"), [(Tracer.FDG, 4), (Tracer.PSMA, 3)])
def test_the_starter_finds_an_unseen_patients_lesions(run, tracer, threshold_suv):
    scan = simulate(21, tracer, lesion_count=12, with_ct=False)

    result = run(scan.suv, tracer=tracer)

    labels, truth = result.labels.voxels, scan.lesions_over(threshold_suv).voxels
    np.testing.assert_array_equal(labels > 0, scan.suv.voxels >= threshold_suv)
    found = labels == Label.LESION
    assert 2 * np.sum(found & truth) / (found.sum() + truth.sum()) > 0.8
    assert np.mean(labels[truth] == Label.PHYSIOLOGICAL) < 0.05
    in_kidneys = (scan.tissues.voxels == Tissue.KIDNEYS) & (labels == Label.PHYSIOLOGICAL)
    assert result.organ_names[np.bincount(result.organs.voxels[in_kidneys]).argmax()] == "kidneys"
    centre = np.rint(scan.suv.grid.to_index(result.liver.centre_lps_mm)).astype(int)
    assert scan.tissues.voxels[*centre] == Tissue.LIVER


def test_how_the_volume_is_stored_changes_nothing(run, scan):
    usual, turned = run(scan.suv), run(scan.suv.oriented("AIR"))

    np.testing.assert_array_equal(turned.labels.oriented().voxels, usual.labels.voxels)
    assert turned.liver.suv_mean == pytest.approx(usual.liver.suv_mean)


def test_the_liver_rule_sets_the_threshold(run, scan):
    result = run(scan.suv, threshold="liver")

    assert result.threshold_suv == result.liver.suv_mean + 2 * result.liver.suv_sd
    assert result.threshold_rule == "liver mean + 2 SD"
    np.testing.assert_array_equal(result.labels.voxels > 0, scan.suv.voxels >= result.threshold_suv)


def test_a_threshold_above_all_uptake_leaves_nothing(run, scan):
    assert not run(scan.suv, threshold=1000).labels.voxels.any()


@pytest.mark.parametrize("spacing_mm", [0.004, 4000])
def test_a_spacing_in_the_wrong_unit_is_refused(run, scan, spacing_mm):
    with pytest.raises(RefusedError, match="Check its spacing"):
        run(Volume(scan.suv.voxels, Grid.axial(scan.suv.grid.shape, [spacing_mm] * 3)))


def test_the_liver_rule_is_refused_without_a_liver(run, thigh):
    with pytest.raises(RefusedError, match="no liver was found"):
        run(thigh, threshold="liver")


def test_the_starter_excludes_nothing_where_it_sees_no_trunk(run, scan):
    pelvis_only = scan.suv.voxels.copy()
    pelvis_only[round(scan.suv.grid.to_index((0, 0, 130))[0]) :] = 0

    result = run(scan.suv.holding(pelvis_only))

    assert Label.PHYSIOLOGICAL not in result.labels.voxels
    assert Label.UNCERTAIN in result.labels.voxels[scan.tissues.voxels == Tissue.BLADDER]
    assert "No liver was recognised" in result.warnings[0]


def test_the_starter_excludes_nothing_in_a_crop_around_the_liver(run, scan):
    grid, (_, _, middle) = scan.suv.grid, np.array(scan.suv.grid.shape) // 2
    right_half = Volume(
        scan.suv.voxels[..., :middle],
        Grid((*grid.shape[:2], middle), grid.origin_mm, grid.steps_mm),
    )

    result = run(right_half)

    assert result.liver is not None
    assert Label.PHYSIOLOGICAL not in result.labels.voxels
    assert "smaller than a trunk" in result.warnings[0]


def test_real_sarcomas_in_crops_are_never_hidden(run, real_data):
    cases = sorted((real_data("ibsi-sts") / "nifti").iterdir())
    assert len(cases) == 10
    for case in cases:
        suv, outline = (read_nifti(case / f"PET_{name}.nii.gz") for name in ("image", "mask"))
        labels = run(suv).labels.voxels[(outline.voxels > 0) & (suv.voxels > 4)]
        assert np.isin(labels, [Label.LESION, Label.UNCERTAIN]).sum() >= 0.9 * labels.size, case


def test_only_a_model_that_needs_the_ct_loads_it(run, scan, tmp_path):
    loads = []

    def load_ct():
        loads.append("ct")
        return resample(scan.ct_hu, scan.suv.grid, fill=-1000)

    run(scan.suv, load_ct)
    assert loads == []
    result = run(scan.suv, load_ct, model=str(tiny_model(tmp_path / "two-channel")))
    assert loads == ["ct"]
    assert [model.name for model in result.models] == ["two-channel", "petpacs starter"]
    assert result.threshold_rule == "liver mean + 2 SD"


def test_without_a_ct_the_starter_stands_in_and_says_so(run, scan, tmp_path):
    result = run(scan.suv, model=str(tiny_model(tmp_path / "two-channel")))

    assert [model.name for model in result.models] == ["petpacs starter"]
    assert result.warnings == ("The model two-channel needs a CT, so the starter was used.",)


def test_a_model_is_not_run_on_another_tracer(run, scan, tmp_path):
    model = tiny_model(tmp_path)
    read_manifest(model).model_copy(update={"thresholds": {Tracer.PSMA: 3.0}}).save(
        model / MANIFEST_NAME
    )

    with pytest.raises(ModelError, match="not trained for FDG"):
        run(scan.suv, model=str(model))
