"""Tries a model on scans, in full or in the short form that installing runs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

from petpacs.config.progress import Progress
from petpacs.worker.segmentation.checking.agreement import Comparison
from petpacs.worker.segmentation.checking.case import Case, Remark, Verdict
from petpacs.worker.segmentation.checking.conventions import Contest
from petpacs.worker.segmentation.checking.records import contradictions
from petpacs.worker.segmentation.device import Device
from petpacs.worker.segmentation.ensemble import Ensemble
from petpacs.worker.segmentation.manifest import read_manifest
from petpacs.worker.segmentation.models import Model, check_unchanged
from petpacs.worker.segmentation.nnunet_folder import TrainingData
from petpacs.worker.segmentation.stock import StockEngine


@dataclass(frozen=True)
class Report:
    remarks: tuple[Remark, ...]
    pass_seconds: float
    """What one fold took for one view of a scan."""
    fold_count: int
    view_count: int
    """With mirroring."""

    @property
    def failed(self) -> bool:
        return any(remark.verdict is Verdict.FAILED for remark in self.remarks)

    def scan_seconds(self, *, mirror: bool) -> float:
        return self.pass_seconds * self.fold_count * (self.view_count if mirror else 1)


def check_model(
    folder: Path,
    cases: Iterable[Case],
    scans: str,
    device: Device,
    progress: Progress,
    *,
    thorough: bool,
) -> Report:
    """`scans` says what the cases are. Every fold is read, and the first is run.

    The short form takes a further case only while some other convention is still ahead.
    """
    progress("Loading the model", 0, 1)
    manifest, ensemble = read_manifest(folder), Ensemble.read(folder)
    check_unchanged(folder, ensemble.fingerprint)
    first_fold = replace(ensemble, folds=ensemble.folds[:1])
    model = Model.of(folder, manifest, first_fold, device)
    contest, comparison = Contest(model, ensemble.mirror_axes, thorough=thorough), None
    if not ensemble.plan.needs_stock_predictor:
        stock = replace(model, engine=StockEngine(first_fold, device))
        comparison = Comparison(model, stock, whole_scans=thorough)

    for number, case in enumerate((case for case in cases if len(case.hot)), start=1):
        probabilities = contest.play(case, partial(progress, f"Scan {number}: trying conventions"))
        if comparison:
            progress(f"Scan {number}: running nnU-Net's own predictor", 0, 1)
            comparison.add(case, probabilities)
        if contest.is_settled and not thorough:
            break
    remarks = (
        *contradictions(manifest, TrainingData.read(folder), ensemble.plan, ensemble.mirror_axes),
        *(comparison.remarks() if comparison else ()),
        contest.remark(scans),
    )
    pass_seconds = fmean(contest.seconds) if contest.seconds else 0
    return Report(remarks, pass_seconds, len(ensemble.folds), 2 ** len(ensemble.mirror_axes))
