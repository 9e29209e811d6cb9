"""Runs a model on cases, and scores it beside the plain threshold."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from petpacs.config.analysis import AnalysisSettings, TracerSettings
from petpacs.config.errors import RefusedError
from petpacs.config.progress import Progress, silent
from petpacs.config.tracer import Tracer
from petpacs.training.segmenter.cases.case import Case, Images
from petpacs.training.segmenter.evaluation.mips import CaseMips, project
from petpacs.training.segmenter.evaluation.scores import Outline, Scores, score
from petpacs.training.segmenter.provenance import Provenance
from petpacs.worker.segmentation.manifest import MANIFEST_NAME
from petpacs.worker.segmentation.models import Model, Segmenters
from petpacs.worker.segmentation.nnunet_folder import DATASET_FILE, PLANS_FILE
from petpacs.worker.segmentation.result import Label
from petpacs.worker.segmentation.segment import segment

# The network is asked about this share of the threshold and up, which spares it the air.
_FAINTEST_SHARE = 0.5


class Method(StrEnum):
    THRESHOLD = "plain threshold"
    UNREFINED = "model, unrefined"
    REFINED = "model, refined"
    """The lesions that a worker would report."""
    WITH_UNCERTAIN = "refined + uncertain"


@dataclass(frozen=True)
class Result:
    case: Case
    seen: bool
    """Whether the weights that were tested had learnt from this patient."""
    scores: Mapping[Method, Scores]
    mips: CaseMips


@dataclass(frozen=True)
class Evaluation:
    models: Mapping[Tracer, Model]
    results: Sequence[Result]
    cross_validated: bool
    mirror: bool

    @property
    def simulated(self) -> bool:
        return self.results[0].case.simulated

    def groups(self) -> dict[str, list[Result]]:
        """By tracer. Patients who were trained on never count among the others."""
        groups = defaultdict(list)
        for result in sorted(self.results, key=lambda each: (each.seen, each.case.tracer)):
            groups[result.case.tracer.upper() + ", trained on" * result.seen].append(result)
        return groups

    def cautions(self) -> list[str]:
        cautions = []
        if seen := sum(result.seen for result in self.results):
            cautions.append(
                f"The model was trained on the patients of {seen} of these {len(self.results)} "
                "cases. Their scores are too good, and are given apart from the others."
            )
        for model in self.models.values():
            provenance = Provenance.read(model.folder)
            could_know_them = self.simulated or not model.manifest.simulated
            if could_know_them and not (provenance and provenance.complete):
                cautions.append(
                    f"The model {model.manifest.name} does not record all the images that it was "
                    "trained on. If any are among these cases, the scores are too good."
                )
        return list(dict.fromkeys(cautions))


@dataclass(frozen=True)
class Evaluator:
    models: Mapping[Tracer, Model]
    segmenters: Segmenters
    cross_validate: bool
    """Whether each case meets only the folds that did not learn from its patient."""
    mirror: bool

    def __post_init__(self) -> None:
        for model in self.models.values() if self.cross_validate else ():
            provenance = Provenance.read(model.folder)
            if provenance is None or "fold_all" in provenance.folds:
                raise RefusedError(
                    f"The model {model.manifest.name} has no folds whose cases are known.",
                    "Leave out --cross-validate, or train with --folds 5.",
                )

    def evaluate(self, cases: Sequence[Case], progress: Progress = silent) -> Evaluation:
        results: dict[Case, Result] = {}
        for (tracer, folds, seen), own in self._batches(cases).items():
            with _with_only(self.models[tracer].folder, folds) as folder:
                for case in own:
                    progress("Segmenting the cases", len(results), len(cases))
                    results[case] = self._result(case, str(folder), seen)
        models = {case.tracer: self.models[case.tracer] for case in cases}
        return Evaluation(models, [results[c] for c in cases], self.cross_validate, self.mirror)

    def _batches(
        self, cases: Sequence[Case]
    ) -> dict[tuple[Tracer, tuple[str, ...], bool], list[Case]]:
        """By tracer, the folds to use (none stands for all), and whether those saw the patient."""
        scans_of = defaultdict(set)
        for case in cases:
            scans_of[case.patient].add(case.pet_digest)
        records = {tracer: Provenance.read(model.folder) for tracer, model in self.models.items()}
        batches = defaultdict(list)
        for case in cases:
            folds: tuple[str, ...] = ()
            seen = False
            if record := records[case.tracer]:
                fresh = record.folds_without(scans_of[case.patient])
                seen = len(fresh) < len(record.folds)
                if seen and fresh and self.cross_validate:
                    folds, seen = fresh, False
            batches[case.tracer, folds, seen].append(case)
        return batches

    def _result(self, case: Case, model: str, seen: bool) -> Result:
        images = case.read()
        suv, ct_hu = images.suv, images.ct_hu
        choice = TracerSettings(model=model, threshold=case.threshold_suv)
        settings = AnalysisSettings(fdg=choice, psma=choice, mirror=self.mirror)
        load_ct = None if ct_hu is None else lambda: ct_hu
        labels = segment(suv, load_ct, case.tracer, settings, self.segmenters).labels.voxels
        masks = {
            Method.THRESHOLD: suv.voxels >= case.threshold_suv,
            Method.UNREFINED: self._unrefined(self.segmenters.get(model), images, case),
            Method.REFINED: labels == Label.LESION,
            Method.WITH_UNCERTAIN: np.isin(labels, (Label.LESION, Label.UNCERTAIN)),
        }
        truth = Outline(images.tumour.voxels)
        scores = {method: score(Outline(mask), truth, suv) for method, mask in masks.items()}
        return Result(case, seen, scores, project(suv, images.tumour.voxels, list(masks.values())))

    def _unrefined(self, model: Model, images: Images, case: Case) -> NDArray[np.bool_]:
        """Where the network's most probable label is tumour, below the threshold too."""
        faintest_suv = _FAINTEST_SHARE * case.threshold_suv
        probabilities = model.predict(
            images.suv,
            images.ct_hu,
            threshold_suv=case.threshold_suv,
            down_to_suv=faintest_suv,
            mirror=self.mirror,
            progress=silent,
        )
        mask = images.suv.voxels >= faintest_suv
        mask[mask] = probabilities(np.argwhere(mask)).argmax(axis=1) == model.manifest.lesion_label
        return mask


@contextmanager
def _with_only(model: Path, folds: Sequence[str]) -> Iterator[Path]:
    if not folds:
        yield model
        return
    with TemporaryDirectory() as name:
        for file in (PLANS_FILE, DATASET_FILE, MANIFEST_NAME):
            shutil.copy(model / file, name)
        for fold in folds:
            Path(name, fold).symlink_to((model / fold).absolute())
        yield Path(name)
