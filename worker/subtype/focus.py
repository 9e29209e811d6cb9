"""Before they are averaged, a MIP's features are weighed by how much each place matters.

Most of a MIP is air and quiet tissue. SCN makes a view's Grad-CAM evidence add up to zero, so in a
plain average, whatever the lesions say for one subtype, those places must say for the other.
"""

from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, interpolate

# A backbone's cell is several times the size of a lymph node.
_PLACES_PER_CELL = 3


class Focus(nn.Module):
    """A place's weight is its uptake, times a relevance that is learned from its features."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Conv2d(width, 1, 1)
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, maps: Tensor, mips: Tensor) -> Tensor:
        """(images, channels, rows, columns), and the part of each MIP that they stand for."""
        relevance = self.relevance_logits(maps).sigmoid()
        weights = relevance * adaptive_avg_pool2d(mips, relevance.shape[-1])
        return _finer(maps) * (weights / weights.mean(dim=(2, 3), keepdim=True).clamp(min=1e-12))

    def relevance_logits(self, maps: Tensor) -> Tensor:
        return _finer(self.gate(maps)).float()


def _finer(maps: Tensor) -> Tensor:
    finer: Tensor = interpolate(maps, scale_factor=_PLACES_PER_CELL, mode="bilinear")
    return finer
