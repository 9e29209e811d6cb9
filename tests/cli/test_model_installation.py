"""`petpacs models install`, on archives laid out as the public ones are, from a local server."""

import hashlib
import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK
import torch

from benchmarks.stock import StockPredictor
from petpacs.config.analysis import AnalysisSettings
from petpacs.config.models_folder import MODELS_VARIABLE
from petpacs.config.progress import silent
from petpacs.config.tracer import Tracer
from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.segmentation.installation.catalogue import CATALOGUE, Checksum
from petpacs.worker.segmentation.installation.workspace import workspace
from petpacs.worker.segmentation.models import Segmenters
from tests.support.downloads import file_server
from tests.support.models import (
    ONE_LABEL,
    edit_checkpoints,
    replan,
    residual_encoder,
    tiny_model,
    zipped,
)
from tests.worker.segmentation.test_engine import random_channels

LESIONTRACER = "autoPET-3-LesionTracer.zip"
LION_FDG, LION_PSMA = "clin_pt_fdg_5209_27032026.zip", "clin_pt_psma_2046_25112025.zip"
LYROI = "LyROI_Orig.zip"
LAYOUTS = {
    LESIONTRACER: "Dataset222_AutoPETIII_2024/"
    "autoPET3_Trainer__nnUNetResEncUNetLPlansMultiTalent__3d_fullres_bs3",
    LION_FDG: "Dataset789_Tumors/nnUNetTrainerDA5__nnUNetPlans__3d_fullres",
    LION_PSMA: "Dataset711_PSMA/nnUNetTrainerDA5_2000epochs__nnUNetPlans__3d_fullres",
    LYROI: "Dataset001_LyROI/nnUNetTrainer__nnUNetPlans__3d_fullres",
}


def as_its_own_trainer_writes(checkpoint):
    checkpoint["trainer_name"] = "autoPET3_Trainer"
    checkpoint["network_weights"]["decoder.organ_seg_layers.0.weight"] = torch.ones(11, 8, 1, 1, 1)
    checkpoint["init_args"]["device"] = torch.device("cuda")
    checkpoint["optimizer_state"] = {"state": {0: {"momentum_buffer": torch.ones(3)}}}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """Each archive, and beside it a folder of the same weights that stock nnU-Net can load."""
    root = tmp_path_factory.mktemp("published")
    for file, inside in LAYOUTS.items():
        model = root / "stock" / file
        if file in (LION_FDG, LION_PSMA):
            organs = {f"Organ_{n}": n for n in range(1, 11 if file == LION_FDG else 6)}
            labels = {"background": 0, **organs, "Tumor": len(organs) + 1}
            tiny_model(model, channel_names=["PET"], labels=labels)
        else:
            tiny_model(model, channel_names=["CT", "PET"], labels=ONE_LABEL, folds=5)
        if file == LESIONTRACER:
            replan(model, residual_encoder)
        packed = shutil.copytree(model, root / "packed" / file)
        if file in (LION_FDG, LION_PSMA):
            (packed / "fold_0").rename(packed / "fold_all")
        edit_checkpoints(packed, as_its_own_trainer_writes)
        zipped(packed, root / file, inside)
    return root


@pytest.fixture
def server(published):
    with file_server(published) as server:
        yield server


@pytest.fixture(autouse=True)
def library(tmp_path, monkeypatch):
    monkeypatch.setenv(MODELS_VARIABLE, str(tmp_path / "[models]"))
    return tmp_path / "[models]"


@pytest.fixture
def install(petpacs, server):
    return lambda *given: petpacs("models", "install", *given, "--from", server.url, "--skip-check")


@pytest.fixture
def its_md5_is_published(published):
    (place,) = (n for n, release in enumerate(CATALOGUE) if release.file_name == LESIONTRACER)
    real, md5 = CATALOGUE[place], hashlib.md5((published / LESIONTRACER).read_bytes()).hexdigest()
    CATALOGUE[place] = replace(real, checksum=Checksum(algorithm="md5", digest=md5))
    yield
    CATALOGUE[place] = real


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def left_in(library):
    return [path for path in library.rglob("*") if path.is_file() and path.name != ".lock"]


def as_las(voxels):
    image = SimpleITK.DICOMOrient(SimpleITK.GetImageFromArray(voxels), "LAS")
    return SimpleITK.GetArrayFromImage(image)


@pytest.mark.usefixtures("its_md5_is_published")
@pytest.mark.parametrize(
    ("name", "file", "tracer", "takes_ct", "lesion_label"),
    [
        ("LesionTracer", LESIONTRACER, Tracer.PSMA, True, 1),
        ("lion", LION_FDG, Tracer.FDG, False, 11),
        ("lion", LION_PSMA, Tracer.PSMA, False, 6),
        ("lyroi", LYROI, Tracer.FDG, True, 1),
    ],
)
def test_a_public_model_takes_over_and_is_fed_as_its_authors_feed_it(
    install, published, library, name, file, tracer, takes_ct, lesion_label
):
    outcome = install(name)

    assert (outcome.status, outcome.err) == (0, "")
    assert "Licence: " in outcome.out
    state = "verified" if file == LESIONTRACER else "recorded"
    assert f"{sha256(published / file)}, {state}" in outcome.out
    assert {path.suffix for path in left_in(library)} == {".json", ".safetensors"}

    model, _ = Segmenters("cpu").choose(AnalysisSettings(), tracer, has_ct=True)
    pet, ct = (channel[2:, 1:-3] for channel in random_channels((16, 20, 20)))
    suv, ct_hu = (Volume(voxels, Grid.axial(pet.shape, (9, 7, 7))) for voxels in (pet, ct))
    predicted = model.predict(suv, ct_hu, threshold_suv=0, mirror=False, progress=silent)
    ours = predicted(np.argwhere(pet))[:, model.manifest.lesion_label].reshape(pet.shape)
    stock = StockPredictor(published / "stock" / file, mirror=False)
    expected = stock.probabilities([*[as_las(ct)] * takes_ct, as_las(pet)], (9, 7, 7))[lesion_label]
    assert np.corrcoef(as_las(ours).ravel(), expected.ravel())[0, 1] > 0.99


def test_lion_names_its_organs_and_is_fetched_once(install, petpacs, server):
    install("lion", "--tracer", "psma")
    again = install("lion")

    assert "lion@psma-1.0.0 is installed already" in again.out
    assert [path for path, _ in server.requests] == [f"/{LION_PSMA}", f"/{LION_FDG}"]
    organs = Segmenters("cpu").get("lion", Tracer.PSMA).manifest.physiological_labels
    assert organs == {0: "normal uptake", **{n: f"organ {n}" for n in range(1, 6)}}
    listed = petpacs("models", "list").out
    assert "In use for FDG: lion@fdg-1.0.3\nIn use for PSMA: lion@psma-1.0.0\n" in listed
    assert f"From: {server.url}/{LION_FDG}" in listed


def test_a_download_that_is_not_the_published_file_is_deleted(install, library):
    outcome = install("lesiontracer")

    assert outcome.status == 1
    assert "should be 566016409b0bd14770c0b57c1f2873f1" in outcome.err
    assert left_in(library) == []


def test_an_archive_that_was_carried_in_is_recognised_and_verified(petpacs, published, tmp_path):
    carried = shutil.copy(published / LESIONTRACER, tmp_path / "download (1).zip")
    command = ("models", "install", carried, "--skip-check", "--folds", "3,0", "--sha256")

    wrong, right = petpacs(*command, "0" * 64), petpacs(*command, sha256(carried).upper())

    assert (wrong.status, right.status) == (1, 0)
    assert "is not the expected file" in wrong.err
    folder = Segmenters("cpu").get("lesiontracer@2024-fold03").folder
    assert sorted(path.name for path in folder.glob("fold_*")) == ["fold_0", "fold_3"]
    assert carried.exists()


def test_a_folder_of_archives_serves_a_closed_network(petpacs, published):
    outcome = petpacs("models", "install", "lion", "--from", published, "--skip-check")

    assert outcome.out.count("Installed lion@") == 2


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["tiger"], "neither an archive nor one of lion, lesiontracer, lyroi"),
        (["lyroi", "--tracer", "psma"], "not trained for PSMA"),
        (["lyroi", "--folds", "5"], "only the folds 0, 1, 2, 3, 4"),
        (["lion", "--sha256", "0"], "with --tracer"),
        (["lyroi-resl"], "it answered 404"),
    ],
)
def test_a_wrong_request_gets_one_message(install, given, message):
    outcome = install(*given)

    assert outcome.status == 1
    assert message in outcome.err


def test_another_models_archive_is_refused(petpacs, published, server, library):
    for source in (published / LION_FDG, f"{server.url}/{LION_FDG}"):
        outcome = petpacs("models", "install", "lyroi", "--from", source)

        assert outcome.status == 1
        assert "LyROI" in outcome.err
    assert left_in(library) == []


def test_a_model_of_both_tracers_can_be_installed_for_one(petpacs, published):
    archive = published / LESIONTRACER
    options = ("--tracer", "psma", "--sha256", sha256(archive), "--skip-check")

    outcome = petpacs("models", "install", archive, *options)

    assert "In use for FDG: starter\nIn use for PSMA: lesiontracer@psma-2024" in outcome.out


def test_one_command_changes_the_models_at_a_time_and_clears_what_a_killed_one_left(
    install, library
):
    with workspace():
        assert "Another command is changing the models" in install("lyroi").err
    (library / ".incoming" / "unpacked").mkdir(parents=True)

    assert install("lyroi").status == 0
    assert not (library / ".incoming").exists()
