"""The images that a model is fed, in training and in use."""

import numpy as np

from petpacs.config.errors import ModelError
from petpacs.worker.images.volume import Volume
from petpacs.worker.segmentation.manifest import Channel, Manifest


def model_channels(
    manifest: Manifest,
    suv: Volume[np.float32],
    ct_hu: Volume[np.float32] | None,
    threshold_suv: float,
) -> list[Volume[np.float32]]:
    """In the model's order, scaling and orientation. `ct_hu` lies on `suv`'s grid."""
    turned = suv.oriented(manifest.orientation)

    def channel(kind: Channel) -> Volume[np.float32]:
        match kind:
            case "suv":
                return turned
            case "log1p_suv":
                return turned.holding(np.log1p(turned.voxels.clip(min=0)))
            case "suv_over_threshold":
                return turned.holding(turned.voxels / np.float32(threshold_suv))
            case "ct":
                if ct_hu is None:
                    raise ModelError(f"The model {manifest.name} needs a CT.")
                return ct_hu.oriented_like(turned.grid)

    return [channel(kind) for kind in manifest.channels]
