"""Joins the gateway's series selection to the reading of a subtype cohort."""

from pathlib import Path

from petpacs.cli.terminal import console, progress_bar
from petpacs.config.errors import RefusedError
from petpacs.config.selection import SelectionSettings
from petpacs.config.selection.attributes import quoted
from petpacs.config.settings import load_settings
from petpacs.config.tracer import Tracer
from petpacs.plugin.selection.folder import read_folder
from petpacs.plugin.selection.select import RefusedStudy, select
from petpacs.training.subtype.cohort import Patient, read_cohort
from petpacs.training.subtype.scans import ScanReader


def load_patients(
    table: Path, size_px: int, cache: Path, config: Path | None = None
) -> list[Patient]:
    reader = ScanReader(size_px, cache, choose_pet, load_settings(config, {}).selection)
    with progress_bar() as progress:
        cohort = read_cohort(table, reader, progress)
    if cohort.unread_headers:
        headers = ", ".join(map(quoted, cohort.unread_headers))
        console(stderr=True).print(f"Warning: these columns are not used: {headers}.")
    return cohort.patients


def choose_pet(folder: Path, settings: SelectionSettings) -> list[Path]:
    """The series that a gateway with these settings would analyse."""
    examinations = []
    for entry in select(read_folder(folder), settings):
        if isinstance(entry, RefusedStudy):
            raise entry.error
        if entry.tracer is Tracer.FDG:
            examinations.append(entry)
    if len(examinations) != 1:
        raise RefusedError(
            f"{folder} holds {len(examinations)} FDG PET studies.",
            "Give the folder of the one pretreatment study.",
        )
    return [Path(key) for key in examinations[0].pet.image_keys]
