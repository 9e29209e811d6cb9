"""The analysis: from an examination's images to its findings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from petpacs.config.job import ChosenSeries, Job
from petpacs.config.progress import Progress, silent
from petpacs.dicom_sr.findings import Findings, SeriesUsed
from petpacs.worker.coverage import coverage_warnings
from petpacs.worker.images.ct import read_ct
from petpacs.worker.images.pet import PetScan, read_pet
from petpacs.worker.images.volume import Volume
from petpacs.worker.measurements.burden import measure
from petpacs.worker.measurements.liver import liver_warning
from petpacs.worker.models import Models
from petpacs.worker.segmentation.segment import segment
from petpacs.worker.subtype.assessment import Assessment, assess

Locate = Callable[[str], Path]
"""From an image's key to its file."""


@dataclass(frozen=True)
class Analysis:
    findings: Findings
    pet: PetScan
    regions: Volume[np.int32]
    """Each voxel's `Region.number`, or 0."""
    assessment: Assessment

    def warned(self, warning: str) -> Self:
        warnings = (*self.findings.warnings, warning)
        return replace(self, findings=self.findings.model_copy(update={"warnings": warnings}))

    def reassessed(self, assessment: Assessment) -> Self:
        others = [model for model in self.findings.models if model not in self.assessment.models]
        changes = {"subtype": assessment.subtype, "models": (*others, *assessment.models)}
        findings = self.findings.model_copy(update=changes)
        return replace(self, findings=findings, assessment=assessment)


def analyse(job: Job, locate: Locate, models: Models, progress: Progress = silent) -> Analysis:
    examination = job.examination
    progress("Reading the PET", 0, 1)
    pet = read_pet([locate(key) for key in examination.pet.image_keys])

    def load_ct(series: ChosenSeries) -> Volume[np.float32]:
        progress("Reading the CT", 0, 1)
        return read_ct([locate(key) for key in series.image_keys], pet.suv.grid)

    ct = examination.ct
    tracer = examination.tracer
    ct_loader = partial(load_ct, ct) if ct else None
    segmentation = segment(pet.suv, ct_loader, tracer, job.settings, models.segmentation, progress)
    progress("Measuring", 0, 1)
    burden = measure(
        pet.suv, segmentation, pet.slice_numbers, pet.series.weight_kg, pet.series.height_cm
    )
    progress("Assessing the subtype", 0, 1)
    assessment = assess(job, pet, models.subtype)
    warnings = (
        *examination.warnings,
        *pet.warnings,
        *coverage_warnings(burden.regions, burden.lesions),
        *segmentation.warnings,
        liver_warning(segmentation.liver, tracer),
    )
    findings = Findings(
        tracer=tracer,
        tracer_source=examination.tracer_source,
        threshold_suv=segmentation.threshold_suv,
        threshold_rule=segmentation.threshold_rule,
        pet=pet.series,
        ct=ct
        and SeriesUsed(
            series_uid=ct.series_uid,
            description=ct.description,
            slice_count=ct.slice_count or len(ct.image_keys),
        ),
        skipped=examination.skipped,
        models=(*segmentation.models, *assessment.models),
        liver=segmentation.liver,
        total=burden.total,
        lesions=burden.lesions,
        physiological=burden.physiological,
        subtype=assessment.subtype,
        warnings=tuple(filter(None, warnings)),
        supersedes=job.supersedes,
    )
    return Analysis(findings, pet, burden.regions, assessment)
