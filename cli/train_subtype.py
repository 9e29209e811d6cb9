"""`petpacs train subtype`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from petpacs.cli.options import CohortArgument, ConfigOption, DeviceOption, MipCacheOption

if TYPE_CHECKING:
    from petpacs.worker.subtype.folder import ModelCard


def _check_weights(path: Path | None) -> Path | None:
    if path and path.suffix != ".safetensors":
        raise BadParameter("Only a .safetensors file is read, because other kinds can run code.")
    return path and path.absolute()


def _backbone_options(texts: list[str]) -> dict[str, int | tuple[int, ...]]:
    options: dict[str, int | tuple[int, ...]] = {}
    for text in texts:
        if not (match := re.fullmatch(r"(\w+)=(\d+(,\d+)*)", text)):
            raise BadParameter(f"{text!r} is not a backbone option such as output_stride=16.")
        numbers = tuple(map(int, match[2].split(",")))
        options[match[1]] = numbers if len(numbers) > 1 else numbers[0]
    return options


def subtype(
    cohort: CohortArgument,
    out: Annotated[
        Path, Option(metavar="DIR", file_okay=False, help="The model folder. A run in it resumes.")
    ],
    external_site: Annotated[
        str | None,
        Option(metavar="SITE", help="Only tested on.", show_default="the nearest to a fifth"),
    ] = None,
    name: Annotated[str, Option(help="Printed on every result.")] = "lymphoma-subtype",
    version: Annotated[str, Option()] = "1",
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="Any of timm's.", show_default="ConvNeXt-Small")
    ] = None,
    backbone_option: Annotated[
        list[str] | None, Option(metavar="KEY=N", help="For timm, such as output_stride=16.")
    ] = None,
    weights: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            callback=_check_weights,
            help="The backbone's model.safetensors.",
            show_default="from the model hub",
        ),
    ] = None,
    pretrained: Annotated[bool, Option(help="Whether the backbone starts trained.")] = True,
    frozen_stages: Annotated[int, Option(help="The backbone's first, left as they are.")] = 0,
    focus: Annotated[
        bool, Option(help="Weigh each place's features by its uptake, or else all alike.")
    ] = True,
    lesion_guidance: Annotated[
        bool, Option("--lesion-guidance", help="Also learn from the cohort's lesion masks.")
    ] = False,
    image_size: Annotated[int | None, Option(metavar="PX", show_default="310")] = None,
    learning_rate: Annotated[
        list[float] | None,
        Option(help="The backbone's. Repeat it to search.", show_default="3e-5, 1e-4, 3e-4"),
    ] = None,
    weight_decay: Annotated[
        list[float] | None, Option(help="Repeat it to search.", show_default="0.05")
    ] = None,
    epochs: Annotated[int, Option(help="At most.")] = 30,
    patience: Annotated[int, Option(help="Stop after so many epochs with no gain.")] = 8,
    batch_size: Annotated[int, Option(help="Patients a step.")] = 16,
    seed: Annotated[int, Option()] = 0,
    half: Annotated[bool, Option("--half", help="Store the weights in 16 bits.")] = False,
    ablations: Annotated[
        bool, Option("--ablations", help="Also train the variants that evaluate compares.")
    ] = False,
    shuffles: Annotated[
        int, Option(min=0, max=1000, help="How many of those learn from shuffled labels.")
    ] = 5,
    compare_backbone: Annotated[
        list[str] | None, Option(metavar="NAME", help="Also train with this one. Repeatable.")
    ] = None,
    cache: MipCacheOption = None,
    config: ConfigOption = None,
    device: DeviceOption = None,
) -> None:
    """Train the lymphoma subtype classifier on a cohort of your own."""
    from pydantic import ValidationError

    from petpacs.cli.cohort import load_patients
    from petpacs.cli.terminal import console, progress_bar
    from petpacs.training.subtype.ablations import ablations_of, with_backbones
    from petpacs.training.subtype.fitting import initial_network
    from petpacs.training.subtype.recipe import Recipe
    from petpacs.training.subtype.run_folder import RunFolder
    from petpacs.training.subtype.train import Trainer
    from petpacs.worker.segmentation.device import Device
    from petpacs.worker.subtype.folder import read_card

    def given(**options: object) -> dict[str, object]:
        return {key: value for key, value in options.items() if value is not None}

    try:
        recipe = Recipe.model_validate(
            given(
                name=name,
                version=version,
                architecture=given(
                    backbone=backbone,
                    backbone_options=_backbone_options(backbone_option or []),
                    image_size_px=image_size,
                    focus=focus,
                ),
                pretrained=weights or pretrained,
                frozen_stages=frozen_stages,
                lesion_guidance=lesion_guidance,
                learning_rates=learning_rate or None,
                weight_decays=weight_decay or None,
                epochs=epochs,
                patience=patience,
                batch_size=batch_size,
                external_site=external_site,
                seed=seed,
                half=half,
            )
        )
    except ValidationError as error:
        fault = error.errors()[0]
        field = [part for part in fault["loc"] if isinstance(part, str)][-1].replace("_", " ")
        raise BadParameter(f"{fault['input']!r} for the {field}. {fault['msg']}.") from error

    place = Device.named(device or "auto")
    folder = RunFolder(out)
    folder.check_is_for(recipe)
    others = with_backbones(recipe, compare_backbone or [])
    for other in others.values():
        initial_network(other)  # A mistyped name must not wait for hours of training to show.
    size_px = recipe.architecture.image_size_px
    patients = load_patients(cohort, size_px, cache or folder.cache, config)
    with progress_bar() as progress:
        trainer = Trainer(patients, place, progress, console().print)
        run = trainer.train(folder, recipe)
        for label, variant in ablations_of(recipe, shuffles).items() if ablations else ():
            trainer.train(folder.ablation(label), variant, tuned=run)
        for label, variant in others.items():
            trainer.train(folder.ablation(label), variant)
    _show(read_card(out), run.split.external_site)
    console().print(f"Evaluate it: petpacs evaluate subtype {out} {cohort} --out REPORT")
    console().print(f"Install it:  petpacs models add {out}")


def _show(card: "ModelCard", external_site: str | None) -> None:
    from petpacs.cli.terminal import console
    from petpacs.config.clinical.quantities import LABELS
    from petpacs.training.subtype.diagnosis import step_name

    out = console()
    out.print(f"Trained on {card.trained_on}.", style="bold")
    if unused := [label for each, label in LABELS.items() if each not in card.normalisation.scales]:
        out.print(f"Absent or constant, so never used: {', '.join(unused)}.", style="yellow")
    if external_site is None:
        out.print("The cohort has one site, so there is no external test.", style="yellow")
    else:
        out.print(f"The external test is site {external_site}.")
    for step, step_card in card.steps.items():
        for result in step_card.validation:
            out.print(
                f"{step_name(step)}, {result.cohort} of {result.patient_count}: "
                f"AUC {result.auc.value:.3f} ({result.auc.low:.3f} to {result.auc.high:.3f})"
            )
