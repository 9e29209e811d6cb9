"""The scans that `petpacs models check` tries a model on."""

from collections.abc import Iterator, Sequence
from itertools import count, cycle
from pathlib import Path

import numpy as np

from petpacs.cli.terminal import console
from petpacs.config.analysis import STARTER, AnalysisSettings, ThresholdRule, TracerSettings
from petpacs.config.errors import RefusedError
from petpacs.config.job import Examination
from petpacs.config.selection import SelectionSettings
from petpacs.config.tracer import Tracer
from petpacs.plugin.selection.folder import read_folder
from petpacs.plugin.selection.select import RefusedStudy, select
from petpacs.training.simulator.patient import simulate
from petpacs.worker.images.ct import AIR_HU, read_ct
from petpacs.worker.images.pet import read_pet
from petpacs.worker.images.resample import resample
from petpacs.worker.images.volume import Volume
from petpacs.worker.segmentation.checking.case import Case
from petpacs.worker.segmentation.manifest import Manifest
from petpacs.worker.segmentation.models import Segmenters
from petpacs.worker.segmentation.result import Label, Segmentation
from petpacs.worker.segmentation.segment import segment

_FIRST_SEED = 7_000_000
"""Far from those that people train on."""
SPACING_MM = (4.0, 4.0, 4.0)
_LESION_COUNT = 20


def simulated_cases(
    manifest: Manifest, tracers: Sequence[Tracer], models: Segmenters
) -> Iterator[Case]:
    """Endless, and always the same."""
    for seed, tracer in zip(count(_FIRST_SEED), cycle(tracers)):
        scan = simulate(
            seed,
            tracer,
            spacing_mm=SPACING_MM,
            lesion_count=_LESION_COUNT,
            with_ct=manifest.needs_ct,
        )
        rule = manifest.thresholds[tracer]
        if rule == "liver":
            rule = _by_starter(scan.suv, tracer, rule, models).threshold_suv
        ct_hu = scan.ct_hu and resample(scan.ct_hu, scan.suv.grid, fill=AIR_HU)
        labels = np.where(scan.lesions_over(rule).voxels, Label.LESION, Label.PHYSIOLOGICAL)
        yield Case(scan.suv, ct_hu, rule, labels.astype(np.uint8))


def site_cases(
    folder: Path,
    manifest: Manifest,
    tracers: Sequence[Tracer],
    selection: SelectionSettings,
    models: Segmenters,
) -> Iterator[Case]:
    """Nobody outlined them, so the starter's result stands for the truth."""
    for entry in select(read_folder(folder), selection):
        try:
            if isinstance(entry, RefusedStudy):
                raise entry.error
            if entry.tracer in tracers and (entry.ct or not manifest.needs_ct):
                yield _site_case(entry, manifest, models)
        except RefusedError as error:
            console(stderr=True).print(f"Left out a study: {error.cause}")


def _site_case(examination: Examination, manifest: Manifest, models: Segmenters) -> Case:
    suv = read_pet(list(map(Path, examination.pet.image_keys))).suv
    ct_hu = None
    if examination.ct and manifest.needs_ct:
        ct_hu = read_ct(list(map(Path, examination.ct.image_keys)), suv.grid)
    result = _by_starter(suv, examination.tracer, manifest.thresholds[examination.tracer], models)
    return Case(suv, ct_hu, result.threshold_suv, result.labels.voxels)


def _by_starter(
    suv: Volume[np.float32], tracer: Tracer, rule: ThresholdRule, models: Segmenters
) -> Segmentation:
    starter = TracerSettings(model=STARTER, threshold=rule)
    return segment(suv, None, tracer, AnalysisSettings(fdg=starter, psma=starter), models)
