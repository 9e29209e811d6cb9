"""`petpacs evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, echo

from petpacs.cli.evaluate_segmenter import segmenter
from petpacs.cli.options import CohortArgument, ConfigOption, DeviceOption, MipCacheOption

evaluate = Typer(help="Measure how good a model is.", no_args_is_help=True)
evaluate.command()(segmenter)


@evaluate.command()
def subtype(
    model: Annotated[Path, Argument(metavar="MODEL", help="The folder that training wrote.")],
    cohort: CohortArgument,
    out: Annotated[
        Path, Option(metavar="DIR", file_okay=False, help="Gets report.html and the CSV files.")
    ],
    truth: Annotated[
        Path | None,
        Option(metavar="FILE", help="A simulated cohort's truth.csv, for the best possible AUC."),
    ] = None,
    cache: MipCacheOption = None,
    config: ConfigOption = None,
    device: DeviceOption = None,
) -> None:
    """Test a subtype model on the patients of a cohort that it was not trained on."""
    from petpacs.cli.cohort import load_patients
    from petpacs.cli.terminal import progress_bar
    from petpacs.training.report.page import check_report_folder
    from petpacs.training.subtype import evaluation
    from petpacs.training.subtype.report import write_report
    from petpacs.training.subtype.run_folder import RunFolder
    from petpacs.worker.segmentation.device import Device
    from petpacs.worker.subtype.folder import read_card

    place = Device.named(device or "auto").place
    size_px = read_card(model).architecture.image_size_px
    folder, report_cache = RunFolder(model), RunFolder(out).cache
    check_report_folder(out, allowed=[report_cache])
    # An installed model's folder is no place for patients' images.
    cache = cache or (folder.cache if folder.read() else report_cache)
    patients = load_patients(cohort, size_px, cache, config)
    with progress_bar() as progress:
        outcome = evaluation.evaluate(folder, patients, place, truth, progress)
        echo(f"Wrote {write_report(outcome, out, progress)}")
