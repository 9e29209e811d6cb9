"""What training and evaluating a segmenter share: their options, and the gateway's selection."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from petpacs.cli.options import check_threshold
from petpacs.config.tracer import Tracer

if TYPE_CHECKING:
    from petpacs.config.analysis import ThresholdRule
    from petpacs.training.segmenter.cases.dicom import Study

CasesArgument = Annotated[
    Path,
    Argument(
        metavar="CASES",
        help="A subfolder for each patient: the DEEP-PSMA layout, or DICOM with SEG or RTSTRUCT.",
    ),
]
TracerOption = Annotated[
    Tracer | None,
    Option(case_sensitive=False, help="Use only its cases.", show_default="each tracer"),
]
CaseThresholdOption = Annotated[
    str | None,
    Option(
        metavar="SUV",
        callback=check_threshold,
        help="For cases without a threshold.json: a fixed SUV, or 'liver' for its mean + 2 SD.",
        show_default="the recipe's or the model's rule",
    ),
]
StructureOption = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="A DICOM structure that is tumour, such as 'GTV*'. Repeatable."),
]
ClipMasksOption = Annotated[
    bool, Option("--clip-masks", help="Cut anatomical outlines down to the threshold.")
]


def threshold_rule(checked: str | None) -> "ThresholdRule | None":
    if checked is None:
        return None
    return "liver" if checked == "liver" else float(checked)


def find_studies(folder: Path, tracer: Tracer | None) -> list["Study"]:
    """The series that a gateway with default settings would analyse, each with its masks."""
    from petpacs.config.selection import SelectionSettings
    from petpacs.dicom_sr.series import MANUFACTURER
    from petpacs.plugin.selection.folder import read_folder
    from petpacs.plugin.selection.select import RefusedStudy, select
    from petpacs.training.segmenter.cases.dicom import MASK_READERS, Study

    headers = read_folder(folder)
    # Our own results come back in any export from the PACS, and nobody has reviewed them.
    masks = [h for h in headers if h.modality in MASK_READERS and h.manufacturer != MANUFACTURER]
    entries = select(headers, SelectionSettings(), tracer)
    studies = []
    for entry in entries:
        if isinstance(entry, RefusedStudy):
            raise entry.error
        own = [mask for mask in masks if len(entries) == 1 or mask.study_uid == entry.study_uid]
        studies.append(Study(entry, tuple(Path(mask.key) for mask in own)))
    return studies
