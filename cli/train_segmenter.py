"""`petpacs train segmenter`."""

import re
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from petpacs.cli.options import DeviceOption
from petpacs.cli.segmenter_cases import (
    CasesArgument,
    CaseThresholdOption,
    ClipMasksOption,
    StructureOption,
    TracerOption,
    find_studies,
    threshold_rule,
)
from petpacs.config.tracer import Tracer
from petpacs.training.segmenter.preset import DEFAULTS, Preset

if TYPE_CHECKING:
    from petpacs.training.segmenter.cases.case import Case


def _check_name(text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,47}", text):
        raise BadParameter("Use up to 48 letters, digits, dots, dashes and underscores.")
    return text


def segmenter(
    cases: CasesArgument,
    out: Annotated[
        Path,
        Option(metavar="DIR", file_okay=False, help="Gets fdg/ and psma/. A run in it resumes."),
    ],
    tracer: TracerOption = None,
    preset: Annotated[
        Preset | None, Option(case_sensitive=False, show_default="full on a GPU, small on a CPU")
    ] = None,
    folds: Annotated[
        int | None,
        Option(min=1, max=10, help="1 trains on all cases.", show_default="5; small: 1"),
    ] = None,
    fold: Annotated[
        list[int] | None, Option(min=0, help="Train only this one, from 0. Repeatable.")
    ] = None,
    fine_tune: Annotated[
        str | None, Option(metavar="MODEL", help="Start from an installed model or a folder.")
    ] = None,
    epochs: Annotated[int | None, Option(min=1, show_default="1000; small: 30")] = None,
    steps_per_epoch: Annotated[int | None, Option(min=1, show_default="250; small: 50")] = None,
    voxel_mm: Annotated[
        float | None, Option(min=1, max=20, show_default="the cases' median; small: 6")
    ] = None,
    ct: Annotated[bool, Option(help="Whether the model sees the CT.")] = True,
    threshold: CaseThresholdOption = None,
    structure: StructureOption = None,
    clip_masks: ClipMasksOption = False,
    name: Annotated[
        str, Option(callback=_check_name, help="Printed on every result, with the tracer.")
    ] = "tumour-burden",
    version: Annotated[
        str | None, Option(callback=_check_name, show_default="derived from the weights")
    ] = None,
    licence: Annotated[str | None, Option(help="The model's, which its data may bind.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    device: DeviceOption = None,
) -> None:
    """Train a tumour burden model for each tracer, by the DEEP-PSMA recipe with nnU-Net."""
    if fine_tune and (voxel_mm or not ct):
        raise BadParameter("A model that is fine-tuned keeps its voxel size and its channels.")

    from petpacs.cli.terminal import console, progress_bar
    from petpacs.training.segmenter.cases.reader import CaseReader
    from petpacs.training.segmenter.description import default_rules
    from petpacs.training.segmenter.nnunet.trainer import Epoch
    from petpacs.training.segmenter.recipe import Recipe
    from petpacs.training.segmenter.run_folder import RunFolder
    from petpacs.training.segmenter.train import Run
    from petpacs.worker.segmentation import library
    from petpacs.worker.segmentation.models import Segmenters

    models = Segmenters(device or "auto")
    if fine_tune and not tracer and len({library.find(fine_tune, each) for each in Tracer}) > 1:
        raise BadParameter(f"{fine_tune} is another model for each tracer, so give --tracer.")
    base = models.get(fine_tune, tracer) if fine_tune else None
    preset = preset or (Preset.SMALL if models.device.place.type == "cpu" else Preset.FULL)
    usual = DEFAULTS[preset]
    recipe = Recipe(
        name=name,
        version=version,
        licence=licence,
        preset=preset,
        folds=folds or usual.folds,
        epochs=epochs or usual.epochs,
        steps_per_epoch=steps_per_epoch or usual.steps_per_epoch,
        voxel_mm=None if base else voxel_mm or usual.voxel_mm,
        ct=base.needs_ct if base else ct,
        threshold=threshold_rule(threshold),
        clip_masks=clip_masks,
        fine_tune=base.engine.fingerprint if base else None,
        seed=seed,
    )
    if fold and max(fold) >= recipe.folds:
        raise BadParameter(f"There is no fold {max(fold)} among {recipe.folds}: they count from 0.")
    rules = {t: rule for t, rule in default_rules(recipe.threshold).items() if tracer in (None, t)}
    folder = RunFolder(out)
    folder.check_is_for(recipe, list(rules))

    reader = CaseReader(rules, recipe.ct, structure or (), clip_masks, find_studies, models)
    with progress_bar() as progress:
        checked = reader.read(cases, progress)
    _show_cases(checked)
    console().print(f"Training the {preset} preset on {models.device}.")

    def show_epoch(title: str, epoch: Epoch) -> None:
        # The progress bar makes room for what is written to this stream.
        sys.stderr.write(
            f"{title}, epoch {epoch.number} of {recipe.epochs}: loss {epoch.loss:.3f}, "
            f"tumour Dice on patches {epoch.tumour_dice:.2f}, {epoch.seconds:.0f} s\n"
        )

    with progress_bar() as progress:
        run = Run(folder, recipe, base, models.device, progress, show_epoch)
        trained = run.train(checked, fold or ())
    for model in trained:
        _show_model(model)


def _show_cases(cases: list["Case"]) -> None:
    from petpacs.cli.terminal import console

    for tracer in dict.fromkeys(case.tracer for case in cases):
        own = [case for case in cases if case.tracer is tracer]
        thresholds_suv = [case.threshold_suv for case in own]
        console().print(
            f"{tracer.upper()}: {len(own)} {'simulated ' * own[0].simulated}cases of "
            f"{len({case.patient for case in own})} patients, "
            f"{sum(not case.tumour_ml for case in own)} without tumour. "
            f"Thresholds run from SUV {min(thresholds_suv):.2f} to {max(thresholds_suv):.2f}; "
            f"{sum(case.threshold_is_stated for case in own)} are stated by their case."
        )


def _show_model(folder: Path) -> None:
    from petpacs.cli.terminal import console
    from petpacs.worker.segmentation.manifest import read_manifest

    manifest, out, path = read_manifest(folder), console(), shlex.quote(str(folder))
    (rule,) = manifest.thresholds.values()
    out.print(f"\n{manifest.name}, trained on {manifest.trained_on}", style="bold")
    out.print(f"  Threshold: {'liver mean + 2 SD' if rule == 'liver' else f'SUV {rule:g}'}")
    out.print(f"  Test it:    petpacs evaluate segmenter {path} OTHER_CASES --out report")
    out.print(f"  Install it: petpacs models add {path}")
    if manifest.simulated:
        out.print("  It is marked as simulated, so it runs only where it is chosen by name.")
