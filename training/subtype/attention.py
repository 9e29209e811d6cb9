"""Grad-CAM of the test patients, and whether it falls on their lesions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from petpacs.dicom_sr.subtype.steps import Step
from petpacs.training.subtype.cohort import Patient
from petpacs.training.subtype.evaluation import examples_for
from petpacs.training.subtype.scans import Scan
from petpacs.worker.subtype.folder import SubtypeModel
from petpacs.worker.subtype.grad_cam import grad_cam

Maps = NDArray[np.float32]


@dataclass(frozen=True)
class LesionWeight:
    """Mean attention on a patient's lesions over that on the whole body. Chance gives 1."""

    positive: bool
    """The side that the map is for."""
    own: float
    borrowed: float
    """With another patient's map, which shows what a mere liking for the trunk would give."""
    healthy: float
    """On the brightest uptake outside the lesions, of their area, such as the brain or bladder."""


def attention_maps(
    model: SubtypeModel, patients: Sequence[Patient], step: Step
) -> Iterator[tuple[bool, Maps]]:
    """Whether the score leans to the positive side, and the maps that a capture would show."""
    network, card = model.networks[step], model.card.steps[step]
    for batch in examples_for(model, patients, step).batches(network.mean.device):
        cam = grad_cam(network, *batch.inputs)
        maps = {side: cam.attention(positive=side).cpu().numpy() for side in (True, False)}
        for number, probability in enumerate(card.calibration.probability(cam.logits.cpu())):
            positive = card.indeterminate.leaning(step, probability) is step.positive
            yield positive, maps[positive][number]


def lesion_weights(
    model: SubtypeModel, patients: Sequence[Patient], step: Step
) -> list[LesionWeight]:
    """Of those with a mask, but for the first of each call, who has no map to borrow."""
    masked = [patient for patient in patients if patient.scan.lesions.any()]
    if not masked:
        return []
    weights = []
    earlier: dict[bool, Maps] = {}
    for patient, (call, maps) in zip(masked, attention_maps(model, masked, step), strict=True):
        if call in earlier:
            scan = patient.scan
            own, borrowed = (_ratio(each, scan.lesions, scan) for each in (maps, earlier[call]))
            weights.append(LesionWeight(call, own, borrowed, _ratio(maps, _decoys(scan), scan)))
        earlier[call] = maps
    return weights


def _decoys(scan: Scan) -> NDArray[np.bool_]:
    """In each view, as many pixels as the lesions have: the brightest outside them."""
    healthy = np.where(scan.lesions, 0, scan.mips)
    limits = [
        np.quantile(mip, 1 - mask.mean()) for mip, mask in zip(healthy, scan.lesions, strict=True)
    ]
    return healthy >= np.reshape(limits, (-1, 1, 1))


def _ratio(maps: Maps, region: NDArray[np.bool_], scan: Scan) -> float:
    on_body = maps[(scan.body | scan.lesions)[: len(maps)]].mean()
    # An empty map prefers nothing.
    return float(maps[region[: len(maps)]].mean() / on_body) if on_body > 0 else 1.0
