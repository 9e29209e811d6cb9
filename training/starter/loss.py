"""What the starter is trained to get right: first tumour or not, then which organ."""

import cc3d
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from petpacs.training.simulator.scan import Tissue
from petpacs.training.starter.samples import HOT_SUV

# The rest of the background teaches nothing more, and would take most of the loss's time.
_BACKGROUND_SAMPLED = 0.03
# A hidden tumour costs more than a false candidate.
_LESION_WEIGHT = 1.5
_DICE_SMOOTHING_VOXELS = 6


def starter_loss(logits: torch.Tensor, images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    suv = images[:, 0].expm1()
    chosen = (labels > 0) | (suv > HOT_SUV / 2) | (torch.rand_like(suv) < _BACKGROUND_SAMPLED)
    tiles, structures = chosen.nonzero()[:, 0], _structures(labels)[chosen]
    logits, labels = logits.movedim(1, -1)[chosen].float(), labels[chosen]
    hot = suv[chosen] >= HOT_SUV

    weights = _against_size(2 * labels + hot, 0.5) * torch.where(hot, 1, 0.25)
    organs = (weights * cross_entropy(logits, labels, reduction="none")).sum() / weights.sum()

    logits, is_lesion = logits[hot], (labels[hot] == Tissue.LESION).float()
    others = [tissue.value for tissue in Tissue if tissue is not Tissue.LESION]
    log_odds = logits[:, Tissue.LESION] - logits[:, others].logsumexp(-1)
    weights = _against_size(structures[hot], 0.7) * (1 + (_LESION_WEIGHT - 1) * is_lesion)
    tumour = binary_cross_entropy_with_logits(log_odds, is_lesion, weights, reduction="sum")
    dice = _mean_dice(log_odds.sigmoid(), is_lesion, tiles[hot], len(images))
    return 0.5 * organs + 2 * tumour / (weights.sum() + 1) + 0.5 * (1 - dice)


def _structures(labels: torch.Tensor) -> torch.Tensor:
    """A number for each organ and for each single lesion, none shared between tiles."""
    numbered = []
    first = 0
    for tile in labels.cpu():
        lesions = cc3d.connected_components((tile == Tissue.LESION).numpy())
        own = torch.from_numpy(lesions.astype("int64"))
        numbered.append(first + torch.where(own > 0, len(Tissue) + own, tile))
        first = int(numbered[-1].max()) + 1
    return torch.stack(numbered).to(labels.device)


def _against_size(groups: torch.Tensor, power: float) -> torch.Tensor:
    """Voxel weights that keep a large structure from drowning out the small ones."""
    return (torch.bincount(groups)[groups] + 20.0).pow(-power)


def _mean_dice(
    guess: torch.Tensor, truth: torch.Tensor, tiles: torch.Tensor, tile_count: int
) -> torch.Tensor:
    def sums(values: torch.Tensor) -> torch.Tensor:
        return values.new_full((tile_count,), _DICE_SMOOTHING_VOXELS).index_add(0, tiles, values)

    return (sums(2 * guess * truth) / sums(guess + truth)).mean()
