"""Fine-tunes one step's network at one point of the grid. Each epoch can be resumed from."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from textwrap import shorten

import numpy as np
import torch
from safetensors import SafetensorError
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim.lr_scheduler import OneCycleLR

from petpacs.config.errors import ModelError
from petpacs.config.record import Record
from petpacs.training.subtype.examples import Batch, Examples
from petpacs.training.subtype.guidance import LesionGuide
from petpacs.training.subtype.recipe import GridPoint, Recipe
from petpacs.worker.segmentation.device import Device
from petpacs.worker.subtype.network import SubtypeNetwork

_NEW_LAYERS_LEARNING_RATE = 2e-3


class Epoch(Record):
    training_loss: float
    validation_auc: float


@dataclass(frozen=True)
class Fit:
    weights: dict[str, Tensor]
    """Those of the best epoch."""
    epochs: list[Epoch]


def initial_network(recipe: Recipe) -> SubtypeNetwork:
    torch.manual_seed(recipe.seed)
    try:
        network = SubtypeNetwork(recipe.architecture, pretrained=recipe.pretrained)
    except (AssertionError, OSError, RuntimeError, SafetensorError, TypeError) as error:
        raise ModelError(
            f"The backbone {recipe.architecture.backbone} cannot be loaded "
            f"({shorten(str(error), 150)}). "
            "Without the model hub, give its model.safetensors from timm with --weights."
        ) from error
    # Until the last layer has learned something, its gradients would only harm the backbone.
    for parameter in network.classifier.parameters():
        nn.init.zeros_(parameter)
    backbone = network.backbone
    if recipe.frozen_stages:
        from timm.models import group_parameters

        stages = group_parameters(backbone, backbone.group_matcher(coarse=True), return_values=True)
        for stage in sorted(stages)[: recipe.frozen_stages]:
            for parameter in stages[stage]:
                parameter.requires_grad_(False)
    return network


def fit(
    initial: SubtypeNetwork,
    training: Examples,
    validation: Examples,
    recipe: Recipe,
    point: GridPoint,
    device: Device,
    checkpoint: Path,
    on_epoch: Callable[[list[Epoch]], None],
) -> Fit:
    learner = _Learner(copy.deepcopy(initial), training, recipe, point, device)
    best, epochs = {}, []
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        best, epochs = saved["best"], [Epoch(**each) for each in saved["epochs"]]
        for name, state in saved["parts"].items():
            learner.parts[name].load_state_dict(state)
    while not _is_over(epochs, recipe):
        # A seed for each epoch, so that a resumed run takes the very same steps.
        torch.manual_seed(hash((recipe.seed, len(epochs))))
        loss = learner.run_epoch()
        logits = validation.logits(learner.network)
        if not np.isfinite([loss, *logits]).all():
            raise ModelError(f"Training diverged at the learning rate {point.learning_rate:g}.")
        auc = roc_auc_score(validation.labels, logits)
        epochs.append(Epoch(training_loss=loss, validation_auc=auc))
        if best_epoch(epochs) == len(epochs) - 1:
            best = {name: each.cpu().clone() for name, each in learner.network.state_dict().items()}
        needed = {} if _is_over(epochs, recipe) else learner.parts
        parts = {name: part.state_dict() for name, part in needed.items()}
        state = {"best": best, "epochs": [each.model_dump() for each in epochs], "parts": parts}
        torch.save(state, partial := checkpoint.with_suffix(".partial"))
        partial.replace(checkpoint)
        on_epoch(epochs)
    return Fit(best, epochs)


def best_epoch(epochs: list[Epoch]) -> int:
    return int(np.argmax([epoch.validation_auc for epoch in epochs]))


def _is_over(epochs: list[Epoch], recipe: Recipe) -> bool:
    stalled = bool(epochs) and len(epochs) - best_epoch(epochs) > recipe.patience
    return stalled or len(epochs) >= recipe.epochs


class _Learner:
    def __init__(
        self,
        network: SubtypeNetwork,
        examples: Examples,
        recipe: Recipe,
        point: GridPoint,
        device: Device,
    ) -> None:
        self.network = network
        self._guide = LesionGuide(network.backbone.num_features) if recipe.lesion_guidance else None
        layers = nn.ModuleDict(dict(network.named_children()))
        layers.add_module("guide", self._guide)
        for module in (network, layers):
            module.to(device.place, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._examples, self._batch_size, self._device = examples, recipe.batch_size, device
        self._optimiser = _adamw(layers, point)
        self._schedule = OneCycleLR(
            self._optimiser,
            [group["lr"] for group in self._optimiser.param_groups],
            total_steps=recipe.epochs * ceil(len(examples.labels) / recipe.batch_size) + 1,
            pct_start=0.11,
            cycle_momentum=False,
        )
        self._scaler = torch.GradScaler(enabled=device.precision == torch.float16)
        self.parts: dict[str, nn.Module | torch.optim.AdamW | OneCycleLR | torch.GradScaler] = {
            "layers": layers,
            "optimiser": self._optimiser,
            "schedule": self._schedule,
            "scaler": self._scaler,
        }

    def run_epoch(self) -> float:
        """The mean loss."""
        self.network.train()
        losses = []
        for batch in self._examples.batches(self._device.place, self._batch_size, shuffle=True):
            loss = self._loss(batch.disturbed())
            self._optimiser.zero_grad()
            torch.autograd.backward(self._scaler.scale(loss))
            self._scaler.step(self._optimiser)
            self._scaler.update()
            self._schedule.step()
            losses.append(loss.item())
        return float(np.mean(losses))

    def _loss(self, batch: Batch) -> Tensor:
        """The two sides weigh the same, however rare one is."""
        with self._device.autocast():
            maps = self.network.feature_maps(batch.mips)
            focused = self.network.focused(maps, batch.mips)
            logits = self.network.classify(focused, batch.makers, batch.clinical).float()
            guidance = self._guide(self.network, maps, batch) if self._guide else 0
        share = float(self._examples.labels.mean())
        weights = torch.where(batch.labels, 0.5 / share, 0.5 / (1 - share))
        return binary_cross_entropy_with_logits(logits, batch.labels.float(), weights) + guidance


def _adamw(layers: nn.Module, point: GridPoint) -> torch.optim.AdamW:
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in layers.named_parameters():
        rate = point.learning_rate if name.startswith("backbone") else _NEW_LAYERS_LEARNING_RATE
        # Gains and offsets, SCN's among them, have no reason to shrink toward zero.
        decay = point.weight_decay if parameter.ndim > 1 and not name.startswith("scn") else 0.0
        groups.setdefault((rate, decay), []).append(parameter)
    return torch.optim.AdamW(
        [
            {"params": each, "lr": rate, "weight_decay": decay}
            for (rate, decay), each in groups.items()
        ]
    )
