"""nnU-Net's own predictor behind the engine's interface.

It is the independent answer in `petpacs models check`, and runs the plans that the engine does not.
"""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petpacs.config.errors import ModelError
from petpacs.config.progress import Progress, silent
from petpacs.worker.segmentation.device import Device
from petpacs.worker.segmentation.ensemble import Ensemble

_NOT_FINITE = "The model's output is not finite in nnU-Net's own predictor."


@dataclass(frozen=True)
class StockPrediction:
    outputs: NDArray[np.float32]
    """(heads, slices, rows, columns)."""
    region_labels: tuple[int, ...]
    class_count: int

    def probabilities(self, indices: NDArray[np.intp]) -> NDArray[np.float32]:
        """(n, classes) for (n, 3) voxels of the scan."""
        outputs = self.outputs[:, *indices.T].T
        if not self.region_labels:
            return outputs
        # Regions overlap, and nnU-Net paints each over those before it.
        classes = np.zeros((len(indices), self.class_count), np.float32)
        classes[:, 0] = 1
        for label, inside in zip(self.region_labels, outputs.T, strict=True):
            classes *= 1 - inside[:, None]
            classes[:, label] += inside
        return classes


class StockEngine:
    """Its own loader would run a checkpoint's code and refuse unknown trainers, so it gets ours."""

    def __init__(self, ensemble: Ensemble, device: Device) -> None:
        # Importing it takes seconds, and most workers never need it.
        from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

        self.plan = ensemble.plan
        self.fingerprint = ensemble.fingerprint
        networks = list(ensemble.networks())
        with redirect_stdout(io.StringIO()):
            self._predictor = nnUNetPredictor(device=device.place, allow_tqdm=False)
        self._predictor.manual_initialization(
            deepcopy(networks[0]),
            self.plan.manager,
            self.plan.stage,
            [network.state_dict() for network in networks],
            self.plan.dataset,
            "nnUNetTrainer",
            ensemble.mirror_axes or None,
        )

    def predict(
        self,
        channels: Sequence[NDArray[np.float32]],
        spacing_mm: Sequence[float],
        wanted: NDArray[np.bool_],
        *,
        mirror: bool,
        progress: Progress = silent,
    ) -> StockPrediction:
        """Always of the whole scan."""
        progress("Segmenting with nnU-Net's own predictor", 0, 1)
        self._predictor.use_mirroring = mirror
        try:
            _, outputs = self._predictor.predict_single_npy_array(
                np.stack(channels), {"spacing": list(spacing_mm)}, save_or_return_probabilities=True
            )
        except RuntimeError as error:
            # It sums in half precision, and has no type of its own for an overflow.
            if "inf in predicted array" not in str(error):
                raise
            raise ModelError(_NOT_FINITE) from error
        if not np.isfinite(outputs.sum()):
            raise ModelError(_NOT_FINITE)
        return StockPrediction(outputs, self.plan.region_labels, self.plan.class_count)
