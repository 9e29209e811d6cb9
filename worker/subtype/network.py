"""The network of one step: two MIPs, the scanner's maker and clinical values to one logit."""

import math
import warnings
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from petpacs.config.errors import ModelError
from petpacs.config.record import Record
from petpacs.worker.subtype.clinical import ENCODED_SHAPE
from petpacs.worker.subtype.focus import Focus
from petpacs.worker.subtype.makers import maker_of
from petpacs.worker.subtype.mips import SIZE_PX

UNSEEN_MAKER = 0
"""The maker index that training gives some patients, so that there is an answer for any maker."""

_CLINICAL_WIDTH = 64


class Architecture(Record):
    """All that is needed to build the network again. The switches serve the ablations."""

    backbone: str = "convnext_small.fb_in22k_ft_in1k"
    """A timm name."""
    backbone_options: dict[str, int | tuple[int, ...]] = Field(default_factory=dict)
    """For `timm.create_model`, such as `depths`, `dims` or `output_stride`."""
    image_size_px: Annotated[int, Field(ge=32, le=1024)] = SIZE_PX
    makers: tuple[str, ...] = ()
    """Those of the training set, as `maker_of` names them."""
    scn: bool = True
    """If false, every scan is normalised as an unseen maker's: plain layer normalisation."""
    clinical: bool = True
    lateral_view: bool = True
    focus: bool = False
    """If false, the features of all places weigh the same."""

    @property
    def view_count(self) -> int:
        return 2 if self.lateral_view else 1

    def maker_index(self, manufacturer: str) -> int:
        maker = maker_of(manufacturer)
        return self.makers.index(maker) + 1 if maker and maker in self.makers else UNSEEN_MAKER


class ScannerConditionedNorm(nn.Module):
    """SCN: layer normalisation whose gain and offset are learned for each maker."""

    def __init__(self, width: int, maker_count: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(maker_count + 1, width))
        self.beta = nn.Parameter(torch.zeros(maker_count + 1, width))

    def forward(self, embeddings: Tensor, makers: Tensor) -> Tensor:
        """(patients, views, width) embeddings, and each patient's maker index."""
        normalised = nn.functional.layer_norm(embeddings, embeddings.shape[-1:], eps=1e-6)
        return normalised * self.gamma[makers, None] + self.beta[makers, None]


class SubtypeNetwork(nn.Module):
    """Call it with a batch of patients, whatever the switches, to get one logit for each:

    - `mips`: (patients, 2, size, size), from `subtype_mips`;
    - `makers`: (patients,) of int64, from `Architecture.maker_index`;
    - `clinical`: (patients, 15, 2), from `Normalisation.encode`.

    Only `pretrained`, which is for training, downloads anything, unless it names a file.
    """

    mean: Tensor
    sd: Tensor

    def __init__(self, architecture: Architecture, *, pretrained: bool | Path = False) -> None:
        super().__init__()
        self.architecture = architecture
        self.backbone = _backbone(architecture, pretrained)
        colours = self.backbone.pretrained_cfg
        self.register_buffer("mean", torch.tensor(colours["mean"]).reshape(-1, 1, 1))
        self.register_buffer("sd", torch.tensor(colours["std"]).reshape(-1, 1, 1))

        width = self.backbone.num_features
        self.focus = Focus(width) if architecture.focus else None
        self.scn = ScannerConditionedNorm(width, len(architecture.makers) * architecture.scn)
        self.clinical = _clinical_branch() if architecture.clinical else None
        joined_width = width * architecture.view_count + _CLINICAL_WIDTH * architecture.clinical
        self.classifier = nn.Sequential(nn.Dropout(0.1), nn.Linear(joined_width, 1))

    def forward(self, mips: Tensor, makers: Tensor, clinical: Tensor) -> Tensor:
        return self.classify(self.focused(self.feature_maps(mips), mips), makers, clinical)

    def covered_px(self, cell_count: int) -> int:
        """The length of the MIPs, from their top left, that the feature maps' cells stand for.

        ConvNeXt and transformers cut an image into whole cells: of 310 pixels, 9 cells cover 288.
        """
        size_px = self.architecture.image_size_px
        stages = getattr(self.backbone, "feature_info", None)
        return min(size_px, cell_count * int(stages[-1]["reduction"])) if stages else size_px

    def feature_maps(self, mips: Tensor) -> Tensor:
        """The backbone's last maps, as (patients, views, channels, rows, columns)."""
        grey = mips[:, : self.architecture.view_count].flatten(0, 1)[:, None]
        maps: Tensor = self.backbone.forward_features((grey - self.mean) / self.sd)
        if maps.ndim == 3:  # A transformer's tokens.
            patches = maps[:, getattr(self.backbone, "num_prefix_tokens", 0) :]
            maps = torch.unflatten(patches.transpose(1, 2), 2, (math.isqrt(patches.shape[1]), -1))
        elif maps.shape[1] != self.backbone.num_features:  # Channels last, as in Swin.
            maps = maps.permute(0, 3, 1, 2)
        return torch.unflatten(maps, 0, (len(mips), -1))

    def focused(self, feature_maps: Tensor, mips: Tensor) -> Tensor:
        """The maps that are averaged into the embeddings."""
        if self.focus is None:
            return feature_maps
        maps = self.focus(feature_maps.flatten(0, 1), self.under(feature_maps, mips))
        return torch.unflatten(maps, 0, (len(mips), -1))

    def under(self, feature_maps: Tensor, pictures: Tensor) -> Tensor:
        """The part of MIPs or masks that the maps stand for, as (images, 1, rows, columns)."""
        length = self.covered_px(feature_maps.shape[-1])
        return pictures[:, : feature_maps.shape[1], :length, :length].flatten(0, 1)[:, None]

    def classify(self, feature_maps: Tensor, makers: Tensor, clinical: Tensor) -> Tensor:
        if not self.architecture.scn:
            makers = torch.full_like(makers, UNSEEN_MAKER)
        embeddings = [self.scn(feature_maps.mean(dim=(-2, -1)), makers).flatten(1)]
        if self.clinical is not None:
            embeddings.append(self.clinical(clinical))
        logits: Tensor = self.classifier(torch.cat(embeddings, dim=1))
        return logits[:, 0]


def _backbone(architecture: Architecture, pretrained: bool | Path) -> Any:
    # Importing timm takes seconds, so only a job that runs the classifier does it.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        import timm

    # This also rules out names such as "hf-hub:...", which timm would look up online.
    if not timm.is_model(architecture.backbone):
        raise ModelError(f"timm has no backbone named {architecture.backbone!r}.")
    options: dict[str, Any] = dict(architecture.backbone_options)
    defaults = timm.get_pretrained_cfg(architecture.backbone)
    if defaults and defaults.fixed_input_size:
        options.setdefault("img_size", architecture.image_size_px)
    if isinstance(pretrained, Path):
        options["pretrained_cfg_overlay"] = {"file": str(pretrained), "custom_load": False}
    return timm.create_model(architecture.backbone, bool(pretrained), num_classes=0, **options)


def _clinical_branch() -> nn.Module:
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs in (math.prod(ENCODED_SHAPE), _CLINICAL_WIDTH, _CLINICAL_WIDTH):
        layers += [nn.Linear(inputs, _CLINICAL_WIDTH), nn.GELU()]
    return nn.Sequential(*layers)
