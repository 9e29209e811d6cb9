"""A report as one HTML page that needs no other file, with its tables as CSV beside it."""

import base64
from collections.abc import Collection, Mapping
from io import BytesIO
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from petpacs.config.errors import RefusedError
from petpacs.dicom_sr import wording
from petpacs.training.report.table import Table

REPORT_FILE = "report.html"


def check_report_folder(folder: Path, allowed: Collection[Path] = ()) -> None:
    """Lets a command refuse its output's folder before it does the work."""
    if set(folder.glob("*")) - set(allowed) and not (folder / REPORT_FILE).exists():
        raise RefusedError(
            f"{folder} is neither empty nor an earlier report.", "Give a new folder."
        )


def picture(figure: Figure, *, simulated: bool) -> str:
    """The source of an `img`. It says whether it is simulated, since pictures get copied."""
    if simulated:
        figure.suptitle("Simulated patients", x=0.005, ha="left", color="#a33c00", fontsize=9)
    figure.savefig(png := BytesIO(), format="png", dpi=130)
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def write_page(
    template: Path, folder: Path, tables: Mapping[str, Table], *, simulated: bool, **values: object
) -> Path:
    """`template` extends `page.html`, and sees `tables`, `simulated` and `values`."""
    loader = FileSystemLoader([template.parent, Path(__file__).parent])
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    page = templates.get_template(template.name).render(
        tables=tables, simulated=simulated, intended_use=wording.INTENDED_USE, **values
    )
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv", simulated=simulated)
    (folder / REPORT_FILE).write_text(page, "utf-8")
    return folder / REPORT_FILE
