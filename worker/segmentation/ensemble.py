"""An nnU-Net folder in memory: its plan, and the weights of its folds."""

import hashlib
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch

from petpacs.config.errors import ModelError
from petpacs.worker.segmentation.plan import Plan
from petpacs.worker.segmentation.weights import Fold, load_into, read_folds


@dataclass(frozen=True)
class Ensemble:
    plan: Plan
    folds: tuple[Fold, ...]

    @classmethod
    def read(cls, folder: Path) -> Self:
        folds = tuple(read_folds(folder))
        if len({fold.training for fold in folds}) > 1:
            raise ModelError(f"The folds in {folder} were trained in different ways.")
        return cls(Plan.read(folder, folds[0].training.configuration), folds)

    @property
    def fingerprint(self) -> str:
        return fingerprint(fold.sha256 for fold in self.folds)

    @property
    def mirror_axes(self) -> tuple[int, ...]:
        """The network's axes that training flipped at random."""
        return self.folds[0].training.mirror_axes

    def networks(self) -> Iterator[torch.nn.Module]:
        blank = self.plan.build_network(for_training=False)
        for fold in self.folds:
            network = deepcopy(blank)
            load_into(network, fold)
            yield network.eval()


def fingerprint(fold_hashes: Iterable[str]) -> str:
    return hashlib.sha256("".join(fold_hashes).encode()).hexdigest()
