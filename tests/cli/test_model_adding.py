"""`petpacs models add` and `check`, on nnU-Net folders."""

import io
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks.stock import copy_with_checkpoints
from petpacs.cli import model_cases
from petpacs.config.models_folder import MODELS_VARIABLE
from petpacs.config.progress import silent
from petpacs.config.tracer import Tracer
from petpacs.training.plans import CONFIGURATION
from petpacs.training.simulator.dicom import write_dicom
from petpacs.training.simulator.patient import simulate
from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.segmentation.library import STARTER_FOLDER, installed
from petpacs.worker.segmentation.manifest import MANIFEST_NAME, read_manifest
from petpacs.worker.segmentation.models import Segmenters
from tests.support.models import (
    ONE_LABEL,
    edit_checkpoints,
    edit_json,
    install_tiny,
    tiny_model,
    zipped,
)

LABELS = {"background": 0, "Urinary_bladder": 1, "primary tumour": 2, "metastases": 3}


@pytest.fixture(autouse=True)
def library(tmp_path, monkeypatch):
    monkeypatch.setenv(MODELS_VARIABLE, str(tmp_path / "[models]"))
    monkeypatch.setattr(model_cases, "SPACING_MM", (8, 8, 8))
    return tmp_path / "[models]"


@pytest.fixture
def add(petpacs):
    return lambda *given: petpacs("models", "add", *given, "--skip-check")


@pytest.fixture
def recipe(tmp_path):
    return tiny_model(tmp_path / "Dataset801_PSMA_PET" / "nnUNetTrainer__nnUNetPlans__3d_fullres")


@pytest.fixture
def stranger(tmp_path):
    changes = {"channel_names": ["CT", "PET"], "labels": LABELS, "mirror_axes": None}
    return tiny_model(tmp_path / "Dataset007_Site", **changes)


def test_the_recipe_needs_no_answers_and_takes_over_for_the_tracer_in_its_name(add, recipe):
    outcome = add(recipe.parent)
    shutil.rmtree(recipe)

    (model,) = installed()
    assert model.folder.name.startswith("dataset801_psma_pet@")
    assert (
        f"In use for FDG: starter\nIn use for PSMA: {model.folder.name}, or starter" in outcome.out
    )
    assert Segmenters("cpu").get("dataset801_psma_pet").manifest.thresholds == {Tracer.PSMA: 3}


def test_a_tracer_is_never_guessed(add, recipe, tmp_path):
    unnamed = recipe.rename(tmp_path / "DEEP-PSMA")

    refused, added = add(unnamed), add(unnamed, "--tracer", "FDG")

    assert (refused.status, added.status) == (1, 0)
    assert [line.split(":")[0] for line in refused.err.splitlines()[1:]] == ["  --tracer"]
    assert installed()[0].manifest.thresholds == {Tracer.FDG: "liver"}


def test_without_a_terminal_all_open_questions_are_listed(add, stranger):
    outcome = add(stranger, "--tracer", "fdg")

    flags = [line.split(":")[0].strip() for line in outcome.err.splitlines()[1:]]
    assert (outcome.status, flags) == (1, ["--channels", "--lesion-labels", "--orientation"])
    assert "Perhaps ct,suv." in outcome.err
    assert installed() == []


def test_at_a_terminal_they_are_asked_until_they_are_answered(add, stranger, monkeypatch):
    replies = ["choline", "FDG, psma", "ct suv_over_threshold", "", "up", " las", "2.5"]
    terminal = io.StringIO("\n".join(replies) + "\n")
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", terminal)

    outcome = add(stranger)

    assert outcome.out.count("will not do") == 2
    manifest = installed()[0].manifest
    assert manifest.thresholds == {Tracer.FDG: 2.5, Tracer.PSMA: 2.5}
    assert (manifest.channels, manifest.orientation) == (("ct", "suv_over_threshold"), "LAS")
    assert manifest.lesion_labels == (2, 3)
    assert manifest.physiological_labels == {0: "normal uptake", 1: "urinary bladder"}


def test_an_orientation_that_nnunet_recorded_is_not_asked_for(add, stranger):
    edit_json(
        stranger / "plans.json", lambda p: p.update(image_reader_writer="NibabelIOWithReorient")
    )

    add(stranger, "--tracer", "fdg", "--channels", "ct,suv", "--lesion-labels", "2")

    assert installed()[0].manifest.orientation == "RAS"


def test_several_lesion_labels_count_as_one(add, stranger):
    flags = ("--tracer", "fdg", "--channels", "ct,suv", "--orientation", "LPS")
    image = Volume(np.arange(512, dtype=np.float32).reshape(8, 8, 8), Grid.axial((8,) * 3, [8] * 3))
    found = {}
    for name, labels in {"one": "2", "two": "2,3"}.items():
        add(stranger, *flags, "--name", name, "--lesion-labels", labels)
        model = Segmenters("cpu").get(name)
        predicted = model.predict(image, image, threshold_suv=4, mirror=False, progress=silent)
        found[name] = predicted(np.argwhere(image.voxels))

    np.testing.assert_allclose(found["two"][:, 2], found["one"][:, 2:].sum(axis=1))


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--channels", "suv"], 1, "one word for each"),
        (["--channels", "ct,ct"], 1, "with the PET among them"),
        (["--channels", "mri,suv"], 2, "'mri' will not do"),
        (["--lesion-labels", "3"], 1, "labels are 1 'ttb', 2 'norm'"),
        (["--name", "../up"], 2, "will not do"),
        (["--name", "starter"], 1, "is taken"),
        (["--folds", "1"], 1, "no fold '1', only 0"),
        (["--checkpoint", "checkpoint_best.pth"], 1, "no fold with a checkpoint_best.pth"),
    ],
)
def test_an_answer_that_does_not_fit_is_refused(add, recipe, flags, status, message):
    outcome = add(recipe, *flags)

    assert outcome.status == status
    assert message in outcome.err
    assert installed() == []


def test_a_zip_file_and_another_checkpoint_give_the_same_model(add, recipe, tmp_path):
    add(recipe)
    (recipe / "fold_0" / "checkpoint_final.pth").rename(recipe / "fold_0" / "checkpoint_best.pth")
    archive = zipped(recipe, tmp_path / "export.zip", f"{recipe.parent.name}/{recipe.name}")

    outcome = add(archive, "--checkpoint", "checkpoint_best.pth")

    assert "is installed already" in outcome.out


def test_a_name_and_version_mean_one_model(add, recipe):
    add(recipe, "--name", "site", "--version", "1")

    outcome = add(recipe, "--name", "site", "--version", "1", "--threshold", "4")

    assert outcome.status == 1
    assert "Another model is installed as site@1" in outcome.err


def test_a_manifest_is_taken_as_it_is_but_cannot_steer_paths_or_terminals(add, recipe, library):
    changes = {"name": "../../Site \x1b[2J", "version": "/1", "simulated": True}
    read_manifest(recipe).model_copy(update=changes).save(recipe / MANIFEST_NAME)
    (recipe / "training.json").write_text("{}")

    outcome = add(recipe)

    assert (library / "segmentation" / "site-2j@1" / "training.json").exists()
    assert "\x1b" not in outcome.out
    assert "does not take over: it was trained on simulated scans" in outcome.out


def test_a_folder_of_several_models_asks_for_one(add, recipe):
    shutil.copytree(recipe, recipe.with_name("nnUNetTrainer__nnUNetPlans__2d"))

    assert "holds several models" in add(recipe.parent).err


def test_a_checkpoint_that_would_run_code_is_not_installed(add, recipe, tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    edit_checkpoints(recipe, lambda checkpoint: checkpoint.update(logging=Payload()))

    assert "more than plain weights" in add(recipe).err
    assert not (tmp_path / "ran").exists()


def test_a_model_too_slow_for_the_time_limit_does_not_take_over(petpacs, tmp_path, monkeypatch):
    monkeypatch.setenv("PETPACS_JOBS__TIME_LIMIT_SECONDS", "0.001")
    changes = {"channel_names": ["PET"], "labels": ONE_LABEL, "spacing_mm": (20, 20, 20)}
    model = tiny_model(tmp_path / "FDG", **changes)

    outcome = petpacs("models", "add", model, "--channels", "suv")

    assert outcome.status == 0
    assert "In use for FDG: starter" in outcome.out
    assert "does not take over: a scan would pass jobs.time_limit_seconds" in outcome.out
    assert "run `petpacs models use fdg@" in outcome.out

    monkeypatch.delenv("PETPACS_JOBS__TIME_LIMIT_SECONDS")

    assert "In use for FDG: fdg@" in petpacs("models", "add", model, "--channels", "suv").out


@pytest.fixture(scope="module")
def starter_with_a_ct(tmp_path_factory):
    """Its first channel is new, and has no effect. Its records do not say which is which."""
    model = copy_with_checkpoints(STARTER_FOLDER, tmp_path_factory.mktemp("two") / "starter-ct")

    def widen(checkpoint):
        checkpoint["inference_allowed_mirroring_axes"] = (0, 1, 2)
        for name, weight in checkpoint["network_weights"].items():
            if weight.ndim == 5 and weight.shape[1] == 1:
                checkpoint["network_weights"][name] = torch.cat([0 * weight, weight], dim=1)

    def plan_for_two(plans):
        plans["foreground_intensity_properties_per_channel"]["1"] = {}
        for key in ("normalization_schemes", "use_mask_for_norm"):
            plans["configurations"][CONFIGURATION][key] *= 2

    edit_checkpoints(model, widen)
    edit_json(model / "plans.json", plan_for_two)
    edit_json(
        model / "dataset.json", lambda dataset: dataset["channel_names"].update({"1": "noNorm"})
    )
    edit_json(model / MANIFEST_NAME, lambda manifest: manifest.update(channels=["log1p_suv", "ct"]))
    return model


def test_installing_catches_swapped_channels_on_simulated_patients(petpacs, starter_with_a_ct):
    outcome = petpacs("models", "add", starter_with_a_ct)

    assert outcome.status == 1
    assert "FAILED  Its channels are swapped" in outcome.out
    assert "with --channels ct,log1p_suv." in outcome.out
    assert installed() == []


def test_check_catches_them_on_the_sites_scans(petpacs, starter_with_a_ct, tmp_path):
    write_dicom(simulate(3, Tracer.FDG, spacing_mm=(8, 8, 8), lesion_count=20), tmp_path / "scans")
    command = ("models", "check", starter_with_a_ct, "--scans", tmp_path / "scans")

    outcome, other_tracer = petpacs(*command), petpacs(*command, "--tracer", "psma")

    assert (outcome.status, other_tracer.status) == (1, 1)
    assert "FAILED  Its channels are swapped" in outcome.out
    assert "There is no usable PSMA PET/CT for it" in other_tracer.out


def test_check_passes_over_a_version_for_which_the_site_has_no_scan(petpacs, tmp_path):
    for tracer in Tracer:
        install_tiny("site", version=tracer, tracers=tracer, ct=False)
    write_dicom(
        simulate(3, Tracer.PSMA, spacing_mm=(12, 12, 12), with_ct=False), tmp_path / "scans"
    )

    outcome = petpacs("models", "check", "site", "--scans", tmp_path / "scans")

    assert outcome.status == 0
    assert "There is no usable FDG PET for it.\nChecking site@psma\n" in outcome.out
    assert "On whole scans, it agrees with nnU-Net's predictor" in outcome.out
