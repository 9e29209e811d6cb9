"""An optional second task for the backbone during training: to say where the lesions are.

One label for each patient teaches a network little about which uptake is disease. The paper has
no such task, and the model needs no mask afterwards.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, binary_cross_entropy_with_logits

from petpacs.training.subtype.examples import Batch
from petpacs.worker.subtype.network import SubtypeNetwork

_PLACING_WEIGHT, _FOCUSING_WEIGHT = 3, 10
# Lesions fill little of a cell, and this brings the targets to about the features' size.
_TARGET_SCALE = 8


class LesionGuide(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.head = nn.Conv2d(width, 2, 1)
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, network: SubtypeNetwork, feature_maps: Tensor, batch: Batch) -> Tensor:
        """The loss, to which a patient with no mask adds nothing."""
        maps = feature_maps.flatten(0, 1)
        mips, masks = (network.under(feature_maps, each) for each in (batch.mips, batch.lesions))
        losses = self._placing(maps, masks)
        if network.focus:
            losses = losses + _focusing(network.focus.relevance_logits(maps), mips, masks)
        return (losses * masks.flatten(1).any(dim=1)).mean()

    def _placing(self, maps: Tensor, masks: Tensor) -> Tensor:
        amount = adaptive_avg_pool2d(masks, maps.shape[-1]).sqrt()
        # Pooling forgets places, so the features themselves must tell how high a lesion lies.
        height = torch.linspace(-2, 2, maps.shape[2], device=maps.device)[:, None]
        targets = _TARGET_SCALE * torch.cat([amount, amount * height], dim=1)
        errors: Tensor = (self.head(maps).float() - targets).square()
        return _PLACING_WEIGHT * errors.mean(dim=(1, 2, 3))


def _focusing(relevance_logits: Tensor, mips: Tensor, masks: Tensor) -> Tensor:
    """A place is as relevant as the share of its uptake that is disease."""
    places = relevance_logits.shape[-1]
    total, diseased = (adaptive_avg_pool2d(each, places) for each in (mips, mips * masks))
    errors = binary_cross_entropy_with_logits(
        relevance_logits, diseased / (total + 1e-9), reduction="none"
    )
    shares = total / total.sum(dim=(2, 3), keepdim=True).clamp(min=1e-9)
    return _FOCUSING_WEIGHT * (errors * shares).sum(dim=(1, 2, 3))
