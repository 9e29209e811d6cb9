"""Sorts all uptake at or above the threshold into lesion, uncertain and physiological."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from petpacs.config.analysis import AnalysisSettings, ThresholdRule
from petpacs.config.errors import RefusedError
from petpacs.config.progress import Progress, silent
from petpacs.config.tracer import Tracer
from petpacs.dicom_sr.findings import LiverReference
from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.measurements.liver import find_liver_reference
from petpacs.worker.segmentation.manifest import Manifest
from petpacs.worker.segmentation.models import STARTER, Segmenters
from petpacs.worker.segmentation.organs import Namer, name_organs
from petpacs.worker.segmentation.refinement import Indices, Probabilities, refine
from petpacs.worker.segmentation.result import Label, Segmentation

# The starter surveys all uptake from here up: any liver, and whatever a threshold can select.
_SURVEY_SUV = 1.0
_LIVER_MASK_SPACING_MM = 6
_FINEST_MM = 0.3
_LONGEST_MM, _WIDEST_MM = 3000, 1500
_SMALLEST_TRUNK_LPS_MM = (320, 250, 150)


def segment(
    suv: Volume[np.float32],
    load_ct: Callable[[], Volume[np.float32]] | None,
    tracer: Tracer,
    settings: AnalysisSettings,
    models: Segmenters,
    progress: Progress = silent,
) -> Segmentation:
    """`load_ct` gives the CT on `suv`'s grid. It is called only if the model needs one."""
    _check_scale(suv.grid)
    # Sampling and ties follow the array's order, and must not depend on how the scan is stored.
    stored, suv = suv.grid, suv.oriented()
    starter = models.get(STARTER)
    model, warnings = models.choose(settings, tracer, has_ct=load_ct is not None)
    rule = settings.for_tracer(tracer).threshold or model.manifest.thresholds[tracer]
    survey_suv = _SURVEY_SUV if rule == "liver" else min(rule, _SURVEY_SUV)
    survey = starter.predict(suv, None, threshold_suv=survey_suv, mirror=False, progress=progress)
    liver = find_liver_reference(suv, _liver_mask(suv, survey, starter.manifest))
    threshold_suv, rule_in_words = _threshold(rule, liver)

    namers: list[Namer] = [(survey, starter.manifest.physiological_labels)]
    if model is starter:
        probabilities = survey
        used = [starter.used_for("segmentation")]
    else:
        ct_hu = load_ct() if load_ct is not None and model.needs_ct else None
        probabilities = model.predict(
            suv, ct_hu, threshold_suv=threshold_suv, mirror=settings.mirror, progress=progress
        )
        used = [model.used_for("segmentation"), starter.used_for("liver reference, organ names")]
        namers.insert(0, (probabilities, model.manifest.physiological_labels))

    hot = np.argwhere(suv.voxels >= threshold_suv)
    labels = refine(suv, hot, probabilities, model.manifest)
    unfamiliar = _why_unfamiliar(suv.grid, liver)
    if unfamiliar and model.manifest.simulated and Label.PHYSIOLOGICAL in labels:
        labels[labels == Label.PHYSIOLOGICAL] = Label.UNCERTAIN
        warnings.append(
            f"{unfamiliar}, so this scan is unlike those that the model was trained on. "
            "Uptake that it would have excluded is reported as uncertain."
        )
    excluded = hot[labels == Label.PHYSIOLOGICAL]
    organs, organ_names = name_organs(excluded, namers[:1] if unfamiliar else namers)

    def on_grid(where: Indices, values: NDArray[np.uint8]) -> Volume[np.uint8]:
        voxels = np.zeros(suv.grid.shape, np.uint8)
        voxels[*where.T] = values
        return suv.holding(voxels).oriented_like(stored)

    return Segmentation(
        labels=on_grid(hot, labels),
        organs=on_grid(excluded, organs),
        organ_names=organ_names,
        threshold_suv=threshold_suv,
        threshold_rule=rule_in_words,
        liver=liver,
        models=tuple(used),
        warnings=tuple(warnings),
    )


def _check_scale(grid: Grid) -> None:
    """Models and spheres work in millimetres, so a wrong unit would exhaust the memory."""
    _, width_mm, length_mm = np.sort(grid.spacing_mm * grid.shape)
    if grid.spacing_mm.min() < _FINEST_MM or width_mm > _WIDEST_MM or length_mm > _LONGEST_MM:
        sizes = " x ".join(f"{size:.3g}" for size in grid.spacing_mm[::-1])
        raise RefusedError(
            f"The PET's voxels measure {sizes} mm, and its longest side {length_mm:.4g} mm.",
            f"Check its spacing: voxels must be at least {_FINEST_MM} mm, and the scan at most "
            f"{_LONGEST_MM} mm long and {_WIDEST_MM} mm wide.",
        )


def _why_unfamiliar(grid: Grid, liver: LiverReference | None) -> str | None:
    """The simulator makes whole trunks, so a model that learned from it knows nothing else."""
    if liver is None:
        return "No liver was recognised"
    if any(np.array(grid.shape) @ abs(grid.steps_mm) < _SMALLEST_TRUNK_LPS_MM):
        return "The field of view is smaller than a trunk"
    return None


def _liver_mask(
    suv: Volume[np.float32], survey: Probabilities, starter: Manifest
) -> Volume[np.bool_]:
    strides = np.maximum(np.rint(_LIVER_MASK_SPACING_MM / suv.grid.spacing_mm), 1).astype(int)
    coarse = suv.voxels[:: strides[0], :: strides[1], :: strides[2]]
    mask = coarse >= _SURVEY_SUV / 2
    (liver,) = (label for label, name in starter.physiological_labels.items() if name == "liver")
    mask[mask] = survey(np.argwhere(mask) * strides)[:, liver] > 0.5
    return Volume(mask, Grid(mask.shape, suv.grid.origin_mm, suv.grid.steps_mm * strides[:, None]))


def _threshold(rule: ThresholdRule, liver: LiverReference | None) -> tuple[float, str]:
    if rule != "liver":
        return rule, "fixed SUV"
    if liver is None:
        raise RefusedError(
            "The threshold depends on the liver, but no liver was found in the scan.",
            "Set a fixed threshold for this scan.",
        )
    return liver.threshold_suv, "liver mean + 2 SD"
