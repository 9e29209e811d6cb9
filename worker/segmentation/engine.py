"""Runs an nnU-Net model on the parts of a scan that matter."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import torch
from numpy.typing import NDArray

from petpacs.config.errors import ModelError
from petpacs.config.progress import Progress, silent
from petpacs.worker.segmentation.device import Device
from petpacs.worker.segmentation.ensemble import Ensemble
from petpacs.worker.segmentation.model_input import ModelInput
from petpacs.worker.segmentation.plan import Plan
from petpacs.worker.segmentation.tiles import place_tiles


class Prediction:
    """Tiles' logits, blended with nnU-Net's Gaussian weights over the box that the tiles span."""

    def __init__(self, source: ModelInput, starts: Sequence[Sequence[int]], plan: Plan) -> None:
        self._source = source
        self._tile_weights = plan.blending_weights()[..., None]
        corners = np.array(starts or [(0, 0, 0)])
        self._origin = corners.min(axis=0)
        shape = corners.max(axis=0) + plan.tile_shape - self._origin
        self._logits = torch.zeros(*shape, plan.class_count)
        self._weights = torch.zeros(*shape, 1)

    def add(self, start: Sequence[int], logits: torch.Tensor) -> None:
        corner = np.array(start) - self._origin
        window = tuple(map(slice, corner, corner + logits.shape[1:]))
        weights = self._weights[window].add_(self._tile_weights)
        # A running mean, so that the logits are ready at any time.
        self._logits[window].lerp_(logits.movedim(0, -1), self._tile_weights / weights)

    def probabilities(self, indices: NDArray[np.intp]) -> NDArray[np.float32]:
        """(n, classes) for (n, 3) voxels of the scan. Far from any tile, all classes are equal."""
        coordinates = self._source.locate(indices) - self._origin
        unit = (2 * coordinates + 1) / self._weights.shape[:3] - 1
        logits = torch.nn.functional.grid_sample(
            self._logits.movedim(-1, 0)[None],
            torch.from_numpy(unit).float().flip(-1)[None, None, None],
            align_corners=False,
        )
        return logits[0, :, 0, 0].softmax(0).T.numpy()


class Engine:
    """All folds of one model, ready on a device."""

    def __init__(self, ensemble: Ensemble, device: Device) -> None:
        self.plan = ensemble.plan
        self.fingerprint = ensemble.fingerprint
        self._mirror_axes = [axis + 2 for axis in ensemble.mirror_axes]
        self._device = device
        self._networks = list(map(device.take_network, ensemble.networks()))

    @torch.inference_mode()
    def predict(
        self,
        channels: Sequence[NDArray[np.float32]],
        spacing_mm: Sequence[float],
        wanted: NDArray[np.bool_],
        *,
        mirror: bool,
        progress: Progress = silent,
    ) -> Prediction:
        """A prediction that holds at least for the `wanted` voxels."""
        source = ModelInput(channels, spacing_mm, self.plan)
        starts = place_tiles(
            wanted.transpose(self.plan.transpose),
            source.positions,
            source.shape,
            self.plan.tile_shape,
        )
        prediction = Prediction(source, starts, self.plan)
        axes = self._mirror_axes if mirror else []
        flips = [flip for count in range(len(axes) + 1) for flip in combinations(axes, count)]
        for done, start in enumerate(starts):
            progress("Segmenting", done, len(starts))
            prediction.add(start, self._logits(source.tile(start, self.plan.tile_shape), flips))
        progress("Segmenting", len(starts), len(starts))
        return prediction

    def _logits(self, tile: torch.Tensor, flips: Sequence[tuple[int, ...]]) -> torch.Tensor:
        """The mean over folds and mirrored views."""
        batch = self._device.take_batch(tile[None])
        with self._device.autocast():
            views = (
                network(batch.flip(flip)).flip(flip) if flip else network(batch)
                for network in self._networks
                for flip in flips
            )
            total = next(views).float()
            for view in views:
                total += view
        # Not-a-number would compare as "no lesion" everywhere.
        if not total.sum().isfinite():
            raise ModelError(f"The model's output is not finite on {self._device}.")
        mean: torch.Tensor = total[0].div_(len(self._networks) * len(flips)).cpu()
        return mean
