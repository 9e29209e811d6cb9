"""Options that several commands share."""

from math import inf
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option


def check_threshold(text: str | None) -> str | None:
    try:
        valid = text is None or text == "liver" or 0 < float(text) < inf
    except ValueError:
        valid = False
    if not valid:
        raise BadParameter(f"{text!r} is neither a SUV above 0, such as 2.5, nor 'liver'.")
    return text


ConfigOption = Annotated[
    Path | None, Option(metavar="FILE", envvar="PETPACS_CONFIG", help="A TOML file of settings.")
]
DataDirOption = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="The gateway's data folder.", show_default="petpacs-data"),
]
BrokerOption = Annotated[
    str | None,
    Option(metavar="URL", help="A redis:// or rediss:// URL.", show_default="the embedded broker"),
]
ModelOption = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="An installed model, 'starter', or an nnU-Net model folder.",
        show_default="the one in use",
    ),
]
ThresholdOption = Annotated[
    str | None,
    Option(
        metavar="SUV",
        callback=check_threshold,
        help="A fixed SUV, or 'liver' for its mean + 2 SD.",
        show_default="the model's rule",
    ),
]
NoMirrorOption = Annotated[
    bool, Option("--no-mirror", help="Skip mirrored views: up to 8 times faster.")
]
DeviceOption = Annotated[
    str | None, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.", show_default="auto")
]
OrganMapsOption = Annotated[
    Path | None,
    Option(
        metavar="FOLDER",
        exists=True,
        file_okay=False,
        help="NIfTI label maps that give the large organs their shapes.",
    ),
]
CohortArgument = Annotated[
    Path, Argument(metavar="COHORT", help="A CSV or XLSX table with one row for each patient.")
]
MipCacheOption = Annotated[
    Path | None,
    Option(metavar="DIR", file_okay=False, help="Keeps the MIPs.", show_default="mips/ in the run"),
]


def analysis_flags(
    model: str | None, threshold: str | None, no_mirror: bool, device: str | None
) -> dict[str, object]:
    """The options above as settings."""
    given = {key: value for key, value in {"model": model, "threshold": threshold}.items() if value}
    return {
        "analysis.fdg": given,
        "analysis.psma": given,
        "analysis.mirror": False if no_mirror else None,
        "worker.device": device,
    }
