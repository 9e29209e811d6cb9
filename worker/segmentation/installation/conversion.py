"""Turns an nnU-Net folder into one that holds no pickle, and moves that into the library."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from petpacs.config.analysis import AUTOMATIC, STARTER
from petpacs.config.errors import ModelError
from petpacs.config.progress import Progress
from petpacs.worker.segmentation.ensemble import fingerprint
from petpacs.worker.segmentation.installation.archive import (
    DEEPEST_MODEL,
    DESCRIPTION_FILES,
    require_space,
)
from petpacs.worker.segmentation.library import (
    RECEIPT_FILE,
    Installed,
    Receipt,
    full_name,
    library_folder,
)
from petpacs.worker.segmentation.manifest import MANIFEST_NAME, UNVERSIONED, Manifest, read_manifest
from petpacs.worker.segmentation.models import check_fit
from petpacs.worker.segmentation.nnunet_folder import PLANS_FILE
from petpacs.worker.segmentation.plan import Plan
from petpacs.worker.segmentation.weights import (
    convert_fold,
    file_sha256,
    files_by_fold,
    fold_files,
    read_fold,
)


def find_model(root: Path, shown_as: str, layout: str = "*") -> Path:
    """`root`, or the one model a few folders down whose path ends as `layout` does."""
    for depth in range(DEEPEST_MODEL + 1):
        folders = sorted(path.parent for path in root.glob("*/" * depth + PLANS_FILE))
        found = [folder for folder in folders if folder.resolve().match(layout)]
        if len(found) > 1:
            names = ", ".join(repr(str(folder.relative_to(root))) for folder in found)
            raise ModelError(f"{shown_as} holds several models: {names}. Give one such folder.")
        if found:
            return found[0]
    where = f"no {PLANS_FILE}" if layout == "*" else f"no {layout}/{PLANS_FILE}"
    raise ModelError(f"{shown_as} holds no model that petpacs can use: it has {where}.")


def choose_folds(source: Path, folds: Sequence[str] | None, checkpoint: str | None) -> list[Path]:
    if folds is None:
        return fold_files(source, checkpoint)
    files = files_by_fold(source, checkpoint)
    if missing := [fold for fold in folds if fold not in files]:
        raise ModelError(f"The model has no fold {missing[0]!r}, only {', '.join(files)}.")
    if "all" in folds and len(set(folds)) > 1:
        raise ModelError("The fold 'all' cannot be combined with numbered folds.")
    return [path for fold, path in files.items() if fold in folds]


def convert(
    source: Path, files: Sequence[Path], manifest: Manifest, target: Path, progress: Progress
) -> str:
    """One fold at a time, to spare the memory. Returns the new weights' fingerprint."""
    if (name := full_name(manifest).partition("@")[0]) in (AUTOMATIC, STARTER):
        raise ModelError(f"The name {name!r} is taken. Give the model another with --name.")
    target.mkdir()
    for name in DESCRIPTION_FILES:
        if (source / name).exists():
            shutil.copyfile(source / name, target / name)
    network = None
    for done, path in enumerate(files):
        progress("Converting the weights", done, len(files))
        require_space(target, path.stat().st_size)
        fold = read_fold(path)
        if network is None:
            plan = Plan.read(source, fold.training.configuration)
            check_fit(manifest, plan)
            network = plan.build_network(for_training=False)
        convert_fold(network, fold, target / path.parent.name)
    weights = fingerprint(map(file_sha256, fold_files(target)))
    if manifest.version == UNVERSIONED:
        content = (weights + manifest.model_dump_json()).encode()
        version = hashlib.sha256(content + (target / PLANS_FILE).read_bytes()).hexdigest()[:8]
        manifest = manifest.model_copy(update={"version": version})
    manifest.save(target / MANIFEST_NAME)
    return weights


def installed_twin(converted: Path, weights: str) -> Path | None:
    """The same model, if it is installed. Results name a model, so a name is never given twice."""
    manifest = read_manifest(converted)
    target = library_folder() / full_name(manifest)
    if not target.exists():
        return None
    other = Installed.read(target)
    if (other.manifest, other.receipt.fingerprint) != (manifest, weights):
        raise ModelError(
            f"Another model is installed as {target.name}. Give this one its own --version, or "
            f"run `petpacs models remove {target.name}` first."
        )
    return target


def publish(converted: Path, receipt: Receipt) -> Path:
    receipt.save(converted / RECEIPT_FILE)
    library_folder().mkdir(exist_ok=True)
    return converted.rename(library_folder() / full_name(read_manifest(converted)))
