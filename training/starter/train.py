"""The starter's network and training loop."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from petpacs.config.progress import Progress, silent
from petpacs.training.plans import CONFIGURATION, write_plans
from petpacs.training.simulator.scan import Tissue
from petpacs.training.starter.loss import starter_loss
from petpacs.training.starter.muon import Muon
from petpacs.training.starter.samples import training_tiles
from petpacs.worker.segmentation.device import Device
from petpacs.worker.segmentation.manifest import MANIFEST_NAME, USUAL_THRESHOLDS, ByRegion, Manifest
from petpacs.worker.segmentation.plan import Plan
from petpacs.worker.segmentation.weights import Training, load_into, read_folds, write_fold

_BATCH_SIZE = 2
_LEARNING_RATE = 2e-3
_WARM_UP_STEPS = 40
_STEPS_BETWEEN_SAVES = 250


def train_starter(
    folder: Path,
    *,
    steps: int,
    seed: int,
    organ_maps: Sequence[Path],
    start_from: Path | None,
    device: Device,
    progress: Progress = silent,
) -> list[float]:
    """Leaves a model in `folder`, and returns each step's loss."""
    first_weights = read_folds(start_from)[0] if start_from else None
    plan = _write_description(folder)
    if device.precision == torch.float16:
        # Its gradients would underflow, and this network is too small to gain from it.
        device = Device(device.place, torch.float32)
    torch.manual_seed(seed)
    network = plan.build_network()
    if first_weights:
        load_into(network, first_weights)
    network = device.take_network(network)
    # Muon suits the kernels between hidden layers; the first, the heads and biases go to AdamW.
    kernels = {
        name: parameter
        for name, parameter in network.named_parameters()
        if parameter.ndim == 5 and parameter.shape[1] > 1 and "seg_layers" not in name
    }
    muon = Muon(kernels.values())
    adam = torch.optim.AdamW(p for name, p in network.named_parameters() if name not in kernels)
    tiles = training_tiles(np.random.default_rng(seed), plan, organ_maps)
    losses = []
    for step in range(1, steps + 1):
        images, labels = _batch(tiles, device)
        with device.autocast():
            logits = network(images)
        loss = starter_loss(logits, images, labels)
        network.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2)
        rate = _LEARNING_RATE * min(step / _WARM_UP_STEPS, 1, (1.005 - step / steps) / 0.85)
        adam.param_groups[0]["lr"] = rate
        adam.step()
        muon.step(rate)
        losses.append(loss.item())
        if step % _STEPS_BETWEEN_SAVES == 0 or step == steps:
            training = Training(configuration=CONFIGURATION, mirror_axes=())
            write_fold(network, training, folder / "fold_all")
        progress("Training", step, steps)
    return losses


def _write_description(folder: Path) -> Plan:
    write_plans(
        folder,
        channel_names=["noNorm"],
        labels={tissue.name.lower(): tissue.value for tissue in Tissue},
        spacing_mm=(6, 6, 6),
        tile_shape=(96, 48, 64),
        features=(8, 24, 48, 80, 112),
        strides=[(1, 1, 1), *[(2, 2, 2)] * 4],
        encoder_convolutions=(1, 2, 2, 2, 2),
        decoder_convolutions=(1, 1, 1, 1),
        # Normalising would hide how high the SUV is, and tie the answer to a tile's placement.
        instance_norm=False,
    )
    manifest = Manifest(
        name="petpacs starter",
        version=version("petpacs"),
        licence="Apache-2.0",
        trained_on="simulated scans only",
        simulated=True,
        thresholds=dict(USUAL_THRESHOLDS),
        channels=("log1p_suv",),
        lesion_label=Tissue.LESION,
        physiological_labels={
            tissue.value: tissue.name.lower().replace("_", " ")
            for tissue in Tissue
            if tissue not in (Tissue.BACKGROUND, Tissue.LESION)
        },
        refinement=ByRegion(
            bladder_label=Tissue.BLADDER, smallest_lesion_ml=0.3, small_lesion_ml=2
        ),
    )
    manifest.save(folder / MANIFEST_NAME)
    return Plan.read(folder, CONFIGURATION)


def _batch(
    tiles: Iterator[tuple[torch.Tensor, torch.Tensor]], device: Device
) -> tuple[torch.Tensor, torch.Tensor]:
    images, labels = zip(*islice(tiles, _BATCH_SIZE), strict=True)
    return device.take_batch(torch.stack(images)), torch.stack(labels).to(device.place)
