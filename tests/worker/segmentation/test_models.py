"""Model folders as users bring them."""

import shutil
from pathlib import Path

import pytest
import torch

from benchmarks.stock import write_checkpoint
from petpacs.config.errors import ModelError
from petpacs.config.tracer import Tracer
from petpacs.training.plans import CONFIGURATION
from petpacs.worker.segmentation.manifest import MANIFEST_NAME, read_manifest
from petpacs.worker.segmentation.models import STARTER, STARTER_FOLDER, Segmenters
from petpacs.worker.segmentation.plan import Plan
from petpacs.worker.segmentation.weights import read_folds
from tests.support.models import edit_checkpoints, edit_json, tiny_model


@pytest.fixture
def model(tmp_path):
    return tiny_model(tmp_path / "Dataset801")


def load(folder):
    return Segmenters("cpu").get(str(folder))


def test_the_starter_is_small_and_says_what_it_was_trained_on():
    manifest = load(STARTER).manifest

    assert manifest.simulated
    assert "simulated" in manifest.trained_on
    assert sum(path.stat().st_size for path in STARTER_FOLDER.rglob("*")) < 10e6


def test_the_deep_psma_recipe_is_recognised(model):
    manifest = load(model).manifest

    assert manifest.name == "Dataset801"
    assert manifest.channels == ("suv_over_threshold", "ct")
    assert manifest.thresholds == {Tracer.PSMA: 3, Tracer.FDG: "liver"}
    assert manifest.refinement.distance_mm == 7


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_saved_on_windows_is_read(model, encoding):
    manifest = read_manifest(model).model_copy(update={"trained_on": "scans from Zürich"})
    (model / MANIFEST_NAME).write_text(manifest.model_dump_json(indent=1), encoding, newline="\r\n")

    assert read_manifest(model) == manifest


def test_the_fingerprint_follows_the_weights(model, tmp_path):
    same, other = shutil.copytree(model, tmp_path / "copy"), tiny_model(tmp_path / "b", folds=2)

    fingerprints = [load(folder).engine.fingerprint for folder in (model, same, other)]

    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


@pytest.mark.filterwarnings("ignore:Detected old nnU-Net plans", "ignore:Network class")
@pytest.mark.parametrize("architecture", ["PlainConvUNet", "ResidualEncoderUNet"])
def test_plans_of_older_nnunet_versions_load(model, architecture):
    def make_old(plans):
        stage = plans["configurations"][CONFIGURATION]
        del stage["architecture"]
        stage.update(
            UNet_class_name=architecture,
            UNet_base_num_features=8,
            unet_max_num_features=16,
            n_conv_per_stage_encoder=[1, 1],
            n_conv_per_stage_decoder=[1],
            num_pool_per_axis=[1, 1, 1],
            pool_op_kernel_sizes=[[1, 1, 1], [2, 2, 2]],
            conv_kernel_sizes=[[3, 3, 3]] * 2,
        )

    edit_json(model / "plans.json", make_old)
    network = Plan.read(model, CONFIGURATION).build_network()
    write_checkpoint(network, model / "fold_0")

    assert type(network).__name__ == architecture
    assert load(model).needs_ct


def test_a_checkpoint_cannot_run_code(model, tmp_path):
    marker = tmp_path / "ran"

    class Payload:
        def __reduce__(self):
            return Path.touch, (marker,)

    torch.save({"network_weights": Payload()}, model / "fold_0" / "checkpoint_final.pth")

    with pytest.raises(ModelError, match="more than plain weights"):
        load(model)
    assert not marker.exists()


def test_the_prefixes_of_compiled_and_distributed_training_are_dropped(model):
    def wrap(checkpoint):
        weights = checkpoint["network_weights"]
        checkpoint["network_weights"] = {f"module._orig_mod.{k}": v for k, v in weights.items()}

    names = set(read_folds(model)[0].tensors)
    edit_checkpoints(model, wrap)

    assert set(read_folds(model)[0].tensors) == names


def with_tensor(name):
    extra = {name: torch.ones(1)}
    return lambda model: edit_checkpoints(model, lambda c: c["network_weights"].update(extra))


def in_plans(**changes):
    def change(plans):
        stage = plans["configurations"][CONFIGURATION]
        stage["previous_stage"] = None
        for table in (stage, stage["architecture"], stage["architecture"]["arch_kwargs"]):
            table.update({key: value for key, value in changes.items() if key in table})

    return lambda model: edit_json(model / "plans.json", change)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "neither installed nor a folder"),
        (lambda m: (m / "dataset.json").unlink(), "not an nnU-Net model folder"),
        (lambda m: (m / "plans.json").write_text("{"), "plans.json is not valid"),
        (lambda m: shutil.rmtree(m / "fold_0"), "has no fold"),
        (lambda m: (m / "fold_0" / "checkpoint_final.pth").write_bytes(b""), "cannot be read"),
        (lambda m: (m / "fold_0" / "weights.safetensors").write_bytes(b"x"), "cannot be read"),
        (lambda m: (m / MANIFEST_NAME).write_text("{}"), "not valid, at name"),
        (lambda m: shutil.copy(STARTER_FOLDER / MANIFEST_NAME, m), "does not fit its network"),
        (
            lambda m: edit_json(m / "dataset.json", lambda d: d["labels"].update(liver=3)),
            "does not follow the DEEP-PSMA recipe",
        ),
        (
            lambda m: (m / "fold_0" / "checkpoint_final.pth").write_text("version https://git-lfs"),
            "git lfs pull",
        ),
        (lambda m: torch.save([1], m / "fold_0" / "checkpoint_final.pth"), "cannot be read"),
        (with_tensor("encoder.stages.0.attention.weight"), "layer that its plans do not describe"),
        (in_plans(previous_stage="3d_lowres"), "second stage of a cascade"),
        (in_plans(features_per_stage=[8, 24]), "do not fit its plans"),
        (in_plans(features_per_stage=[8]), "no valid network"),
        (in_plans(normalization_schemes=["Own", "CTNormalization"]), "normalisation of its own"),
        (in_plans(patch_size=[512] * 3), "tiles of more than"),
        (in_plans(spacing=[0.004] * 3), "voxels under 0.3 mm"),
        (in_plans(preprocessor_name="Own"), "preprocessor of its own"),
        (in_plans(resampling_fn_data="own"), "resampler of its own"),
        (in_plans(network_class_name="builtins.print"), "names code outside"),
        (in_plans(nonlin="torch.nn.modules.module.warnings.warn"), "names code outside"),
    ],
)
def test_an_unusable_folder_is_explained(model, damage, message):
    damage(model)

    with pytest.raises(ModelError, match=message):
        load(model)
