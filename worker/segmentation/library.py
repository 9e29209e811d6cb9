"""The segmentation models on this machine, and which of them runs. This imports no torch."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import AwareDatetime

from petpacs.config.analysis import AUTOMATIC, STARTER, AnalysisSettings
from petpacs.config.errors import ModelError
from petpacs.config.models_folder import folders_of_kind, models_folder, read_choices
from petpacs.config.record import Record
from petpacs.config.tracer import Tracer
from petpacs.worker.model_json import read_model_json
from petpacs.worker.segmentation.manifest import Manifest, read_manifest
from petpacs.worker.segmentation.nnunet_folder import PLANS_FILE

STARTER_FOLDER = Path(__file__).parent / "starter"
RECEIPT_FILE = "installed.json"
_KIND = "segmentation"
_INSTALL_COMMAND = "petpacs models install lion"


class Origin(Record):
    source: str
    sha256: str | None = None
    """Of a public model's archive."""
    verified: bool = False
    """Against a checksum that was known beforehand."""


class Receipt(Record):
    installed_at: AwareDatetime
    origin: Origin
    fingerprint: str
    """Of the weights, as they were installed."""
    too_slow: bool = False
    """Its jobs would pass their time limit on this machine, so it runs only when it is named."""


@dataclass(frozen=True)
class Installed:
    folder: Path
    manifest: Manifest
    receipt: Receipt

    @classmethod
    def read(cls, folder: Path) -> Self:
        receipt = read_model_json(folder / RECEIPT_FILE, Receipt, "an installed model's")
        return cls(folder, read_manifest(folder), receipt)


@dataclass(frozen=True)
class ModelsInUse:
    lines: tuple[str, ...]
    """One for each tracer."""
    advice: str | None
    """What to do, where a tracer is left to the starter."""


def library_folder() -> Path:
    return models_folder() / _KIND


def full_name(manifest: Manifest) -> str:
    """`name@version`, safe as a folder's name and as a word in a command."""
    return f"{_slug(manifest.name)}@{_slug(manifest.version)}"


def installed_folders(name: str | None = None) -> list[Path]:
    return folders_of_kind(_KIND, name)


def installed(name: str | None = None) -> list[Installed]:
    """Newest first. A damaged one raises: passing over it would change the model unnoticed."""
    models = map(Installed.read, installed_folders(name))
    return sorted(models, key=lambda model: model.receipt.installed_at, reverse=True)


def named(name: str, tracer: Tracer | None = None) -> Path:
    """The folder of `starter` or an installed name: its newest version, for `tracer` if it can."""
    if name == STARTER:
        return STARTER_FOLDER
    if not (versions := installed(name)):
        raise ModelError(
            f"The model {name!r} is neither installed nor a folder. "
            "`petpacs models list` shows the names."
        )
    suited = (model for model in versions if tracer in model.manifest.thresholds)
    return next(suited, versions[0]).folder


def find(name: str, tracer: Tracer | None = None) -> Path:
    """As `named`, or else a path."""
    path = Path(name).expanduser()
    # A model that was just trained into ./site must not lose to one that is installed as site.
    is_model = (path / PLANS_FILE).exists() or (path.is_dir() and not installed_folders(name))
    return path if is_model and name != STARTER else named(name, tracer)


def choose(wanted: str, tracer: Tracer) -> Path:
    """The setting, else the choice of `petpacs models use`, else the best, else the starter."""
    if wanted != AUTOMATIC:
        return find(wanted, tracer)
    if chosen := read_choices().for_tracer(tracer):
        return named(chosen, tracer)
    return next((model.folder for model in _best_first(tracer)), STARTER_FOLDER)


def choose_without_ct(tracer: Tracer) -> Path:
    """What stands in for a model that needs a CT."""
    chosen = choose(AUTOMATIC, tracer)
    manifest = read_manifest(chosen)
    if not manifest.needs_ct and tracer in manifest.thresholds:
        return chosen
    pet_only = (model.folder for model in _best_first(tracer) if not model.manifest.needs_ct)
    return next(pet_only, STARTER_FOLDER)


def name_of(folder: Path) -> str:
    """What `find` takes for it."""
    if folder == STARTER_FOLDER:
        return STARTER
    return folder.name if folder.parent == library_folder() else str(folder)


def models_in_use(settings: AnalysisSettings) -> ModelsInUse:
    lines, on_starter = [], []
    for tracer in Tracer:
        folder = choose(settings.for_tracer(tracer).model, tracer)
        manifest = read_manifest(folder)
        line = f"{tracer.upper()}: {name_of(folder)}"
        if tracer not in manifest.thresholds:
            line += ", which was not trained for this tracer, so these scans fail"
        elif manifest.needs_ct:
            line += f", or {name_of(choose_without_ct(tracer))} without a CT"
        lines.append(line)
        if folder == STARTER_FOLDER:
            on_starter.append(tracer)
    return ModelsInUse(tuple(lines), _advice(settings, on_starter) if on_starter else None)


def _advice(settings: AnalysisSettings, on_starter: list[Tracer]) -> str:
    steps, missing = [], []
    for tracer in (tracer for tracer in on_starter if not _best_first(tracer)):
        if slow := _trained_on_patients(tracer):
            steps.append(
                f"run `petpacs models use {slow[0].folder.name}` once its {tracer.upper()} scans "
                "fit into jobs.time_limit_seconds"
            )
        else:
            missing.append(tracer)
    if missing:
        only = f" --tracer {missing[0]}" if len(missing) == 1 else ""
        steps.append(f"run `{_INSTALL_COMMAND}{only}`")
    for tracer in on_starter:
        if settings.for_tracer(tracer).model != AUTOMATIC:
            steps.append(f'set analysis.{tracer}.model to "{AUTOMATIC}"')
        elif read_choices().for_tracer(tracer):
            steps.append(f"run `petpacs models use {AUTOMATIC} --tracer {tracer}`")
    tracers = " and ".join(tracer.upper() for tracer in on_starter)
    return (
        f"{tracers} scans are segmented by the starter, which was trained on simulated scans "
        f"alone. For a model trained on patients, {', and '.join(steps)}."
    )


def _trained_on_patients(tracer: Tracer) -> list[Installed]:
    return [
        model
        for model in installed()
        if tracer in model.manifest.thresholds and not model.manifest.simulated
    ]


def _best_first(tracer: Tracer) -> list[Installed]:
    """A PET-only model, installed as a stand-in, displaces none that takes the CT."""
    suited = [model for model in _trained_on_patients(tracer) if not model.receipt.too_slow]
    return sorted(
        suited, key=lambda model: (bool(model.manifest.disease), not model.manifest.needs_ct)
    )


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9._]+", "-", text.casefold())[:60].strip("-._") or "model"
