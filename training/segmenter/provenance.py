"""Which images each fold of a model has learnt from, so that no test counts them."""

from collections.abc import Collection
from pathlib import Path
from typing import Self

from petpacs.config.record import Record
from petpacs.worker.model_json import read_model_json

PROVENANCE_FILE = "training.json"


class Provenance(Record):
    """It travels with the model, so it holds digests of PET voxels and nothing else."""

    folds: dict[str, frozenset[str]]
    """By the name of the fold's folder."""
    complete: bool = True
    """False if training began from a model whose own images are unknown."""

    @classmethod
    def read(cls, model: Path) -> Self | None:
        path = model / PROVENANCE_FILE
        if not path.exists():
            return None
        record = read_model_json(path, cls, "a model")
        # A model may have been installed with only some of its folds.
        present = {name: seen for name, seen in record.folds.items() if (model / name).is_dir()}
        return record.model_copy(update={"folds": present or record.folds})

    @property
    def digests(self) -> frozenset[str]:
        return frozenset().union(*self.folds.values())

    def folds_without(self, digests: Collection[str]) -> tuple[str, ...]:
        return tuple(name for name, seen in self.folds.items() if seen.isdisjoint(digests))
