"""`petpacs train`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer, echo

from petpacs.cli.options import DeviceOption, OrganMapsOption
from petpacs.cli.train_segmenter import segmenter
from petpacs.cli.train_subtype import subtype

train = Typer(help="Train a model.", no_args_is_help=True)
train.command()(segmenter)
train.command()(subtype)


@train.command()
def starter(
    out: Annotated[Path, Option(metavar="DIR", file_okay=False, help="The new model folder.")],
    steps: Annotated[int, Option(min=1, help="About a second each on one core.")] = 2800,
    seed: Annotated[int, Option(min=0)] = 0,
    organ_maps: OrganMapsOption = None,
    start_from: Annotated[
        Path | None,
        Option(metavar="DIR", help="An earlier run's folder, to go on from with another seed."),
    ] = None,
    device: DeviceOption = None,
) -> None:
    """Train the small PET-only model, on simulated scans alone."""
    from statistics import fmean

    from petpacs.cli.terminal import progress_bar
    from petpacs.config.errors import RefusedError
    from petpacs.training.simulator.organs import find_organ_maps
    from petpacs.training.starter.train import train_starter
    from petpacs.worker.segmentation.device import Device

    if out.exists() and any(out.iterdir()):
        raise RefusedError(f"{out} is not empty.", "Give a new folder, so that no model is lost.")
    with progress_bar() as progress:
        losses = train_starter(
            out,
            steps=steps,
            seed=seed,
            organ_maps=find_organ_maps(organ_maps) if organ_maps else [],
            start_from=start_from,
            device=Device.named(device or "auto"),
            progress=progress,
        )
    echo(f"Trained for {steps} steps, to a loss of {fmean(losses[-100:]):.3f}.")
    echo(f"Use it with --model {out}")
