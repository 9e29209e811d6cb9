"""Compares a manifest with what nnU-Net recorded of the training images. No scan is needed."""

from collections.abc import Iterator, Sequence

from petpacs.worker.segmentation.checking.case import Remark, Verdict
from petpacs.worker.segmentation.checking.conventions import oriented_letters
from petpacs.worker.segmentation.manifest import Manifest
from petpacs.worker.segmentation.nnunet_folder import TrainingData
from petpacs.worker.segmentation.plan import Plan

_FAT_HU = -50
_IMPOSSIBLE_MEDIAN_SUV = 200
_PET_NAMES = {"pet", "pt", "suv"}
_UNIT_FREE = {"ZScoreNormalization", "RescaleTo01Normalization"}


def contradictions(
    manifest: Manifest, data: TrainingData, plan: Plan, mirror_axes: Sequence[int]
) -> Iterator[Remark]:
    is_pet = [kind != "ct" for kind in manifest.channels]
    like_ct = [(values.percentile_00_5 or 0) < _FAT_HU for values in data.intensities]
    for index, name in enumerate(data.channel_names):
        if is_pet[index]:
            scaled_freely = plan.stage.normalization_schemes[index] in _UNIT_FREE
            median = data.intensities[index].median or 0
            if median > _IMPOSSIBLE_MEDIAN_SUV and not scaled_freely:
                cause = f"Channel {index} was not trained on SUV: its median was {median:.0f}."
                yield Remark(Verdict.FAILED, cause)
        elif name.casefold() in _PET_NAMES or (any(like_ct) and not like_ct[index]):
            evidence = (
                f"the negative values of a CT were in channel {like_ct.index(True)}"
                if any(like_ct) and not like_ct[index]
                else f"dataset.json calls it {name!r}"
            )
            cause = f"Its channels are swapped. Channel {index} gets the CT, but {evidence}."
            yield Remark(Verdict.FAILED, cause)
    if (trained := data.orientation) and any(
        manifest.orientation[place] != trained[place]
        for place in oriented_letters(plan, mirror_axes)
    ):
        yield Remark(
            Verdict.FAILED,
            f"An axis is flipped. It gets {manifest.orientation} images, but nnU-Net's reader "
            f"turned those in training to {trained}: use --orientation {trained}.",
        )
