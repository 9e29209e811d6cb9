"""Names the organ that each voxel of excluded uptake belongs to."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from petpacs.worker.segmentation.manifest import NORMAL_UPTAKE
from petpacs.worker.segmentation.refinement import Indices, Probabilities

Namer = tuple[Probabilities, Mapping[int, str]]
"""A model's probabilities, and its organ for each label."""

# Below this a model takes the uptake for tumour or background, and its best organ is a guess.
_NAMING_PROBABILITY = 0.5


def name_organs(
    voxels: Indices, namers: Sequence[Namer]
) -> tuple[NDArray[np.uint8], tuple[str, ...]]:
    """For each voxel an index into the names. The first model that knows an organ names it."""
    names = [NORMAL_UPTAKE]
    organs = np.zeros(len(voxels), np.uint8)
    for probabilities, labels in namers:
        known = {label: name for label, name in labels.items() if name != NORMAL_UPTAKE}
        if known:
            still_open = np.flatnonzero(organs == 0)
            of_organs = probabilities(voxels[still_open])[:, list(known)]
            sure = of_organs.sum(axis=1) >= _NAMING_PROBABILITY
            organs[still_open[sure]] = len(names) + of_organs[sure].argmax(axis=1)
            names += known.values()
    return organs, tuple(names)
