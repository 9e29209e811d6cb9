"""Plans that the engine leaves to nnU-Net's own predictor."""

import numpy as np
import pytest

from benchmarks.stock import StockPredictor
from petpacs.config.progress import silent
from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.segmentation.installation.description import Answers, describe
from petpacs.worker.segmentation.manifest import MANIFEST_NAME
from petpacs.worker.segmentation.models import Segmenters
from tests.support.models import edit_json, replan, tiny_model
from tests.worker.segmentation.test_engine import random_channels


def two_dimensional(model):
    def flatten(stage):
        stage.update(patch_size=[24, 24], spacing=[7, 7])
        stage["architecture"]["arch_kwargs"].update(
            conv_op="torch.nn.Conv2d",
            norm_op="torch.nn.InstanceNorm2d",
            kernel_sizes=[[3, 3]] * 2,
            strides=[[1, 1], [2, 2]],
        )

    replan(model, flatten, mirror_axes=(0, 1))


def torch_resampling(model):
    def resample(stage):
        for use in ("data", "seg", "probabilities"):
            stage[f"resampling_fn_{use}"] = "resample_torch_fornnunet"
            stage[f"resampling_fn_{use}_kwargs"] = {"is_seg": use == "seg", "num_threads": 1}

    replan(model, resample)


def regions(model):
    labels = {"background": 0, "uptake": [1, 2], "tumour": 1}
    edit_json(model / "dataset.json", lambda d: d.update(labels=labels, regions_class_order=[2, 1]))
    replan(model, lambda stage: None)


@pytest.mark.parametrize("change", [two_dimensional, torch_resampling, regions])
def test_such_a_model_finds_the_lesions_that_nnunet_finds(tmp_path, change):
    change(tiny_model(tmp_path))
    answers = Answers(tracers="fdg", channels="suv,ct", lesion_labels="1", orientation="LPS")
    describe(tmp_path, answers).save(tmp_path / MANIFEST_NAME)
    channels, spacing_mm = random_channels((6, 16, 20)), (8, 6, 6)
    suv, ct_hu = (Volume(channel, Grid.axial(channel.shape, spacing_mm)) for channel in channels)

    predicted = (
        Segmenters("cpu")
        .get(str(tmp_path))
        .predict(suv, ct_hu, threshold_suv=1, mirror=False, progress=silent)
    )

    classes = predicted(np.argwhere(np.ones(suv.grid.shape)))
    lesions = StockPredictor(tmp_path, mirror=False).labels(channels, spacing_mm).ravel() == 1
    assert 0.02 < lesions.mean() < 0.98
    np.testing.assert_allclose(classes.sum(axis=1), 1, atol=1e-5)
    found = classes[:, 1] > 0.5 if change is regions else classes.argmax(axis=1) == 1
    np.testing.assert_array_equal(found, lesions)
