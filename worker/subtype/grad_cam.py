"""Grad-CAM (Selvaraju et al., 2017): where in the MIPs a network found its evidence."""

from dataclasses import dataclass

import torch
from torch import Tensor

from petpacs.worker.subtype.network import SubtypeNetwork


@dataclass(frozen=True)
class GradCam:
    logits: Tensor
    """(patients,)"""
    evidence: Tensor
    """(patients, views, rows, columns), as coarse as the feature maps. Its sign is the logit's."""
    covered_px: int
    size_px: int

    def attention(self, *, positive: bool) -> Tensor:
        """What speaks for the step's positive or negative subtype: (patients, views, size, size).

        It runs from 0 to 1, with one scale for a patient's views.
        """
        coarse = (self.evidence if positive else -self.evidence).relu()
        maps = torch.nn.functional.interpolate(coarse, size=self.covered_px, mode="bilinear")
        rest_px = self.size_px - self.covered_px
        maps = torch.nn.functional.pad(maps, (0, rest_px, 0, rest_px), mode="replicate")
        return maps / maps.amax(dim=(1, 2, 3), keepdim=True).clamp(min=1e-30)


def grad_cam(network: SubtypeNetwork, mips: Tensor, makers: Tensor, clinical: Tensor) -> GradCam:
    """Takes a network in `eval` mode and its inputs. It costs little more than the logits alone."""
    with torch.no_grad():
        cells = network.feature_maps(mips).float()
        maps = network.focused(cells, mips)
    with torch.enable_grad():
        logits = network.classify(maps.requires_grad_(), makers, clinical)
        (gradients,) = torch.autograd.grad(logits.sum(), maps)
    evidence = (gradients.mean(dim=(-2, -1), keepdim=True) * maps.detach()).sum(dim=2)
    return GradCam(logits.detach(), evidence, network.covered_px(cells.shape[-1]), mips.shape[-1])
