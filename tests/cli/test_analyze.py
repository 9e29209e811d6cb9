import json
import shutil

import numpy as np
import pytest
from pydicom import dcmread

from petpacs.config.tracer import Tracer
from petpacs.training.simulator.dicom import write_dicom
from petpacs.training.simulator.makers import Maker
from petpacs.training.simulator.patient import simulate
from petpacs.worker.segmentation.manifest import MANIFEST_NAME
from petpacs.worker.segmentation.models import STARTER_FOLDER
from tests.support.models import edit_json
from tests.support.validators import dciodvfy_errors
from tests.worker.images.scans import changed, ct_images, pet_images, saved
from tests.worker.measurements.real_scans import read_outline, read_suv

FILES = {"result.json", "seg.dcm", "sr.dcm", "mip.dcm", "bookmarks.dcm"} | {
    f"{page}.{suffix}"
    for page in ("summary", "excluded", "lesions-01")
    for suffix in ("dcm", "png")
}


def results(out):
    return [json.loads(path.read_text()) for path in sorted(out.glob("*/result.json"))]


def lesions_near(result, point_mm, within_mm):
    return [
        lesion
        for lesion in result["lesions"]
        if np.linalg.norm(np.subtract(lesion["centroid_lps_mm"], point_mm)) < within_mm
    ]


def lesion_voxels(folder, grid):
    """Read back from the SEG, without the uncertain ones."""
    count = json.loads((folder / "result.json").read_text())["total"]["lesion_count"]
    seg, voxels = dcmread(folder / "seg.dcm"), []
    for frame, mask in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array, strict=True):
        if frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber <= count:
            corner = grid.to_index(frame.PlanePositionSequence[0].ImagePositionPatient)
            voxels.append(np.rint(corner).astype(int) + np.argwhere(mask[None]))
    return np.vstack(voxels)


def test_a_real_sarcoma_is_a_lesion_and_heart_and_bladder_are_not(petpacs, real_data, tmp_path):
    outcome = petpacs("analyze", real_data("sts-001-raw"), "--out", tmp_path)

    assert outcome.status == 0
    (result,) = results(tmp_path)
    assert (result["status"], result["tracer"], result["threshold_suv"]) == ("done", "fdg", 4)
    assert result["ct"] is None
    sarcoma = result["lesions"][0]
    assert not sarcoma["uncertain"]
    assert sarcoma["suv_max"] == pytest.approx(7.911, abs=5e-4)
    assert "7.91" in outcome.out
    assert result["total"]["dmax_mm"] < 150, "every lesion is a part of the one tumour"
    suv = read_suv(real_data("sts-001-raw") / "image", 2.429030e-4)
    outline = read_outline(real_data("sts-001-raw") / "mask/1-1.dcm", "GTV_Mass", suv.grid).voxels
    found = lesion_voxels(next(tmp_path.iterdir()), suv.grid)
    assert outline[*found.T].sum() > 0.9 * np.sum(outline & (suv.voxels >= 4))
    assert np.sum(~outline[*found.T]) * suv.grid.voxel_ml < 10
    excluded = {region["organ"]: region for region in result["physiological"]}
    for organ, point_mm in {"heart": (59, -19, -303), "bladder": (13, 36, -677)}.items():
        assert all(lesion["uncertain"] for lesion in lesions_near(result, point_mm, 60))
        assert excluded[organ]["centroid_lps_mm"] == pytest.approx(point_mm, abs=15)


def test_a_real_tumour_against_the_bladder_is_not_hidden(petpacs, real_data, tmp_path):
    assert petpacs("analyze", real_data("ccth-cervix"), "--out", tmp_path).status == 0

    (result,) = results(tmp_path)
    assert result["ct"]["slice_count"] == 296
    assert result["liver"]["suv_mean"] == pytest.approx(2.03, rel=0.1)
    assert sum(lesion["volume_ml"] for lesion in lesions_near(result, (0, 48, 90), 25)) >= 15
    excluded = {region["organ"]: region for region in result["physiological"]}
    assert excluded["bladder"]["suv_max"] == pytest.approx(35.27, abs=0.005)


def test_the_seg_lies_on_the_simulated_lesions(petpacs, tmp_path):
    scan = simulate(21, Tracer.PSMA, spacing_mm=(5, 6, 6), lesion_count=12, with_ct=False)
    write_dicom(scan, tmp_path / "in", Maker.PHILIPS)

    assert petpacs("analyze", tmp_path / "in", "--out", tmp_path / "out").status == 0

    (folder,) = (tmp_path / "out").iterdir()
    assert {path.name for path in folder.iterdir()} >= FILES
    total = results(tmp_path / "out")[0]["total"]
    voxels = lesion_voxels(folder, scan.suv.grid)
    assert len(voxels) * scan.suv.grid.voxel_ml == pytest.approx(total["volume_ml"])
    assert scan.suv.voxels[*voxels.T].min() > 2.99
    assert scan.lesions_over(3).voxels[*voxels.T].mean() > 0.8
    assert [error for path in folder.glob("*.dcm") for error in dciodvfy_errors(path)] == []


def test_a_refused_study_does_not_stop_the_others(petpacs, tmp_path):
    saved(changed(pet_images(seed=1), PatientWeight=None) + pet_images(seed=2), tmp_path / "in")

    outcome = petpacs("analyze", tmp_path / "in", "--out", tmp_path / "out")

    assert outcome.status == 1
    by_status = {result["status"]: result for result in results(tmp_path / "out")}
    assert set(by_status) == {"done", "refused"}
    assert "Weight" in by_status["refused"]["reason"]
    assert (by_status["refused"]["lesions"], by_status["refused"]["total"]) == ([], None)
    (message,) = outcome.err.splitlines()
    assert by_status["refused"]["reason"] in message


def test_a_model_for_one_tracer_stops_only_the_other_tracers_studies(petpacs, tmp_path):
    model = shutil.copytree(STARTER_FOLDER, tmp_path / "fdg-only")
    edit_json(model / MANIFEST_NAME, lambda manifest: manifest["thresholds"].pop("psma"))
    saved(pet_images(seed=1) + pet_images(seed=2, tracer=Tracer.PSMA), tmp_path / "in")
    command = ("analyze", tmp_path / "in", "--out", tmp_path / "out", "--model")

    assert "not trained for PSMA" in petpacs(*command, model).err
    assert petpacs(*command, "mistyped").status == 1

    assert sorted(result["status"] for result in results(tmp_path / "out")) == ["done", "refused"]


def test_an_earlier_result_does_not_stand_beside_a_refusal(petpacs, tmp_path):
    for name, weight_kg in {"good": 70, "bad": None}.items():
        saved(changed(pet_images(), PatientWeight=weight_kg), tmp_path / name)
        petpacs("analyze", tmp_path / name, "--out", tmp_path / "out")

    notice, result = sorted((tmp_path / "out").glob("*/*"))
    assert (notice.name, result.name) == ("not-processed.dcm", "result.json")
    assert dcmread(notice).StudyInstanceUID == pet_images()[0].StudyInstanceUID
    assert results(tmp_path / "out")[0]["status"] == "refused"


def test_two_patients_in_one_study_get_no_dicom_object(petpacs, tmp_path):
    saved(pet_images() + changed(ct_images(), PatientID="OTHER"), tmp_path / "in")

    assert petpacs("analyze", tmp_path / "in", "--out", tmp_path / "out").status == 1

    assert [path.name for path in (tmp_path / "out").glob("*/*")] == ["result.json"]


def test_an_unknown_tracer_is_refused_until_it_is_stated(petpacs, tmp_path):
    unnamed = changed(pet_images(), RadiopharmaceuticalCodeSequence=None, Radiopharmaceutical=None)
    saved(changed(unnamed, StudyDescription=None, ProtocolName=None), tmp_path / "in")
    command = ("analyze", tmp_path / "in", "--out", tmp_path / "out")

    assert petpacs(*command).status == 1
    assert petpacs(*command, "--tracer", "PSMA", "--threshold", "2.5").status == 0
    (result,) = results(tmp_path / "out")
    assert (result["tracer"], result["threshold_suv"]) == ("psma", 2.5)


@pytest.mark.parametrize(
    ("prepare", "message"),
    [
        (lambda folder: None, "cannot be read"),
        (lambda folder: folder.mkdir(), "holds no PET"),
        (lambda folder: saved(ct_images(), folder), "holds no PET"),
    ],
)
def test_a_folder_without_pet_is_refused(petpacs, tmp_path, prepare, message):
    prepare(tmp_path / "[red]in")

    outcome = petpacs("analyze", tmp_path / "[red]in", "--out", tmp_path / "out")

    assert outcome.status == 1
    assert message in outcome.err
    assert "[red]in" in outcome.err
    assert results(tmp_path / "out")[0]["status"] == "refused"


@pytest.mark.parametrize(
    "flags", [("--tracer", "fet"), ("--threshold", "0"), ("--threshold", "2,5")]
)
def test_wrong_usage_exits_with_2(petpacs, tmp_path, flags):
    assert petpacs("analyze", tmp_path, "--out", tmp_path, *flags).status == 2
