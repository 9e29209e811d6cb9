"""Reads every case before any work starts, so that one run lists all faults."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from petpacs.config.analysis import AnalysisSettings, ThresholdRule, TracerSettings
from petpacs.config.errors import RefusedError
from petpacs.config.progress import Progress, silent
from petpacs.config.selection.attributes import printable
from petpacs.config.tracer import Tracer
from petpacs.training.segmenter.cases import layout, search
from petpacs.training.segmenter.cases.case import Case, Images, Source, digest
from petpacs.training.segmenter.cases.dicom import FindStudies
from petpacs.worker.segmentation.models import STARTER, Segmenters
from petpacs.worker.segmentation.segment import segment


@dataclass(frozen=True)
class CaseReader:
    rules: Mapping[Tracer, ThresholdRule]
    """The tracers to read, each with the threshold of a case that states none."""
    with_ct: bool
    structures: Sequence[str]
    clip_masks: bool
    """Whether tumour below the threshold is left out of the masks."""
    find_studies: FindStudies
    models: Segmenters

    def read(self, root: Path, progress: Progress = silent) -> list[Case]:
        cases: list[Case] = []
        faults: dict[str, str] = {}
        patient_ids: dict[str, str] = {}
        first_names: dict[str, str] = {}
        for name, source in self._sources(root, faults, progress):
            try:
                case, patient_ids[name] = self._checked(name, source, root)
            except RefusedError as error:
                faults[name] = str(error)
                continue
            if (first := first_names.setdefault(case.pet_digest, name)) != name:
                faults[name] = f"Its PET is the same as that of {first}. Keep one."
            cases.append(case)
        faults |= _odd_ones_out(cases)
        if faults:
            lines = (f"  {printable(f'{name}: {faults[name]}')}\n" for name in sorted(faults))
            raise RefusedError(
                f"{len(faults)} of the {len({*faults, *patient_ids})} cases in {root} "
                f"cannot be used.\n{''.join(lines)}",
                "Correct or remove them, then run the command again.",
            )
        if not cases:
            tracers = " or ".join(tracer.upper() for tracer in self.rules)
            raise RefusedError(f"{root} holds no {tracers} case.", search.LAYOUT)
        return _with_patients_joined(cases, patient_ids)

    def _sources(
        self, root: Path, faults: dict[str, str], progress: Progress
    ) -> Iterator[tuple[str, Source]]:
        patients = search.patient_folders(root)
        for done, patient in enumerate(patients):
            progress("Checking the cases", done, len(patients))
            for folder in search.case_folders(patient):
                name = printable(folder.relative_to(root).as_posix())
                try:
                    found = search.sources_in(
                        folder, self.rules, self.find_studies, self.structures
                    )
                    yield from ((name + source.qualifier, source) for source in found)
                except RefusedError as error:
                    faults[name] = str(error)

    def _checked(self, name: str, source: Source, root: Path) -> tuple[Case, str]:
        """The case, and its DICOM Patient ID if it has one."""
        stated_suv = layout.read_threshold(source.folder)
        images = source.read(self.with_ct)
        threshold_suv = stated_suv or self._threshold_suv(images, source.tracer)
        tumour = self._clipped(images, threshold_suv).tumour
        case = Case(
            name=name,
            patient=source.folder.relative_to(root).parts[0],
            tracer=source.tracer,
            threshold_suv=threshold_suv,
            threshold_is_stated=stated_suv is not None,
            tumour_ml=np.count_nonzero(tumour.voxels) * tumour.grid.voxel_ml,
            simulated=images.simulated,
            pet_digest=digest(images.suv),
            mask_digest=digest(images.tumour),
            read=lambda: self._clipped(source.read(self.with_ct), threshold_suv),
        )
        return case, images.patient_id

    def _clipped(self, images: Images, threshold_suv: float) -> Images:
        if not self.clip_masks:
            return images
        hot = images.tumour.voxels & (images.suv.voxels >= threshold_suv)
        return replace(images, tumour=images.suv.holding(hot))

    def _threshold_suv(self, images: Images, tracer: Tracer) -> float:
        """From the liver just as a worker finds it, so that training and service agree."""
        if (rule := self.rules[tracer]) != "liver":
            return rule
        by_liver = TracerSettings(model=STARTER, threshold=rule)
        settings = AnalysisSettings(fdg=by_liver, psma=by_liver)
        try:
            return segment(images.suv, None, tracer, settings, self.models).threshold_suv
        except RefusedError as error:
            raise RefusedError(
                error.cause, f"State its threshold in a {layout.THRESHOLD_FILE}."
            ) from error


def _odd_ones_out(cases: Sequence[Case]) -> dict[str, str]:
    """A model or a figure must be of patients or of simulations, to be labelled as either."""
    simulated = [case for case in cases if case.simulated]
    real = [case for case in cases if not case.simulated]
    kind = "simulated" if len(simulated) <= len(real) else "not simulated"
    fault = f"It is {kind}, unlike the others. Keep the two kinds in separate folders."
    return {case.name: fault for case in min(simulated, real, key=len)}


def _with_patients_joined(cases: Sequence[Case], patient_ids: Mapping[str, str]) -> list[Case]:
    """Folders that share a DICOM Patient ID hold one patient."""
    people = DisjointSet(case.patient for case in cases)
    first_folders: dict[str, str] = {}
    for case in cases:
        if patient_id := patient_ids[case.name]:
            people.merge(first_folders.setdefault(patient_id, case.patient), case.patient)
    return [replace(case, patient=people[case.patient]) for case in cases]
