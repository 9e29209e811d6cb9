"""nnU-Net's trainer, with a chosen schedule, safe checkpoints and a fast path for CPUs."""

import json
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
from nnunetv2.training.lr_scheduler.polylr import PolyLRScheduler
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

from petpacs.config.errors import ModelError, RefusedError
from petpacs.training.plans import CONFIGURATION
from petpacs.training.segmenter.dataset import ALL
from petpacs.training.segmenter.nnunet.workspace import Workspace
from petpacs.training.segmenter.preset import Preset
from petpacs.training.segmenter.recipe import Recipe
from petpacs.worker.segmentation.device import Device
from petpacs.worker.segmentation.weights import NUMPY_TYPES, Fold, Training, load_into

_SMALL_LEARNING_RATE = 4e-3
_SMALL_FOREGROUND_SHARE = 0.85
_FINE_TUNING_RATE_FACTOR = 0.1


@dataclass(frozen=True)
class Epoch:
    number: int
    loss: float
    tumour_dice: float
    """On patches of the held-out cases, or of the training cases if none are held out."""
    seconds: float


@dataclass(frozen=True)
class BaseWeights:
    fold: Fold
    has_our_labels: bool


@dataclass(frozen=True)
class Task:
    fold: str
    recipe: Recipe
    base: BaseWeights | None
    device: Device
    on_step: Callable[[int, int], None]
    """Called with the steps done and the steps in all."""
    on_epoch: Callable[[Epoch], None]


def train_fold(workspace: Workspace, task: Task) -> tuple[torch.nn.Module, Training]:
    """Goes on from the fold's last finished epoch, if there is one."""
    variables = {
        # nnU-Net asks torch to run whatever code a checkpoint holds.
        "TORCH_FORCE_WEIGHTS_ONLY_LOAD": "1",
        # Compiling needs a C compiler, which few servers have.
        "nnUNet_compile": os.environ.get("nnUNet_compile", "0"),  # noqa: SIM112
    }
    if task.device.place.type == "cpu":
        # The network keeps every core busy, so other processes would only take turns with it.
        variables["nnUNet_n_proc_DA"] = "0"
    else:
        torch.cuda.set_device(task.device.place)
    with workspace.entered(**variables):
        trainer = Trainer(
            json.loads(workspace.plans_file.read_bytes()) | {"continue_training": False},
            CONFIGURATION,
            task.fold if task.fold == ALL else int(task.fold),
            json.loads(workspace.dataset_file.read_bytes()),
            task.device.place,
        )
        trainer.take(task)
        trainer.resume()
        try:
            trainer.run_training()
        except torch.OutOfMemoryError as error:
            raise ModelError(
                f"{task.device.place} has too little free memory for this network. "
                "Free it and run the command again, or give --preset small."
            ) from error
    mirror_axes = trainer.inference_allowed_mirroring_axes or ()
    return trainer.plain_network, Training(configuration=CONFIGURATION, mirror_axes=mirror_axes)


class Trainer(nnUNetTrainer):  # type: ignore[misc]
    """nnU-Net records its constructor's arguments by name, so ours arrive through `take`."""

    def take(self, task: Task) -> None:
        self._task, self._is_small = task, task.recipe.preset is Preset.SMALL
        self.device = task.device.place
        self.num_epochs = task.recipe.epochs
        self.num_iterations_per_epoch = task.recipe.steps_per_epoch
        self.num_val_iterations_per_epoch = math.ceil(task.recipe.steps_per_epoch / 5)
        self.save_every = 1
        # nnU-Net gives the coarsest output no weight, which leaves none in a two-stage network.
        self.enable_deep_supervision = len(self.configuration_manager.pool_op_kernel_sizes) > 2
        if self._is_small:
            self.initial_lr = _SMALL_LEARNING_RATE
            self.oversample_foreground_percent = _SMALL_FOREGROUND_SHARE
            self.probabilistic_oversampling = True
        if task.base:
            self.initial_lr *= _FINE_TUNING_RATE_FACTOR
        # Its chart takes seconds an epoch, and restyles every other figure of the process.
        self.logger.plot_progress_png = lambda folder: None

    def resume(self) -> None:
        self._seed()
        self.initialize()
        paths = (Path(self.output_folder, f"checkpoint_{kind}.pth") for kind in ("final", "latest"))
        if path := next(filter(Path.exists, paths), None):
            try:
                with torch.serialization.safe_globals([*NUMPY_TYPES, torch.device]):
                    self.load_checkpoint(str(path))
            except (EOFError, KeyError, OSError, RuntimeError, UnpicklingError) as error:
                raise RefusedError(
                    f"{path} is damaged, or holds more than a checkpoint does.",
                    "Delete it to train this fold from its start.",
                ) from error
        self._steps_done = self.current_epoch * self.num_iterations_per_epoch

    def build_network_architecture(self, plans_manager: Any, *arguments: Any) -> torch.nn.Module:
        network: torch.nn.Module = super().build_network_architecture(plans_manager, *arguments)
        if base := self._task.base:
            new_heads = {
                name: torch.zeros_like(value)  # Random ones would jolt the trained layers.
                for name, value in network.state_dict().items()
                if ".seg_layers." in name and not base.has_our_labels
            }
            load_into(network, replace(base.fold, tensors=base.fold.tensors | new_heads))
        if self.device.type == "cpu":
            _speed_up(network, self._task.device)
        self.plain_network = network  # nnU-Net may wrap its own reference in torch.compile.
        return network

    def configure_optimizers(self) -> Any:
        if not self._is_small:
            return super().configure_optimizers()
        # nnU-Net's SGD, with its momentum of 0.99, has barely begun when this schedule ends.
        optimizer = torch.optim.AdamW(self.network.parameters(), self.initial_lr, fused=True)
        return optimizer, PolyLRScheduler(optimizer, self.initial_lr, self.num_epochs)

    def configure_rotation_dummyDA_mirroring_and_inital_patch_size(self) -> Any:  # noqa: N802
        stock = super().configure_rotation_dummyDA_mirroring_and_inital_patch_size()
        if not self._is_small:
            return stock
        # A small network learns the anatomy sooner when the patient always lies the same way.
        self.inference_allowed_mirroring_axes = None
        return (-0.15, 0.15), stock[1], self.configuration_manager.patch_size, None

    def on_epoch_start(self) -> None:
        self._seed()
        super().on_epoch_start()

    def train_step(self, batch: Any) -> Any:
        output = super().train_step(batch)
        self._steps_done += 1
        self._task.on_step(self._steps_done, self.num_epochs * self.num_iterations_per_epoch)
        return output

    def on_validation_epoch_end(self, outputs: Any) -> None:
        with np.errstate(invalid="ignore"):  # The patches may hold no tumour, true or predicted.
            super().on_validation_epoch_end(outputs)

    def on_epoch_end(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self.plain_network.parameters()):
            raise ModelError("Training diverged. Start it in a new folder with another --seed.")
        super().on_epoch_end()

        def last(key: str) -> Any:
            return self.logger.get_value(key, step=-1)

        seconds = last("epoch_end_timestamps") - last("epoch_start_timestamps")
        loss, dice = float(last("train_losses")), float(last("dice_per_class_or_region")[0])
        self._task.on_epoch(Epoch(self.current_epoch, loss, dice, seconds))

    def save_checkpoint(self, filename: str) -> None:
        """Whole or not at all. The best epoch's is left out, since only the last is ever used."""
        if not filename.endswith("checkpoint_best.pth"):
            super().save_checkpoint(partial := f"{filename}.partial")
            Path(partial).replace(filename)

    def _seed(self) -> None:
        fold = 0 if self.fold == ALL else self.fold
        entropy = np.random.SeedSequence([self._task.recipe.seed, fold, self.current_epoch])
        np.random.seed(seed := int(entropy.generate_state(1)[0]))
        torch.manual_seed(seed)


def _speed_up(network: torch.nn.Module, device: Device) -> None:
    """nnU-Net reduces the precision on a GPU only. The loss stays in full precision."""
    forward = device.take_network(network).forward

    def plain(logits: torch.Tensor) -> torch.Tensor:
        return logits.float().contiguous()

    def fast_forward(batch: torch.Tensor) -> torch.Tensor | list[torch.Tensor]:
        with device.autocast():
            outputs = forward(device.take_batch(batch))
        return list(map(plain, outputs)) if isinstance(outputs, list) else plain(outputs)

    network.forward = fast_forward
