"""A model's trained weights, read so that the files cannot run code."""

import hashlib
import pickle
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from petpacs.config.errors import ModelError
from petpacs.config.record import Record

WEIGHTS_FILE = "weights.safetensors"
CHECKPOINT_FILE = "checkpoint_final.pth"
# nnU-Net's checkpoints hold its training log, as NumPy scalars.
NUMPY_TYPES: list[Any] = [
    (np.float64(0).__reduce__()[0], "numpy.core.multiarray.scalar"),
    np.float64(0).__reduce__()[0],
    np.dtype,
    *(type(np.dtype(name)) for name in ("bool", "float16", "float32", "float64", "int32", "int64")),
]
LARGEST_FOLD_BYTES = 8 * 10**9
MOST_FOLDS = 20
# What distributed training and torch.compile put before each name.
_WRAPPERS = re.compile(r"^(module\.|_orig_mod\.)+")
_OTHER_CONTENT = (AttributeError, LookupError, TypeError, ValueError)
_TRUNK = ("encoder.", "decoder.stages.", "decoder.transpconvs.")


class Training(Record):
    configuration: str
    mirror_axes: tuple[Literal[0, 1, 2], ...]


@dataclass(frozen=True)
class Fold:
    training: Training
    tensors: dict[str, torch.Tensor]
    sha256: str


def fold_files(folder: Path, checkpoint: str | None = None) -> list[Path]:
    """The cross-validation folds if there are any, as nnU-Net does, or else the fold `all`."""
    files = files_by_fold(folder, checkpoint)
    numbered = [path for fold, path in files.items() if fold != "all"]
    return numbered or [files["all"]]


def files_by_fold(folder: Path, checkpoint: str | None = None) -> dict[str, Path]:
    """`checkpoint` names a file other than the final one."""
    names = [checkpoint] if checkpoint else [CHECKPOINT_FILE, WEIGHTS_FILE]
    # Where a fold has both files, the later name wins.
    files = {
        fold.name.removeprefix("fold_"): fold / name
        for fold in sorted([*folder.glob("fold_[0-9]*"), *folder.glob("fold_all")])
        for name in names
        if (fold / name).is_file()
    }
    if not files:
        raise ModelError(f"{folder} has no fold with a {' or a '.join(names)}.")
    if len(files) > MOST_FOLDS:
        raise ModelError(f"{folder} has more than {MOST_FOLDS} folds.")
    return files


def read_folds(folder: Path) -> list[Fold]:
    return list(map(read_fold, fold_files(folder)))


def write_fold(network: torch.nn.Module, training: Training, folder: Path) -> None:
    """In half precision, and each tensor under just one of the names that nnU-Net gives it."""
    _save({name: value.half() for name, value in _named(network).items()}, training, folder)


def convert_fold(network: torch.nn.Module, fold: Fold, folder: Path) -> None:
    """Writes just the tensors that `network` uses, each as it was."""
    tensors = _tensors_for(network, fold)
    if not all(value.isfinite().all() for value in tensors.values()):
        raise ModelError(f"The weights of {folder.name} are not finite: its training failed.")
    _save(tensors, fold.training, folder)


def load_into(network: torch.nn.Module, fold: Fold) -> None:
    network.load_state_dict(_tensors_for(network, fold), strict=False)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _tensors_for(network: torch.nn.Module, fold: Fold) -> dict[str, torch.Tensor]:
    """Extra heads are left out. Extra layers on the way to our head would change its answer."""
    wanted = _named(network)
    for name, value in wanted.items():
        if name not in fold.tensors or fold.tensors[name].shape != value.shape:
            raise ModelError(f"The model's weights do not fit its plans, at {name}.")
    for name in sorted(fold.tensors.keys() - network.state_dict().keys()):
        if name.startswith(_TRUNK):
            raise ModelError(
                f"The model's trainer built a layer that its plans do not describe: {name!r}."
            )
    return {name: fold.tensors[name] for name in wanted}


def _save(tensors: Mapping[str, torch.Tensor], training: Training, folder: Path) -> None:
    plain = {name: value.detach().contiguous() for name, value in tensors.items()}
    folder.mkdir(parents=True, exist_ok=True)
    # save_file would make it readable by its owner alone, who is seldom the one that serves it.
    (folder / WEIGHTS_FILE).write_bytes(save(plain, {"training": training.model_dump_json()}))


def _named(network: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {**dict(network.named_parameters()), **dict(network.named_buffers())}


def read_fold(path: Path) -> Fold:
    try:
        training, tensors = (_safetensors if path.name == WEIGHTS_FILE else _checkpoint)(path)
    except pickle.UnpicklingError as error:
        raise ModelError(f"{path} is damaged, or holds more than plain weights.") from error
    except zipfile.BadZipFile as error:
        raise ModelError(
            f"{path} cannot be read: it is no checkpoint, or only part of one. "
            "If it came from a Git repository, run `git lfs pull` there."
        ) from error
    except (OSError, EOFError, RuntimeError, SafetensorError, *_OTHER_CONTENT) as error:
        raise ModelError(f"{path} cannot be read: {error!r}.") from error
    return Fold(training, tensors, file_sha256(path))


def _safetensors(path: Path) -> tuple[Training, dict[str, torch.Tensor]]:
    with safe_open(path, "pt") as file:
        training = Training.model_validate_json((file.metadata() or {})["training"])
        return training, {name: file.get_tensor(name) for name in file.offset_keys()}


def _checkpoint(path: Path) -> tuple[Training, dict[str, torch.Tensor]]:
    # torch unpacks a checkpoint into memory.
    with zipfile.ZipFile(path) as records:
        if sum(record.file_size for record in records.infolist()) > LARGEST_FOLD_BYTES:
            raise ModelError(f"{path} holds more than {LARGEST_FOLD_BYTES / 1e9:.0f} GB.")
    with torch.serialization.safe_globals(NUMPY_TYPES):
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    training = Training(
        configuration=checkpoint["init_args"]["configuration"],
        mirror_axes=checkpoint.get("inference_allowed_mirroring_axes") or (),
    )
    weights = checkpoint["network_weights"]
    return training, {_WRAPPERS.sub("", name): value.detach() for name, value in weights.items()}
