"""The engine against nnU-Net's own predictor."""

from itertools import product
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from nnunetv2.inference.sliding_window_prediction import compute_steps_for_sliding_window
from scipy import ndimage

from benchmarks.stock import StockPredictor, copy_with_checkpoints, write_checkpoint
from petpacs.config.errors import ModelError, SettingsError
from petpacs.config.tracer import Tracer
from petpacs.training.plans import CONFIGURATION
from petpacs.training.simulator.patient import simulate
from petpacs.worker.images.pet import read_pet
from petpacs.worker.segmentation import engine as engine_module
from petpacs.worker.segmentation.device import Device
from petpacs.worker.segmentation.engine import Engine
from petpacs.worker.segmentation.ensemble import Ensemble
from petpacs.worker.segmentation.models import STARTER_FOLDER
from petpacs.worker.segmentation.plan import Plan
from tests.support.models import edit_json, tiny_model

CPU = Device(torch.device("cpu"), torch.float32)


def random_channels(shape):
    """Smooth, with an empty border for nnU-Net to crop."""
    rng = np.random.default_rng(0)
    pet, ct = (ndimage.gaussian_filter(rng.normal(size=shape), 1) for _ in range(2))
    return [
        np.pad(c, ((2, 0), (1, 3), (0, 0))).astype(np.float32) for c in (np.exp(6 * pet), 3e3 * ct)
    ]


def all_probabilities(engine, channels, spacing_mm, mirror=False):
    everywhere = np.ones(channels[0].shape, bool)
    prediction = engine.predict(channels, spacing_mm, everywhere, mirror=mirror)
    probabilities = prediction.probabilities(np.argwhere(everywhere))
    return probabilities.T.reshape(-1, *everywhere.shape)[:, 2:, 1:-3]


@pytest.fixture
def on_the_stock_grid(monkeypatch):
    def regular_grid(wanted, positions, shape, tile_shape):
        return list(product(*compute_steps_for_sliding_window(shape, tile_shape, 0.5)))

    monkeypatch.setattr(engine_module, "place_tiles", regular_grid)


def transposed(plans):
    plans["transpose_forward"], plans["transpose_backward"] = [1, 2, 0], [2, 0, 1]


def masked_z_score(plans):
    stage = plans["configurations"][CONFIGURATION]
    stage["normalization_schemes"][0], stage["use_mask_for_norm"][0] = "ZScoreNormalization", True


@pytest.mark.parametrize(
    ("shape", "spacing_mm", "change", "mirror"),
    [
        pytest.param((60, 40, 50), (6.5, 5, 4.3), None, False, id="many tiles"),
        pytest.param((20, 18, 30), (5, 5, 8), None, True, id="padded and mirrored"),
        pytest.param((40, 24, 30), (9, 7, 7), None, False, id="no resampling"),
        pytest.param((23, 50, 50), (17, 4, 4), None, False, id="thick slices"),
        pytest.param((40, 50, 30), (4, 6.5, 8), transposed, False, id="transposed"),
        pytest.param((40, 30, 30), (8, 6, 6), masked_z_score, False, id="masked z-score"),
    ],
)
@pytest.mark.usefixtures("on_the_stock_grid")
def test_the_same_tiles_give_the_stock_probabilities(tmp_path, shape, spacing_mm, change, mirror):
    model = tiny_model(tmp_path, folds=2)
    if change:
        edit_json(model / "plans.json", change)
    channels = random_channels(shape)

    ours = all_probabilities(Engine(Ensemble.read(model), CPU), channels, spacing_mm, mirror)

    stock = StockPredictor(model, mirror=mirror).probabilities(channels, spacing_mm)[:, 2:, 1:-3]
    assert stock.std() > 0.05
    assert np.median(abs(ours - stock)) < 2e-4
    # nnU-Net sums in half precision, in which the weights at the scan's outer edges underflow.
    inner = tuple(slice(size // 8, -size // 8) for size in shape)
    assert abs(ours - stock)[:, *inner].max() < 0.003


@pytest.fixture(scope="module")
def stock_starter(tmp_path_factory):
    folder = copy_with_checkpoints(STARTER_FOLDER, tmp_path_factory.mktemp("stock") / "starter")
    return StockPredictor(folder, mirror=False)


KNOWN_MISS = pytest.mark.xfail(
    reason="96% and 0.95: the starter's answer on this scan depends on where its tiles lie",
    raises=AssertionError,
    strict=True,
)


@pytest.mark.parametrize(
    "scan", [Tracer.FDG, Tracer.PSMA, pytest.param("sts-001-raw", marks=KNOWN_MISS)]
)
def test_placed_tiles_agree_with_the_stock_predictor_on_trained_weights(
    stock_starter, real_data, scan
):
    if isinstance(scan, Tracer):
        suv = simulate(5, scan, lesion_count=15, with_ct=False).suv
    else:
        suv = read_pet(sorted((real_data(scan) / "image").iterdir())).suv.oriented()
    channels, spacing_mm, hot = [np.log1p(suv.voxels)], suv.grid.spacing_mm, suv.voxels >= 4

    prediction = Engine(Ensemble.read(STARTER_FOLDER), Device.named("cpu")).predict(
        channels, spacing_mm, hot, mirror=False
    )

    ours = prediction.probabilities(np.argwhere(hot)).argmax(axis=1)
    stock = stock_starter.labels(channels, spacing_mm)[hot]
    assert np.mean(ours == stock) > 0.98
    assert np.sum(stock == 1) * suv.grid.voxel_ml > 20
    assert 2 * np.sum((ours == 1) & (stock == 1)) / (np.sum(ours == 1) + np.sum(stock == 1)) > 0.97


@pytest.mark.parametrize(
    "device",
    [
        pytest.param(Device(torch.device("cpu"), torch.bfloat16), id="bfloat16"),
        pytest.param(Device(torch.device("cuda"), torch.float16), id="cuda", marks=pytest.mark.gpu),
    ],
)
def test_reduced_precision_changes_little(tmp_path, device):
    if device.place.type == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    model, channels = tiny_model(tmp_path), random_channels((28, 20, 24))

    exact, reduced = (
        all_probabilities(Engine(Ensemble.read(model), d), channels, (9, 7, 7))
        for d in (CPU, device)
    )

    assert 0 < abs(exact - reduced).max() < 0.05


def test_a_scan_without_uptake_needs_no_tile(tmp_path):
    channels = random_channels((30, 30, 30))
    nowhere = np.zeros(channels[0].shape, bool)

    engine, progress = Engine(Ensemble.read(tiny_model(tmp_path)), CPU), Mock()

    prediction = engine.predict(channels, (5, 5, 5), nowhere, mirror=True, progress=progress)

    progress.assert_called_once_with("Segmenting", 0, 0)
    assert prediction.probabilities(np.argwhere(nowhere)).shape == (0, 3)


def test_output_that_is_not_finite_is_an_error_and_not_an_empty_result(tmp_path):
    model = tiny_model(tmp_path)
    network = Plan.read(model, CONFIGURATION).build_network()
    next(network.parameters()).data.fill_(np.nan)
    write_checkpoint(network, model / "fold_0")

    with pytest.raises(ModelError, match="not finite"):
        all_probabilities(
            Engine(Ensemble.read(model), CPU), random_channels((20, 20, 20)), (9, 7, 7)
        )


def test_a_missing_device_is_named():
    with pytest.raises(SettingsError, match="no device 'cuda:99'"):
        Device.named("cuda:99")
