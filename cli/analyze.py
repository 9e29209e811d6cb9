"""`petpacs analyze`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option

from petpacs.cli.options import (
    ConfigOption,
    DeviceOption,
    ModelOption,
    NoMirrorOption,
    ThresholdOption,
    analysis_flags,
)
from petpacs.config.tracer import Tracer


def analyze(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="DICOM files, at any depth.")],
    out: Annotated[
        Path | None,
        Option(metavar="DIR", file_okay=False, help="Gets a subfolder for each examination."),
    ] = None,
    dry_run: Annotated[
        bool,
        Option(
            "--dry-run", help="Only explain the choice of series and tracer, and check the SUV."
        ),
    ] = False,
    tracer: Annotated[
        Tracer | None,
        Option(case_sensitive=False, help="For images that name none, or the wrong one."),
    ] = None,
    clinical: Annotated[
        Path | None, Option(metavar="FILE", help="Clinical values by patient ID, as CSV or XLSX.")
    ] = None,
    pretreatment: Annotated[
        bool,
        Option(
            "--pretreatment",
            help="State that every scan is of a proven, untreated lymphoma, to get its subtype.",
        ),
    ] = False,
    model: ModelOption = None,
    threshold: ThresholdOption = None,
    no_mirror: NoMirrorOption = False,
    device: DeviceOption = None,
    config: ConfigOption = None,
) -> None:
    """Analyse every PET examination in a folder, with no server."""
    if out is None and not dry_run:
        raise BadParameter("Name a folder for the results, or use --dry-run.", param_hint="--out")
    from petpacs.config.settings import load_settings

    flags = analysis_flags(model, threshold, no_mirror, device) | {"clinical.file": clinical}
    settings = load_settings(config, flags)
    if out is None or dry_run:
        from petpacs.cli.dry_run import explain_folder

        all_done = explain_folder(folder, tracer, settings.selection)
    else:
        from petpacs.cli.folder_analysis import analyse_folder

        all_done = analyse_folder(folder, out, tracer, settings, pretreatment=pretreatment)
    if not all_done:
        raise Exit(1)
