"""From cases to what nnU-Net trains on: channels, labels, dataset.json and folds."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.model_selection import KFold

from petpacs.config.errors import RefusedError
from petpacs.config.progress import Progress
from petpacs.training.segmenter.cases.case import Case, Images
from petpacs.worker.images.nifti import write_nifti
from petpacs.worker.images.volume import Grid, Volume
from petpacs.worker.segmentation.channels import model_channels
from petpacs.worker.segmentation.manifest import Manifest

LABELS = {"background": 0, "ttb": 1, "norm": 2}
ALL = "all"

_ENDING = ".nii.gz"

Folds = dict[str, list[Case]]
"""The cases that each fold trains on, by nnU-Net's name for it."""


def identifier(case: Case) -> str:
    """Folders are often named after patients, and nnU-Net's logs list its cases."""
    return f"case_{case.pet_digest}"


def derive_labels(images: Images, threshold_suv: float) -> Volume[np.uint8]:
    """All uptake at or above the threshold that is not outlined as tumour is normal."""
    kinds = [images.tumour.voxels, images.suv.voxels >= threshold_suv]
    return images.suv.holding(np.select(kinds, [LABELS["ttb"], LABELS["norm"]]).astype(np.uint8))


def draw_folds(cases: Sequence[Case], count: int, seed: int) -> Folds:
    """All scans of one patient are held out together."""
    tracer = cases[0].tracer.upper()
    patients = np.unique([case.patient for case in cases])
    if len(patients) < count:
        raise RefusedError(
            f"There are {len(patients)} {tracer} patients, too few for {count} folds.",
            "Add patients, or give fewer --folds.",
        )
    folds = {ALL: list(cases)}
    if count > 1:
        splits = KFold(count, shuffle=True, random_state=seed).split(patients)
        kept = (set(patients[indices]) for indices, _ in splits)
        folds = {str(n): [c for c in cases if c.patient in own] for n, own in enumerate(kept)}
    if not all(any(case.tumour_ml for case in own) for own in folds.values()):
        raise RefusedError(
            f"Too few of the {tracer} cases have tumour in their masks for every fold to learn it.",
            "Add patients with tumour, or give fewer --folds.",
        )
    return folds


def write_dataset(
    folder: Path, cases: Sequence[Case], folds: Folds, manifest: Manifest, progress: Progress
) -> None:
    """nnU-Net's raw data set. `dataset.json` comes last, and shows that it is whole."""
    if (folder / "dataset.json").exists():
        return
    for done, case in enumerate(cases):
        progress("Deriving the labels", done, len(cases))
        images, name = case.read(), identifier(case)
        labels = derive_labels(images, case.threshold_suv).oriented(manifest.orientation)
        # nnU-Net reads only the spacing, and its reader refuses the shear of a tilted gantry.
        grid = Grid.axial(labels.grid.shape, labels.grid.spacing_mm)
        write_nifti(Volume(labels.voxels, grid), folder / "labelsTr" / f"{name}{_ENDING}")
        channels = model_channels(manifest, images.suv, images.ct_hu, case.threshold_suv)
        for number, channel in enumerate(channels):
            path = folder / "imagesTr" / f"{name}_{number:04}{_ENDING}"
            write_nifti(Volume(channel.voxels, grid), path)

    names = {identifier(case) for case in cases}
    trained = [set(map(identifier, own)) for fold, own in folds.items() if fold != ALL]
    splits = [{"train": sorted(own), "val": sorted(names - own)} for own in trained]
    description = {
        "channel_names": {
            number: "CT" if kind == "ct" else "noNorm"
            for number, kind in enumerate(manifest.channels)
        },
        "labels": LABELS,
        "numTraining": len(cases),
        "file_ending": _ENDING,
    }
    for file_name, content in {"splits_final.json": splits, "dataset.json": description}.items():
        (folder / file_name).write_text(json.dumps(content, indent=1) + "\n")
