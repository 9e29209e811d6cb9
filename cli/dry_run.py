"""`petpacs analyze --dry-run`: what would be analysed, and why."""

from collections.abc import Iterator
from pathlib import Path

from petpacs.cli.terminal import console, progress_bar
from petpacs.config.errors import RefusedError
from petpacs.config.job import ChosenSeries, Examination
from petpacs.config.selection import SelectionSettings
from petpacs.config.selection.attributes import printable, quoted
from petpacs.config.tracer import Tracer
from petpacs.plugin.selection.folder import read_folder
from petpacs.plugin.selection.header import ImageHeader
from petpacs.plugin.selection.select import Entry, RefusedStudy, no_pet_in, select
from petpacs.worker.images.pet import PetScan, read_pet

_Line = tuple[str, str]
"""A label, and its text."""

_REFUSED = "Refused"
_STYLES = {"Study": "bold", "Warning": "yellow", _REFUSED: "red"}


def explain_folder(folder: Path, tracer: Tracer | None, settings: SelectionSettings) -> bool:
    """Whether every examination would be analysed. Loads no model, and writes nothing."""
    with progress_bar() as progress:
        headers = read_folder(folder, progress, warn=console(stderr=True).print)
    if not (entries := select(headers, settings, tracer)):
        raise no_pet_in(folder)
    explainer, out, refused = _Explainer(headers), console(), 0
    for entry in entries:
        for label, text in explainer.lines(entry):
            out.print(f"{label:<8} {printable(text)}", style=_STYLES.get(label))
            refused += label == _REFUSED
        out.print()
    out.print(f"{len(entries) - refused} to analyse, {refused} refused. Nothing was written.")
    return not refused


class _Explainer:
    def __init__(self, headers: list[ImageHeader]) -> None:
        self._by_key = {header.key: header for header in headers}
        self._by_series = {header.series_uid: header for header in headers}

    def lines(self, entry: Entry) -> Iterator[_Line]:
        keys = entry.image_keys if isinstance(entry, RefusedStudy) else entry.pet.image_keys
        pet = self._by_key[keys[0]]
        day = f" on {pet.acquired_at:%Y-%m-%d}" if pet.acquired_at else ""
        yield "Study", f"{quoted(pet.study_description)} of patient {quoted(pet.patient_id)}{day}"
        yield "Folder", str(Path(pet.key).parent)
        if isinstance(entry, RefusedStudy):
            yield _REFUSED, str(entry.error)
        else:
            yield from self._examination(entry)

    def _examination(self, examination: Examination) -> Iterator[_Line]:
        yield "Tracer", f"{examination.tracer.upper()} ({examination.tracer_source})"
        yield "PET", self._chosen(examination.pet)
        yield "CT", self._chosen(examination.ct) if examination.ct else "none"
        for skipped in examination.skipped:
            modality = "CT" if self._by_series[skipped.series_uid].modality == "CT" else "PET"
            yield "Skipped", f"{modality} {self._name(skipped.series_uid)}: {skipped.reason}"
        yield from (("Warning", warning) for warning in examination.warnings)
        try:
            scan = read_pet([Path(key) for key in examination.pet.image_keys])
        except RefusedError as error:
            yield _REFUSED, str(error)
        else:
            yield from (("Warning", warning) for warning in scan.warnings)
            yield "SUV", _suv(scan)

    def _chosen(self, series: ChosenSeries) -> str:
        return f"{self._name(series.series_uid)}, {series.slice_count} slices"

    def _name(self, series_uid: str) -> str:
        header = self._by_series[series_uid]
        number = "" if header.series_number is None else f" {header.series_number:.0f}"
        return f"series{number} {quoted(header.series_description or series_uid)}"


def _suv(scan: PetScan) -> str:
    series = scan.series
    values = (
        ("weight", series.weight_kg, "kg"),
        ("dose", series.dose_mbq, "MBq"),
        ("uptake time", series.uptake_time_min, "min"),
    )
    known = [f"{name} {value:.4g} {unit}" for name, value, unit in values if value is not None]
    return ", ".join([f"up to {scan.suv.voxels.max():.2f}", *known])
