"""Where `petpacs models` keeps models, one subfolder for each kind, and the choice among them."""

import os
from pathlib import Path

from platformdirs import user_data_path
from pydantic import ValidationError

from petpacs.config.errors import ModelError
from petpacs.config.record import Record
from petpacs.config.tracer import Tracer

MODELS_VARIABLE = "PETPACS_MODELS_DIR"
_CHOICES_FILE = "choices.json"


class Choices(Record):
    """The names given to `petpacs models use`. A setting or a flag overrides them."""

    fdg: str | None = None
    psma: str | None = None
    subtype: str | None = None

    def for_tracer(self, tracer: Tracer) -> str | None:
        return self.fdg if tracer is Tracer.FDG else self.psma


def models_folder() -> Path:
    chosen = os.environ.get(MODELS_VARIABLE)
    return Path(chosen).expanduser() if chosen else user_data_path("petpacs") / "models"


def folders_of_kind(kind: str, name: str | None = None) -> list[Path]:
    """All that are installed, or those that `name` or `name@version` means."""
    return [
        folder for folder in sorted(models_folder().glob(f"{kind}/[!.]*@*")) if means(name, folder)
    ]


def means(name: str | None, folder: Path) -> bool:
    full_name = folder.name.casefold()
    return name is None or name.casefold() in (full_name, full_name.partition("@")[0])


def read_choices() -> Choices:
    path = models_folder() / _CHOICES_FILE
    try:
        return Choices.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return Choices()
    except (OSError, ValidationError) as error:
        raise ModelError(f"{path} cannot be read. Delete it, and choose again.") from error


def write_choices(choices: Choices) -> None:
    """Through a rename, so that a worker never reads half of the file."""
    models_folder().mkdir(parents=True, exist_ok=True)
    draft = models_folder() / f".{_CHOICES_FILE}.{os.getpid()}"
    choices.save(draft)
    draft.replace(models_folder() / _CHOICES_FILE)
