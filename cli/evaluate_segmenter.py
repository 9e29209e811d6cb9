"""`petpacs evaluate segmenter`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from petpacs.cli.options import DeviceOption, NoMirrorOption
from petpacs.cli.segmenter_cases import (
    CasesArgument,
    CaseThresholdOption,
    ClipMasksOption,
    StructureOption,
    TracerOption,
    find_studies,
    threshold_rule,
)
from petpacs.config.errors import ModelError
from petpacs.config.tracer import Tracer

if TYPE_CHECKING:
    from petpacs.training.segmenter.evaluation.evaluate import Evaluation
    from petpacs.worker.segmentation.models import Model, Segmenters

_SHOWN = ("Dice", "False positive, mL", "False negative, mL")


def segmenter(
    model: Annotated[
        str,
        Argument(metavar="MODEL", help="An installed model, 'starter', or a model's folder."),
    ],
    cases: CasesArgument,
    out: Annotated[
        Path, Option(metavar="DIR", file_okay=False, help="Gets report.html and the CSV files.")
    ],
    tracer: TracerOption = None,
    cross_validate: Annotated[
        bool,
        Option("--cross-validate", help="Test each training case with the fold that held it out."),
    ] = False,
    threshold: CaseThresholdOption = None,
    structure: StructureOption = None,
    clip_masks: ClipMasksOption = False,
    no_mirror: NoMirrorOption = False,
    device: DeviceOption = None,
) -> None:
    """Score a tumour burden model on outlined cases, beside the plain threshold."""
    from petpacs.cli.terminal import console, progress_bar
    from petpacs.training.report.page import check_report_folder
    from petpacs.training.segmenter.cases.reader import CaseReader
    from petpacs.training.segmenter.evaluation.evaluate import Evaluator
    from petpacs.training.segmenter.evaluation.report import write_report
    from petpacs.worker.segmentation.models import Segmenters

    check_report_folder(out)
    segmenters = Segmenters(device or "auto")
    models = _models(segmenters, model, [tracer] if tracer else list(Tracer))
    evaluator = Evaluator(models, segmenters, cross_validate, mirror=not no_mirror)
    rules = {t: threshold_rule(threshold) or m.manifest.thresholds[t] for t, m in models.items()}
    with_ct = any(each.needs_ct for each in models.values())
    reader = CaseReader(rules, with_ct, structure or (), clip_masks, find_studies, segmenters)
    with progress_bar() as progress:
        evaluation = evaluator.evaluate(reader.read(cases, progress), progress)
        report = write_report(evaluation, out, progress)
    _show(evaluation)
    console().print(f"Wrote {report}")


def _models(segmenters: "Segmenters", name: str, tracers: list[Tracer]) -> dict[Tracer, "Model"]:
    """`name` may also be the folder of a run, which has a model for each tracer."""
    in_run = {t: str(Path(name, t)) for t in tracers if Path(name, t).is_dir()}
    names = in_run or dict.fromkeys(tracers, name)
    models = {tracer: segmenters.get(each, tracer) for tracer, each in names.items()}
    if suited := {t: model for t, model in models.items() if t in model.manifest.thresholds}:
        return suited
    raise ModelError(f"The model {name} was not trained for {tracers[0].upper()}.")


def _show(evaluation: "Evaluation") -> None:
    from itertools import groupby

    from rich.table import Column
    from rich.table import Table as Printed

    from petpacs.cli.terminal import console
    from petpacs.training.report.table import Table
    from petpacs.training.segmenter.evaluation.tables import summary

    out = console()
    for group, rows in groupby(summary(evaluation), key=lambda row: row["Cases"]):
        out.print(f"{'Simulated ' * evaluation.simulated}{group}", style="bold")
        columns = (
            Column(header.replace(" ", "\n", 1), justify="right", no_wrap=True) for header in _SHOWN
        )
        printed = Printed(Column(no_wrap=True), *columns, box=None)
        for cells in Table(
            [{key: row[key] for key in ("Method", *_SHOWN)} for row in rows]
        ).texts():
            printed.add_row(*cells)
        out.print(printed)
    for caution in evaluation.cautions():
        console(stderr=True).print(f"Warning: {caution}", style="yellow")
