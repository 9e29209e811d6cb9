import shutil
from dataclasses import replace
from pathlib import Path

import httpx
import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from sklearn.metrics import roc_auc_score

from petpacs.config.errors import ModelError, RefusedError
from petpacs.config.models_folder import MODELS_VARIABLE
from petpacs.config.progress import silent
from petpacs.dicom_sr.subtype.steps import Step
from petpacs.training.subtype.diagnosis import Diagnosis
from petpacs.training.subtype.evaluation import evaluate
from petpacs.training.subtype.examples import Batch
from petpacs.training.subtype.recipe import Recipe
from petpacs.training.subtype.run_folder import RunFolder
from petpacs.training.subtype.split import TESTS, Split
from petpacs.training.subtype.train import Trainer
from petpacs.worker.segmentation.device import Device
from petpacs.worker.subtype.folder import WEIGHTS_FILE, read_card, read_model
from petpacs.worker.subtype.network import UNSEEN_MAKER, Architecture
from tests.training.subtype.conftest import SIZE_PX, petpacs, read_csv, write_csv

TINY = Recipe(
    architecture=Architecture(backbone="test_resnet", image_size_px=SIZE_PX, focus=True),
    pretrained=False,
    lesion_guidance=True,
    learning_rates=(1e-3, 1e-4),
    epochs=2,
    external_site="F",
)
TINY_OPTIONS = (
    "--backbone=test_resnet",
    f"--image-size={SIZE_PX}",
    "--no-pretrained",
    "--epochs=1",
)


def train(patients, folder, recipe=TINY, log=print, device="cpu"):
    return Trainer(patients, Device.named(device), silent, log).train(RunFolder(folder), recipe)


def unmarked(patients):
    return [replace(each, scan=replace(each.scan, simulated=False)) for each in patients]


@pytest.fixture(scope="module")
def trained(patients, tmp_path_factory):
    train(patients, folder := tmp_path_factory.mktemp("trained"))
    return folder


def test_the_commands_train_evaluate_and_install(rows, tmp_path, monkeypatch):
    monkeypatch.setenv(MODELS_VARIABLE, str(tmp_path / "models"))
    hostile = {"F": "<b>Süd</b> [red]$x^$", "A": "=1+1"}
    rows = [row | {"site": hostile.get(row["site"], row["site"])} for row in rows]
    table, model, out = write_csv(tmp_path / "t.csv", rows), tmp_path / "model", tmp_path / "report"
    printed = petpacs(
        *("train", "subtype", table, "--out", model, *TINY_OPTIONS, "--learning-rate=1e-3"),
        *("--external-site", hostile["F"], "--compare-backbone=test_convnext"),
        *("--ablations", "--shuffles=2"),
    )
    assert f"site {hostile['F']}." in printed
    truth = Path(rows[0]["images"]).parents[1] / "truth.csv"
    petpacs("evaluate", "subtype", model, table, "--out", out, "--truth", truth)

    page = (out / "report.html").read_text("utf-8")
    assert "<b>" not in page
    assert "&lt;b&gt;Süd" in page
    assert "Simulated patients." in page
    assert page.count("<img") == page.count('src="data:image/png') == 5
    tables = {path.stem: read_csv(path) for path in out.glob("*.csv")}
    assert {row["Data"] for table in tables.values() for row in table} == {"simulated"}
    assert "'=1+1" in {row["Site"] for row in tables["predictions"]}
    assert len({row["Model"] for row in tables["ablations"]}) == 10
    *shuffled, overall = tables["shuffled_labels"]
    assert {row["Shuffles"] for row in shuffled} == {"2"}
    assert any(row["Lowest"] != row["Highest"] for row in shuffled)
    means = [float(row["Mean AUC"]) for row in shuffled]
    assert float(overall["Mean AUC"]) == pytest.approx(sum(means) / len(means))

    internal = [row for row in tables["predictions"] if row["Cohort"] == "internal test"]
    auc = roc_auc_score(
        [row["Biopsy"] == "HL" for row in internal], [float(row["HL vs NHL"]) for row in internal]
    )
    card = read_card(model)
    assert float(tables["metrics"][0]["AUC"]) == pytest.approx(auc)
    assert card.steps[Step.HODGKIN_OR_NOT].validation[0].auc.value == pytest.approx(auc)
    assert card.simulated
    assert "never runs on real ones" in petpacs("models", "add", model)


def test_a_resumed_run_gives_the_very_same_model(patients, trained, tmp_path):
    lines = []

    def interrupt_in_the_second_grid_point(line):
        lines.append(line)
        if len(lines) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(patients, tmp_path, log=interrupt_in_the_second_grid_point)
    train(patients, tmp_path, log=lines.append)
    assert len(lines) == len(Step) * len(TINY.grid) * TINY.epochs
    assert read_model(tmp_path).fingerprint == read_model(trained).fingerprint
    assert not RunFolder(tmp_path).checkpoints.exists()


def test_test_patients_have_no_influence(patients, trained, tmp_path):
    groups = Split.draw(patients, "F", TINY.seed).apply(patients)
    tested = {patient for part in TESTS for patient in groups[part]}
    changed = [
        replace(
            each, values={}, manufacturer="CTI", scan=replace(each.scan, mips=each.scan.mips**2)
        )
        if each in tested
        else each
        for each in patients
    ]
    train(changed, tmp_path)
    weights = [load_file(folder / WEIGHTS_FILE) for folder in (tmp_path, trained)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    untested = {"steps": {step: {"validation"} for step in Step}}
    cards = [read_card(folder).model_dump(exclude=untested) for folder in (tmp_path, trained)]
    assert cards[0] == cards[1]


def test_a_run_is_never_overwritten_by_another(patients, trained, tmp_path):
    with pytest.raises(RefusedError, match="seed was 0"):
        train(patients, trained, TINY.model_copy(update={"seed": 1}))
    with pytest.raises(RefusedError, match="another cohort"):
        train(patients[:-1], trained)
    shutil.copy(trained / WEIGHTS_FILE, tmp_path)
    with pytest.raises(RefusedError, match="is not empty"):
        train(patients, tmp_path)


def test_training_stops_when_validation_stalls(patients, tmp_path):
    recipe = TINY.model_copy(update={"epochs": 50, "patience": 2, "learning_rates": (1e-3,)})
    for trial in train(patients, tmp_path, recipe).trials:
        aucs = [epoch.validation_auc for epoch in trial.epochs]
        assert aucs.index(max(aucs)) == len(aucs) - 3


def test_one_simulated_scan_makes_a_simulated_model(patients, tmp_path):
    recipe = TINY.model_copy(update={"epochs": 1, "learning_rates": (1e-3,), "external_site": None})
    one_site = [replace(each, site="A") for each in unmarked(patients)]
    train(one_site, tmp_path / "real", recipe)
    train([replace(patients[0], site="A"), *one_site[1:]], tmp_path / "mixed", recipe)
    real = read_card(tmp_path / "real")
    assert not real.simulated
    assert [each.cohort for each in real.steps[Step.HODGKIN_OR_NOT].validation] == ["internal test"]
    assert read_card(tmp_path / "mixed").simulated


def test_evaluation_refuses_what_would_mislead(patients, trained):
    cpu = torch.device("cpu")
    with pytest.raises(RefusedError, match="has real ones"):
        evaluate(RunFolder(trained), unmarked(patients), cpu)
    with pytest.raises(RefusedError, match="both sides"):
        evaluate(RunFolder(trained), [p for p in patients if p.diagnosis is Diagnosis.FL], cpu)


def test_makers_and_values_are_sometimes_hidden_and_masks_move_with_their_mips():
    torch.manual_seed(0)
    mips = torch.rand(400, 2, 4, 4).round()
    batch = Batch(mips, torch.full((400,), 2), torch.ones(400, 15, 2), mips.bool(), torch.ones(400))
    moved, makers, clinical, lesions, _ = batch.disturbed()
    assert torch.equal(moved, lesions)
    assert not torch.equal(moved, mips)
    assert set(makers.tolist()) == {2, UNSEEN_MAKER}
    assert torch.equal(clinical[..., 0], clinical[..., 1])
    assert {0, 14, 15} <= set(clinical[..., 1].sum(dim=1).tolist())


def test_guidance_without_masks_is_refused(patients, tmp_path):
    bare = [replace(p, scan=replace(p.scan, lesions=p.scan.lesions & False)) for p in patients]
    with pytest.raises(RefusedError, match="needs masks"):
        train(bare, tmp_path)


def test_unusable_weights_leave_no_run_behind(patients, tmp_path):
    (weights := tmp_path / "model.safetensors").write_bytes(b"damaged")
    with pytest.raises(ModelError, match="--weights"):
        train(patients, tmp_path / "run", TINY.model_copy(update={"pretrained": weights}))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("from_file", [False, True])
def test_a_pretrained_backbone_is_loaded_and_fine_tuned(patients, from_file, tmp_path):
    try:
        published = Path(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    except (OSError, httpx.HTTPError) as error:
        pytest.skip(f"The model hub cannot be reached: {type(error).__name__}.")
    recipe = Recipe(
        architecture=Architecture(backbone="resnet18.a1_in1k", image_size_px=SIZE_PX),
        pretrained=published if from_file else True,
        frozen_stages=4,
        learning_rates=(1e-4,),
        epochs=1,
        batch_size=32,
    )
    train(patients, tmp_path, recipe)
    before, after = load_file(published), load_file(tmp_path / WEIGHTS_FILE)

    def change(name):
        return (after[f"{Step.HODGKIN_OR_NOT}.backbone.{name}"] - before[name]).abs().max()

    assert change("conv1.weight") == change("layer3.1.conv2.weight") == 0
    assert 0 < change("layer4.1.conv2.weight") < 1e-3


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device.")
def test_a_model_trained_on_a_gpu_runs_on_a_cpu(patients, tmp_path):
    train(patients, tmp_path, device="cuda")
    outcome = evaluate(RunFolder(tmp_path), patients, torch.device("cpu"))
    on_gpu = outcome.model.card.steps[Step.HODGKIN_OR_NOT].validation[0].auc.value
    assert outcome.full(outcome.tests[0]).auc().value == pytest.approx(on_gpu, abs=0.06)
