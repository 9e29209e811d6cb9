"""`petpacs models check`, and its short form."""

from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path

import torch

from petpacs.cli.model_cases import simulated_cases, site_cases
from petpacs.cli.model_choice import means_subtype_model
from petpacs.cli.terminal import console, progress_bar
from petpacs.config.errors import ModelError, RefusedError
from petpacs.config.settings import Settings
from petpacs.config.tracer import Tracer
from petpacs.worker.segmentation import library
from petpacs.worker.segmentation.checking.case import Case, Verdict
from petpacs.worker.segmentation.checking.check import Report, check_model
from petpacs.worker.segmentation.device import Device
from petpacs.worker.segmentation.manifest import read_manifest
from petpacs.worker.segmentation.models import Segmenters

_STYLES = {Verdict.PASSED: "green", Verdict.DOUBTFUL: "yellow", Verdict.FAILED: "bold red"}
_SHORT_COUNT = 3
_SIMULATED = "simulated patients"


def check_models(
    name: str | None,
    tracer: Tracer | None,
    scans: Path | None,
    count: int,
    settings: Settings,
    *,
    subtype: bool,
) -> bool:
    """Whether none failed. With no name, those in use."""
    if subtype or (name and means_subtype_model(name, tracer, subtype=False)):
        _check_subtype_model(name or settings.analysis.subtype_model)
        return True
    tracers_by_folder: dict[Path, list[Tracer]] = {}
    for each in [tracer] if tracer else Tracer:
        folder = library.choose(name or settings.analysis.for_tracer(each).model, each)
        if each in read_manifest(folder).thresholds:
            tracers_by_folder.setdefault(folder, []).append(each)
    if not tracers_by_folder:
        raise ModelError(f"The model was not trained for {str(tracer).upper()}.")
    models, reports = Segmenters(settings.worker.device), []
    for folder, tracers in tracers_by_folder.items():
        console().print(f"Checking {library.name_of(folder)}", style="bold")
        manifest = read_manifest(folder)
        if scans is None:
            cases, kind = simulated_cases(manifest, tracers, models), _SIMULATED
        else:
            cases = site_cases(scans, manifest, tracers, settings.selection, models)
            kind = "the site's scans, as the starter reads them"
        if first := next(cases, None):
            cases = islice(chain([first], cases), count)
            reports.append(_check(folder, cases, kind, settings, models.device, thorough=True))
        else:
            wanted = " or ".join(each.upper() for each in tracers)
            console().print(f"  There is no usable {wanted} PET{'/CT' * manifest.needs_ct} for it.")
    if not reports:
        raise RefusedError(f"{scans} holds no scan for the model.", "Give a folder with one.")
    return not any(report.failed for report in reports)


def check_briefly(folder: Path, settings: Settings) -> Report:
    manifest, models = read_manifest(folder), Segmenters(settings.worker.device)
    cases = islice(simulated_cases(manifest, list(manifest.thresholds), models), _SHORT_COUNT)
    return _check(folder, cases, _SIMULATED, settings, models.device, thorough=False)


def _check(
    folder: Path,
    cases: Iterable[Case],
    kind: str,
    settings: Settings,
    device: Device,
    *,
    thorough: bool,
) -> Report:
    with progress_bar() as progress:
        report = check_model(folder, cases, kind, device, progress, thorough=thorough)
    out = console()
    for remark in report.remarks:
        out.print(f"  {remark.verdict:<8}", style=_STYLES[remark.verdict], end="")
        out.print(remark.text)
    if report.pass_seconds:
        mirror = settings.analysis.mirror
        out.print(
            f"  A scan takes about {_duration(report.scan_seconds(mirror=mirror))} on "
            f"{device}. Folds: {report.fold_count}. "
            f"Mirrored views: {report.view_count if mirror else 1}."
        )
    return report


def _duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{max(seconds, 1):.0f} s"


def _check_subtype_model(wanted: str | None) -> None:
    # timm is slow to import.
    from petpacs.worker.subtype.classifier import Classifier
    from petpacs.worker.subtype.folder import read_model
    from petpacs.worker.subtype.library import choose, full_name

    model = read_model(choose(wanted))
    Classifier(model, torch.device("cpu")).check()
    console().print(f"The subtype model {full_name(model.card)} is whole, and gives scores.")
