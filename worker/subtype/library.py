"""The subtype models on this machine: installing one, and choosing one."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from petpacs.config.analysis import DEMO_SUBTYPE_MODEL
from petpacs.config.errors import ModelError
from petpacs.config.models_folder import models_folder, read_choices
from petpacs.worker.subtype.classifier import Classifier
from petpacs.worker.subtype.folder import CARD_FILE, MODEL_FILES, ModelCard, read_card, read_model

DEMO_FOLDER = Path(__file__).parent / "demo_model"


def install(source: Path) -> Path:
    """Tries the model out, copies it, and renames the copy: a worker never sees half of one."""
    card = read_card(source)
    library = _library()
    library.mkdir(parents=True, exist_ok=True)
    target = library / full_name(card)
    model = read_model(source)
    Classifier(model, torch.device("cpu")).check()
    if target.exists():
        if read_model(target).fingerprint != model.fingerprint:
            raise ModelError(
                f"Another model is installed as {full_name(card)}, and results name a model by "
                f"that. Give this one its own version in {source / CARD_FILE}."
            )
        return target
    with TemporaryDirectory(prefix=".incoming-", dir=library) as scratch:
        copy = Path(scratch) / "model"
        copy.mkdir()
        for name in MODEL_FILES:
            shutil.copyfile(source / name, copy / name)
        copy.rename(target)
    return target


def installed() -> list[Path]:
    """The model installed last comes first."""
    folders = [folder for folder in _library().glob("*@*") if folder.is_dir()]
    return sorted(folders, key=lambda folder: (folder.stat().st_mtime_ns, folder), reverse=True)


def choose(wanted: str | None) -> Path:
    """The site's choice, else the newest model trained on patients, else a simulated one.

    A damaged card raises, because passing over it would change the model unnoticed.
    """
    wanted = wanted or read_choices().subtype
    if wanted == DEMO_SUBTYPE_MODEL:
        return DEMO_FOLDER
    folders = installed()
    if wanted is None:
        on_patients = (folder for folder in folders if not read_card(folder).simulated)
        return next(on_patients, folders[0] if folders else DEMO_FOLDER)
    for folder in folders:
        if wanted in (folder.name, folder.name.partition("@")[0]):
            return folder
    if not (folder := Path(wanted).expanduser()).is_dir():
        raise ModelError(f"The subtype model {wanted!r} is neither installed nor a folder.")
    return folder


def full_name(card: ModelCard) -> str:
    return f"{card.name}@{card.version}"


def _library() -> Path:
    return models_folder() / "subtype"


class Classifiers:
    """Keeps the classifier in use warm, until its files change or another one is asked for."""

    def __init__(self, place: torch.device) -> None:
        self._place = place
        self._warm: dict[object, Classifier] = {}

    def get(self, folder: Path) -> Classifier:
        files = [path for name in MODEL_FILES if (path := folder / name).exists()]
        key = (folder, *((path.stat().st_mtime_ns, path.stat().st_size) for path in files))
        if key not in self._warm:
            self._warm.clear()  # First, so that two models never share the GPU.
            self._warm[key] = Classifier(read_model(folder), self._place)
        return self._warm[key]
