"""The whole chain in a tiny form: simulate, train, install, serve and evaluate."""

import csv
import json
import os
import re
import shutil

import numpy as np
import pytest
import torch
from filelock import FileLock
from pydicom.uid import SegmentationStorage
from safetensors.torch import load_file
from typer.testing import CliRunner

from petpacs.cli.main import app
from petpacs.config.errors import PetpacsError
from petpacs.config.models_folder import MODELS_VARIABLE
from petpacs.config.tracer import Tracer
from petpacs.training.segmenter.nnunet.trainer import Trainer
from petpacs.training.segmenter.provenance import Provenance
from petpacs.training.simulator.dicom import to_dicom
from petpacs.training.simulator.patient import simulate
from petpacs.worker.images.nifti import read_nifti
from petpacs.worker.segmentation import library
from petpacs.worker.segmentation.manifest import read_manifest
from petpacs.worker.segmentation.weights import read_folds
from tests.support import service
from tests.support.peers import Pacs, send
from tests.support.waiting import wait_for

VOXEL_MM = 14
SCHEDULE = ("--preset", "small", "--epochs", 2, "--steps-per-epoch", 4, "--device", "cpu")
OPTIONS = (*SCHEDULE, "--folds", 2, "--voxel-mm", 20, "--name", "tiny")


def petpacs(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def simulated(folder, count, seed):
    flags = ("--tracer", "psma", "--format", "deep-psma", "--voxel-mm", VOXEL_MM, "--lesions", 20)
    petpacs("simulate", folder, *flags, "--count", count, "--seed", seed)
    return folder


def rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def weights(model, fold):
    return load_file(model / f"fold_{fold}" / "weights.safetensors")


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return simulated(tmp_path_factory.mktemp("cases"), count=3, seed=0)


@pytest.fixture(scope="module")
def run(tmp_path_factory, cases):
    out = tmp_path_factory.mktemp("run")
    petpacs("train", "segmenter", cases, "--out", out, *OPTIONS)
    return out


@pytest.fixture
def unfinished(tmp_path, run):
    """The run as it was before its second fold began."""
    out = shutil.copytree(run, tmp_path / "run")
    for folder in list(out.rglob("fold_1")):
        shutil.rmtree(folder)
    return out


def test_the_model_follows_the_recipe_and_says_what_it_learnt_from(run, cases):
    manifest = read_manifest(run / "psma")
    dataset = json.loads((run / "psma" / "dataset.json").read_text())
    log = "".join(path.read_text() for path in run.rglob("training_log_*"))

    assert (manifest.name, manifest.simulated) == ("tiny-psma", True)
    assert manifest.trained_on == "3 simulated PSMA scans (small preset)"
    assert manifest.thresholds == {Tracer.PSMA: 3}
    assert dataset["channel_names"] == {"0": "noNorm", "1": "CT"}
    assert dataset["labels"] == {"background": 0, "ttb": 1, "norm": 2}
    highest = [read_nifti(path).voxels.max() for path in run.rglob("*_0000.nii.gz")]
    highest_suv = [read_nifti(path).voxels.max() for path in cases.rglob("PET.nii.gz")]
    assert sorted(highest) == pytest.approx(np.sort(highest_suv) / 3)
    # The record of each fold must be what nnU-Net really gave it.
    counts = sorted(map(int, re.findall(r"This split has (\d) training", log)))
    assert counts == sorted(map(len, Provenance.read(run / "psma").folds.values())) == [1, 2]
    assert not any("psma-000" in path.read_text() for path in run.rglob("*.json"))
    assert (run / "work").stat().st_mode & 0o077 == 0
    assert "nnUNet_raw" not in os.environ


def test_a_stopped_run_resumes_to_the_same_weights(unfinished, run, cases, monkeypatch):
    def stop_in_second_epoch(trainer):
        if trainer.current_epoch == 1:
            raise InterruptedError

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "on_validation_epoch_start", stop_in_second_epoch)
        with pytest.raises(InterruptedError):
            petpacs("train", "segmenter", cases, "--out", unfinished, *OPTIONS)
    assert list(Provenance.read(unfinished / "psma").folds) == ["fold_0"]

    output = petpacs("train", "segmenter", cases, "--out", unfinished, *OPTIONS)

    assert re.findall(r"fold \d, epoch \d", output) == ["fold 1, epoch 2"]
    torch.testing.assert_close(
        weights(unfinished / "psma", 1), weights(run / "psma", 1), rtol=0, atol=2e-3
    )


def test_a_checkpoint_cannot_run_code(unfinished, cases):
    class Planted:
        def __reduce__(self):
            return os.mkdir, (str(unfinished / "ran"),)

    (results,) = (unfinished / "work").rglob("fold_0")
    (folder := results.with_name("fold_1")).mkdir()
    torch.save(Planted(), folder / "checkpoint_latest.pth")

    with pytest.raises(PetpacsError, match="holds more than a checkpoint does"):
        petpacs("train", "segmenter", cases, "--out", unfinished, *OPTIONS)

    assert not (unfinished / "ran").exists()


def test_a_run_is_never_mixed_with_another(unfinished, cases, tmp_path):
    def refusal(cases, out, *more):
        with pytest.raises(PetpacsError) as refused:
            petpacs("train", "segmenter", cases, "--out", out, *OPTIONS, *more)
        return str(refused.value)

    fewer = shutil.copytree(cases, tmp_path / "fewer", ignore=shutil.ignore_patterns("*0002"))

    assert "other options: epochs was 2" in refusal(cases, unfinished, "--epochs", 3)
    assert "other PSMA scans" in refusal(fewer, unfinished)
    assert "neither empty nor a run" in refusal(cases, fewer)
    with FileLock(unfinished / "work" / "psma" / "fold_1.lock"):
        assert "Another process is training PSMA, fold 1" in refusal(cases, unfinished, "--fold", 1)


def test_fine_tuning_starts_from_the_model_and_remembers_its_cases(run, tmp_path):
    new_cases, tuned = simulated(tmp_path / "cases", count=1, seed=7), tmp_path / "run" / "psma"

    petpacs(
        *("train", "segmenter", new_cases, "--out", tuned.parent, *SCHEDULE),
        *("--fine-tune", run / "psma", "--seed", 5, "--preset", "full", "--folds", 1),
    )

    before, after = weights(run / "psma", 0), weights(tuned, "all")
    for name in (name for name in before if before[name].ndim == 5):
        assert torch.cosine_similarity(before[name].flatten(), after[name].flatten(), 0) > 0.98
    assert any(not torch.equal(before[name], after[name]) for name in before)
    assert read_folds(tuned)[0].training.mirror_axes == (0, 1, 2)
    assert read_manifest(tuned).trained_on.endswith(
        "starting from tiny-psma, trained on 3 simulated PSMA scans (small preset)"
    )
    assert len(Provenance.read(tuned).digests) == 1 + 3


def test_the_installed_model_is_served_once_it_is_chosen(run, tmp_path, monkeypatch):
    monkeypatch.setenv(MODELS_VARIABLE, str(tmp_path / "models"))
    images = to_dicom(simulate(9, Tracer.PSMA, spacing_mm=(VOXEL_MM,) * 3))

    petpacs("models", "add", run / "psma", "--skip-check")
    assert library.choose(library.AUTOMATIC, Tracer.PSMA) == library.STARTER_FOLDER
    assert Provenance.read(library.find("tiny-psma")) == Provenance.read(run / "psma")
    petpacs("models", "use", "tiny-psma")
    with (
        Pacs() as pacs,
        service.petpacs(
            *("serve", "--data-dir", tmp_path / "data", "--dicom-port", 0, "--http-port", 0),
            *("--send-to", pacs.address, "--quiet-seconds", 0.2),
            log_file=tmp_path / "log",
            environment={"PETPACS_INTAKE__INCOMPLETE_FACTOR": "500"},
        ) as server,
    ):
        # With the CT first, no job can start without it.
        send(server.dicom_port, sorted(images, key=lambda image: image.Modality))
        server.wait_for_log("running: on worker")
        (seg,) = wait_for(
            lambda: [each for each in pacs.stored if each.SOPClassUID == SegmentationStorage]
        )

    assert seg.SegmentSequence[0].SegmentAlgorithmName == "tiny-psma"


def test_cases_that_were_trained_on_are_set_apart(run, cases, tmp_path):
    mixed = simulated(tmp_path / "cases", count=1, seed=8)
    shutil.copytree(cases / "psma-0000", mixed / "=<b>renamed")
    evaluate = ("evaluate", "segmenter", run, mixed, "--out", report := tmp_path / "report")

    output = petpacs(*evaluate)

    assert "trained on the patients of 1 of these 2 cases" in output
    each = {(row["Case"], row["Method"]): row for row in rows(report / "cases.csv")}
    new = each["psma-0008/PSMA", "plain threshold"]
    hot = read_nifti(mixed / "psma-0008" / "PSMA" / "PET.nii.gz").voxels >= 3
    truth = read_nifti(mixed / "psma-0008" / "PSMA" / "TTB.nii.gz").voxels
    assert float(new["Dice"]) == pytest.approx(2 * truth.sum() / (hot.sum() + truth.sum()))
    assert (new["Data"], new["Trained on"]) == ("simulated", "no")
    assert each["'=<b>renamed/PSMA", "model, refined"]["Trained on"] == "yes"
    assert rows(report / "summary.csv")[0]["Dice"] == new["Dice"]
    page = (report / "report.html").read_text()
    assert "<b>" not in page
    assert page.count("data:image/png") == 4

    shutil.rmtree(mixed / "psma-0008")
    assert "trained on the patients" not in petpacs(*evaluate, "--cross-validate")


def test_the_starter_is_evaluated_too(tmp_path):
    flags = ("--format", "deep-psma", "--voxel-mm", 8, "--no-ct")
    petpacs("simulate", tmp_path / "cases", *flags, "--lesions", 0, "--seed", 1001)
    evaluate = ("evaluate", "segmenter", "starter", tmp_path / "cases", "--out", tmp_path / "out")

    petpacs(*evaluate)

    summary = {row["Method"]: row for row in rows(tmp_path / "out" / "summary.csv")}
    refined, plain = summary["model, refined"], summary["plain threshold"]
    assert refined["Dice"] == ""
    assert float(refined["False positive, mL"]) < float(plain["False positive, mL"]) / 2
    with pytest.raises(PetpacsError, match="no folds whose cases are known"):
        petpacs(*evaluate, "--cross-validate")
