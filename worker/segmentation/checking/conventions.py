"""Catches a model that is fed or read in the wrong way, by trying the other ways.

A low score proves nothing: a model trained on patients may find simulated ones strange. What counts
is that the same weights do well on the same scans, scan after scan, once a convention is changed.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, permutations
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from petpacs.config.errors import ModelError
from petpacs.worker.segmentation.checking.case import Case, Remark, Verdict
from petpacs.worker.segmentation.manifest import Channel, Manifest
from petpacs.worker.segmentation.models import Model
from petpacs.worker.segmentation.plan import Plan
from petpacs.worker.segmentation.result import Label

_WORKING_SCORE = 0.5
_SUSPICIOUS_GAIN = 0.1
_CLEAR_GAIN = 0.2
# Another scaling or label may suit unfamiliar scans by chance, so it must win by more.
_OVERWHELMING_GAIN = 0.5
_SCALINGS: tuple[Channel, ...] = ("suv", "suv_over_threshold", "log1p_suv")
_OPPOSITE = dict(zip("LRAPSI", "RLPAIS", strict=True))
_AXIS_NAMES = ("left-right", "front-back", "head-foot")


@dataclass(frozen=True)
class Rival:
    fault: str
    """What is wrong if this one is right."""
    option: str
    """Of `petpacs models add`."""
    manifest: Manifest
    decisive_gain: float
    scores: list[float] = field(default_factory=list)


class Contest:
    """The model as described, against each plausible mistake in its description."""

    def __init__(self, model: Model, mirror_axes: Sequence[int], *, thorough: bool) -> None:
        self._model = model
        self._thorough = thorough
        self._rivals = list(_rivals(model, mirror_axes))
        self._scores: list[float] = []
        self.seconds: list[float] = []
        """What each prediction of the model as described took."""

    @property
    def is_settled(self) -> bool:
        return bool(self._scores) and not self._rivals

    def play(self, case: Case, report: Callable[[int, int], None]) -> NDArray[np.float32]:
        """Returns the probabilities of the model as described. `report` gets the progress."""
        report(0, 1 + len(self._rivals))
        started = time.perf_counter()
        probabilities = case.probabilities(self._model)
        self.seconds.append(time.perf_counter() - started)
        labels, described = case.labels[*case.hot.T], self._model.manifest
        known = labels != Label.UNCERTAIN
        truth = labels[known] == Label.LESION
        if truth.all() or not truth.any():
            return probabilities
        classes = probabilities[known].argmax(axis=1)
        self._scores.append(_correlation(classes == described.lesion_label, truth))
        self._drop_hopeless(lambda rival: [*rival.scores, 1])
        for done, rival in enumerate(self._rivals, start=1):
            report(done, 1 + len(self._rivals))
            only_relabels = rival.manifest.lesion_label != described.lesion_label
            theirs = classes if only_relabels else self._classes(rival, case)[known]
            rival.scores.append(_correlation(theirs == rival.manifest.lesion_label, truth))
        self._drop_hopeless(lambda rival: rival.scores)
        return probabilities

    def remark(self, scans: str) -> Remark:
        """`scans` says what the cases were, such as "simulated patients"."""
        if not self._scores:
            text = f"Nothing is proved on {scans}: none has both a lesion and normal uptake."
            return Remark(Verdict.DOUBTFUL, text)
        score = fmean(self._scores)
        result = f"It scores {score:.2f} of 1 at telling lesions from normal uptake on {scans}"
        ranked = sorted(self._rivals, key=lambda rival: fmean(rival.scores), reverse=True)
        better = [
            rival
            for rival in ranked
            if fmean(rival.scores) >= max(score + _CLEAR_GAIN, _WORKING_SCORE)
        ]
        if better:
            proven = [rival for rival in better if self._is_proven(rival)]
            best = (proven or better)[0]
            text = f"{result}, but {fmean(best.scores):.2f} with {best.option}"
            if proven:
                return Remark(Verdict.FAILED, f"{best.fault}. {text}.")
            return Remark(Verdict.DOUBTFUL, f"{text}. Compare that with how it was trained.")
        if score < _WORKING_SCORE:
            return Remark(
                Verdict.DOUBTFUL,
                f"{result}. No other channel order, orientation, scaling or label does well "
                "either, so the model may just be unused to such scans. Look at its first results.",
            )
        others = "No other channel order, orientation, scaling or label does clearly better"
        if self._thorough and ranked:
            others += f": the best, {ranked[0].option}, scores {fmean(ranked[0].scores):.2f}"
        return Remark(Verdict.PASSED, f"{result}. {others}.")

    def _classes(self, rival: Rival, case: Case) -> NDArray[np.intp]:
        try:
            probabilities = case.probabilities(replace(self._model, manifest=rival.manifest))
        except ModelError:
            # A CT in the PET's place can overflow half precision. That rival has lost.
            return np.zeros(len(case.hot), np.intp)
        return np.asarray(probabilities.argmax(axis=1))

    def _is_proven(self, rival: Rival) -> bool:
        gains = np.subtract(rival.scores, self._scores)
        return bool(gains.mean() >= rival.decisive_gain and np.mean(gains > 0) > 0.75)

    def _drop_hopeless(self, scores_of: Callable[[Rival], list[float]]) -> None:
        """A full-size network takes a minute for each prediction on a CPU."""
        if not self._thorough:
            needed = fmean(self._scores) + _SUSPICIOUS_GAIN
            self._rivals = [rival for rival in self._rivals if fmean(scores_of(rival)) >= needed]


def _rivals(model: Model, mirror_axes: Sequence[int]) -> Iterator[Rival]:
    manifest, plan = model.manifest, model.engine.plan

    def with_channels(fault: str, channels: Sequence[Channel], gain: float) -> Rival:
        changed = manifest.model_copy(update={"channels": tuple(channels)})
        return Rival(fault, f"--channels {','.join(channels)}", changed, gain)

    for order in sorted(set(permutations(manifest.channels)) - {manifest.channels}):
        yield with_channels("Its channels are swapped", order, _CLEAR_GAIN)
    for scaling in _SCALINGS:
        channels = tuple(kind if kind == "ct" else scaling for kind in manifest.channels)
        if channels != manifest.channels:
            yield with_channels("Its PET is scaled wrongly", channels, _OVERWHELMING_GAIN)

    letters = oriented_letters(plan, mirror_axes)
    for count in range(1, len(letters) + 1):
        for flipped in combinations(letters, count):
            code = "".join(
                _OPPOSITE[letter] if place in flipped else letter
                for place, letter in enumerate(manifest.orientation)
            )
            axes = " and ".join(_AXIS_NAMES[place] for place in flipped)
            fault = f"Its {axes} {'axis is' if count == 1 else 'axes are'} flipped"
            changed = manifest.model_copy(update={"orientation": code})
            yield Rival(fault, f"--orientation {code}", changed, _CLEAR_GAIN)

    for label in sorted(set(range(1, plan.class_count)) - set(manifest.lesion_labels)):
        changed = manifest.model_copy(update={"lesion_label": label})
        fault = "Its lesions have another label"
        yield Rival(fault, f"--lesion-labels {label}", changed, _OVERWHELMING_GAIN)


def oriented_letters(plan: Plan, mirror_axes: Sequence[int]) -> list[int]:
    """The places in an orientation's code that matter: the axes that training never flipped."""
    # A 2D network has the last two axes, and cannot tell how its slices are stacked.
    network_axes = plan.transpose[-len(plan.tile_shape) :]
    return sorted(2 - axis for number, axis in enumerate(network_axes) if number not in mirror_axes)


def _correlation(found: NDArray[np.bool_], truth: NDArray[np.bool_]) -> float:
    """Matthews' coefficient. Unlike Dice, it gives nothing for calling all uptake lesion."""
    return float(np.corrcoef(found, truth)[0, 1]) if found.any() and not found.all() else 0.0
