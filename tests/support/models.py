"""Small nnU-Net model folders, and archives laid out as the public ones are."""

import json
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.stock import write_checkpoint, write_untrained_model
from petpacs.config.progress import silent
from petpacs.training.plans import CONFIGURATION
from petpacs.worker.segmentation.installation import conversion
from petpacs.worker.segmentation.installation.description import Answers, describe
from petpacs.worker.segmentation.installation.workspace import workspace
from petpacs.worker.segmentation.library import Origin, Receipt
from petpacs.worker.segmentation.plan import Plan
from petpacs.worker.segmentation.weights import fold_files

TINY = {
    "spacing_mm": (9, 7, 7),
    "tile_shape": (32, 24, 24),
    "features": (8, 16),
    "strides": [(1, 1, 1), (2, 2, 2)],
    "encoder_convolutions": [1, 1],
    "decoder_convolutions": [1],
}
ONE_LABEL = {"background": 0, "tumor": 1}


def tiny_model(folder, **changes):
    """Untrained, with the channels and labels of the DEEP-PSMA recipe."""
    return write_untrained_model(folder, **(TINY | changes))


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def edit_checkpoints(model, change):
    for path in model.glob("fold_*/checkpoint_final.pth"):
        checkpoint = torch.load(path, weights_only=False)
        change(checkpoint)
        torch.save(checkpoint, path)


def replan(model, change, mirror_axes=(0, 1, 2)):
    """`change` edits the configuration, and each fold gets new weights to fit."""
    edit_json(model / "plans.json", lambda plans: change(plans["configurations"][CONFIGURATION]))
    for seed, fold in enumerate(sorted(model.glob("fold_*"))):
        torch.manual_seed(seed)
        write_checkpoint(Plan.read(model, CONFIGURATION).build_network(), fold, mirror_axes)
    return model


def residual_encoder(stage):
    architecture = stage["architecture"]
    name, options = architecture["network_class_name"], architecture["arch_kwargs"]
    architecture["network_class_name"] = name.replace("PlainConvUNet", "ResidualEncoderUNet")
    options["n_blocks_per_stage"] = options.pop("n_conv_per_stage")


def zipped(folder, archive, inside):
    """With what else such archives hold."""
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as entries:
        for path in sorted(folder.rglob("*")):
            entries.write(path, f"{inside}/{path.relative_to(folder)}")
        entries.writestr(f"{inside}/fold_0/progress.png", b"picture")
        entries.writestr(f"__MACOSX/{inside}/._plans.json", b"\0\5")
    return archive


def install_tiny(name, *, ct=True, tracers="fdg,psma", too_slow=False, **answers):
    """Puts an untrained model into the library, unchecked."""
    with TemporaryDirectory() as folder, workspace() as scratch:
        source = tiny_model(Path(folder), channel_names=["PET", "CT"][: 1 + ct], labels=ONE_LABEL)
        channels = "suv,ct" if ct else "suv"
        manifest = describe(
            source, Answers(name=name, tracers=tracers, channels=channels, **answers)
        )
        weights = conversion.convert(source, fold_files(source), manifest, scratch / "new", silent)
        receipt = Receipt(
            installed_at=datetime.now(UTC),
            origin=Origin(source="a test"),
            fingerprint=weights,
            too_slow=too_slow,
        )
        return conversion.publish(scratch / "new", receipt)
