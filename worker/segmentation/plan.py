"""The one adapter to nnU-Net's code: a model's plans, and what nnU-Net derives from them."""

import json
import math
import pydoc
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from nnunetv2.inference.sliding_window_prediction import compute_gaussian
from nnunetv2.preprocessing.cropping.cropping import create_nonzero_mask
from nnunetv2.preprocessing.normalization import default_normalization_schemes
from nnunetv2.preprocessing.resampling.default_resampling import (
    compute_new_shape,
    determine_do_sep_z_and_axis,
)
from nnunetv2.utilities.get_network_from_plans import get_network_from_plans
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager
from numpy.typing import NDArray

from petpacs.config.errors import ModelError
from petpacs.worker.segmentation.nnunet_folder import DATASET_FILE, PLANS_FILE

# nnU-Net imports and calls whatever the plans name, so only these may be named.
_ARCHITECTURES = "dynamic_network_architectures.architectures."
_LAYERS = "torch.nn."
# nnU-Net writes this when it converts old plans, though the class has since moved.
_MOVED = ("residual_unet.ResidualEncoderUNet", "unet.ResidualEncoderUNet")
_SPLINES = "resample_data_or_seg_to_shape"
_RESAMPLERS = {_SPLINES, "resample_torch_fornnunet", "no_resampling_hack"}
_FINEST_MM = 0.3
_MOST_TILE_VOXELS = 400**3


class Plan:
    """One configuration of a model. Sizes and spacings are in its transposed axis order."""

    def __init__(self, plans: dict[str, Any], dataset: dict[str, Any], configuration: str) -> None:
        self.manager = PlansManager(plans)
        self.stage = self.manager.get_configuration(configuration)
        self._architecture = self.stage.network_arch_class_name.replace(*_MOVED)
        self.transpose: tuple[int, ...] = tuple(self.manager.transpose_forward)
        self.tile_shape: tuple[int, ...] = tuple(self.stage.patch_size)
        self.spacing_mm: tuple[float, ...] = tuple(self.stage.spacing)
        self.dataset = dataset
        self.channel_count = len(self.stage.normalization_schemes)
        options = self.stage.configuration
        resamplers = {options[f"resampling_fn_{use}"] for use in ("data", "seg", "probabilities")}
        unsupported = {
            "is the second stage of a cascade, so use its 3d_fullres or 3d_lowres": bool(
                self.stage.previous_stage_name
            ),
            "uses a resampler of its own": not resamplers <= _RESAMPLERS,
            "uses a preprocessor of its own": self.stage.preprocessor_name != "DefaultPreprocessor",
            "uses labels of its own": plans.get("label_manager", "LabelManager") != "LabelManager",
            "uses a normalisation of its own": not all(
                name.endswith("Normalization") and hasattr(default_normalization_schemes, name)
                for name in self.stage.normalization_schemes
            ),
            "names code outside torch.nn and nnU-Net's architectures": self._names_foreign_code(),
            f"has voxels under {_FINEST_MM} mm": min(self.spacing_mm) < _FINEST_MM,
            f"has tiles of more than {_MOST_TILE_VOXELS:,} voxels": (
                math.prod(self.tile_shape) > _MOST_TILE_VOXELS
            ),
        }
        for cause, applies in unsupported.items():
            if applies:
                raise ModelError(f"The model's configuration {configuration} {cause}.")

        labels = self.manager.get_label_manager(dataset)
        self.class_count = len(labels.all_labels)
        self._head_count: int = labels.num_segmentation_heads
        self.region_labels = tuple(labels.regions_class_order if labels.has_regions else ())
        """The label that each head paints, where the heads predict overlapping regions."""
        self.needs_stock_predictor = (
            len(self.tile_shape) != 3 or bool(self.region_labels) or resamplers != {_SPLINES}
        )

    @classmethod
    def read(cls, folder: Path, configuration: str) -> Self:
        try:
            plans, dataset = (
                json.loads((folder / name).read_bytes()) for name in (PLANS_FILE, DATASET_FILE)
            )
            return cls(plans, dataset, configuration)
        except (OSError, ValueError, LookupError, RuntimeError, TypeError, AssertionError) as error:
            raise ModelError(f"The plans in {folder} cannot be read: {error!r}.") from error

    def build_network(self, *, for_training: bool = True) -> torch.nn.Module:
        """Drawing the weights that training starts from takes seconds."""
        try:
            network: torch.nn.Module = get_network_from_plans(
                self._architecture,
                self.stage.network_arch_init_kwargs,
                self.stage.network_arch_init_kwargs_req_import,
                self.channel_count,
                self._head_count,
                allow_init=for_training,
                deep_supervision=False,
            )
        except (AssertionError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise ModelError(f"The model's plans describe no valid network: {error}") from error
        return network

    def normalised(self, channels: NDArray[np.float32]) -> NDArray[np.float32]:
        """`channels`, changed in place."""
        masked = self.stage.use_mask_for_norm
        outside = np.where(create_nonzero_mask(channels), 0, -1) if any(masked) else None
        for index, name in enumerate(self.stage.normalization_schemes):
            intensities = self.manager.foreground_intensity_properties_per_channel[str(index)]
            scheme = getattr(default_normalization_schemes, name)(masked[index], intensities)
            channels[index] = scheme.run(channels[index], outside)
        return channels

    def resampled_shape(self, shape: Sequence[int], spacing_mm: Sequence[float]) -> tuple[int, ...]:
        return tuple(max(int(n), 1) for n in compute_new_shape(shape, spacing_mm, self.spacing_mm))

    def input_spline_orders(self, spacing_mm: Sequence[float]) -> list[int]:
        return self._spline_orders("data", spacing_mm, self.spacing_mm)

    def output_spline_orders(self, spacing_mm: Sequence[float]) -> list[int]:
        return self._spline_orders("probabilities", self.spacing_mm, spacing_mm)

    def blending_weights(self) -> torch.Tensor:
        weights: torch.Tensor = compute_gaussian(
            self.tile_shape, dtype=torch.float32, device=torch.device("cpu")
        )
        return weights

    def _spline_orders(
        self, use: str, old_mm: Sequence[float], new_mm: Sequence[float]
    ) -> list[int]:
        options = self.stage.configuration[f"resampling_fn_{use}_kwargs"]
        _, coarse_axis = determine_do_sep_z_and_axis(options["force_separate_z"], old_mm, new_mm)
        return [options["order_z" if axis == coarse_axis else "order"] for axis in range(3)]

    def _names_foreign_code(self) -> bool:
        options = self.stage.network_arch_init_kwargs
        layers = [options[key] for key in self.stage.network_arch_init_kwargs_req_import]
        return not (
            _is_module_under(self._architecture, _ARCHITECTURES)
            and all(n is None or _is_module_under(n, _LAYERS) for n in layers)
        )


def _is_module_under(name: str, package: str) -> bool:
    found = pydoc.locate(name) if name.startswith(package) else None
    return isinstance(found, type) and issubclass(found, torch.nn.Module)
