"""`petpacs models`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option, Typer

from petpacs.cli.options import ConfigOption, DeviceOption
from petpacs.config.tracer import Tracer

models = Typer(help="Install, choose and check models.", no_args_is_help=True)

_NameArgument = Annotated[str, Argument(metavar="NAME", help="name, or name@version.")]
_TracerOption = Annotated[Tracer | None, Option(case_sensitive=False, help="For this one alone.")]
_SubtypeOption = Annotated[
    bool, Option("--subtype", help="The subtype model, where both kinds have this name.")
]
_FoldsOption = Annotated[
    str | None,
    Option(metavar="LIST", help="Such as 0, 0,1 or all. Fewer are faster.", show_default="every"),
]
_SkipCheckOption = Annotated[bool, Option("--skip-check", help="Install without the short check.")]


def _answer(metavar: str, text: str, *flags: str) -> object:
    return Option(*flags, metavar=metavar, help=text, rich_help_panel="About an nnU-Net model")


@models.command("list")
def list_models(config: ConfigOption = None) -> None:
    """Show the models on this machine, which are in use, and the public ones."""
    from petpacs.cli.model_listing import list_all
    from petpacs.config.settings import load_settings

    if not list_all(load_settings(config, {}).analysis):
        raise Exit(1)


@models.command()
def install(
    name: Annotated[
        str,
        Argument(
            metavar="NAME|FILE",
            help="lion, lesiontracer or lyroi, or an archive of one that was fetched elsewhere.",
        ),
    ],
    tracer: _TracerOption = None,
    source: Annotated[
        str | None,
        Option(
            "--from",
            metavar="URL|FOLDER",
            help="A mirror or folder that has the archives under their own names, or one archive.",
        ),
    ] = None,
    sha256: Annotated[
        str | None, Option(metavar="HEX", help="The archive's checksum, from a source you trust.")
    ] = None,
    folds: _FoldsOption = None,
    skip_check: _SkipCheckOption = False,
    device: DeviceOption = None,
    config: ConfigOption = None,
) -> None:
    """Download a public segmentation model, check it and put it to use."""
    from petpacs.cli.model_installation import Installer
    from petpacs.config.settings import load_settings

    settings = load_settings(config, {"worker.device": device})
    Installer(settings, folds, skip_check).install(name, tracer, source, sha256)


@models.command()
def add(
    folder: Annotated[
        Path,
        Argument(
            metavar="FOLDER",
            help="An nnU-Net v2 model or a ZIP file of one, or what `petpacs train` wrote.",
        ),
    ],
    tracer: Annotated[str | None, _answer("LIST", "fdg, psma or fdg,psma.")] = None,
    channels: Annotated[
        str | None, _answer("LIST", "In order, from suv, suv_over_threshold, log1p_suv and ct.")
    ] = None,
    lesion_labels: Annotated[str | None, _answer("LIST", "Such as 1, or 1,2.")] = None,
    orientation: Annotated[
        str | None, _answer("CODE", "Of columns, rows and slices in training, such as LPS.")
    ] = None,
    threshold: Annotated[str | None, _answer("SUV", "A fixed SUV, or 'liver'.")] = None,
    name: Annotated[str | None, _answer("NAME", "Default: the folder's.", "--name")] = None,
    version: Annotated[str | None, _answer("TEXT", "Default: a hash of the model.")] = None,
    trained_on: Annotated[str | None, _answer("TEXT", "Printed on each result.")] = None,
    licence: Annotated[str | None, _answer("TEXT", "Shown by `models list`.")] = None,
    simulated: Annotated[
        bool, _answer("", "It saw no patients, so it must not take over.", "--simulated")
    ] = False,
    checkpoint: Annotated[str | None, _answer("FILE", "Such as checkpoint_best.pth.")] = None,
    folds: _FoldsOption = None,
    skip_check: _SkipCheckOption = False,
    device: DeviceOption = None,
    config: ConfigOption = None,
) -> None:
    """Check a model and install a copy. Workers on this machine see it from their next job."""
    from petpacs.cli.model_installation import Installer, add_subtype_model, is_subtype_model
    from petpacs.cli.model_questions import answers_from_flags
    from petpacs.config.settings import load_settings

    answers = answers_from_flags(
        tracers=tracer,
        channels=channels,
        lesion_labels=lesion_labels,
        orientation=orientation,
        threshold=threshold,
        name=name,
        version=version,
        trained_on=trained_on,
        licence=licence,
        simulated=simulated or None,
    )
    if is_subtype_model(folder):
        if answers.model_dump(exclude_none=True) or checkpoint or folds:
            raise BadParameter("A subtype model describes itself, so it takes no such options.")
        add_subtype_model(folder)
    else:
        settings = load_settings(config, {"worker.device": device})
        Installer(settings, folds, skip_check).add(folder, answers, checkpoint)


@models.command()
def use(
    name: Annotated[
        str, Argument(metavar="NAME", help="An installed model, 'starter', or 'auto' for the best.")
    ],
    tracer: _TracerOption = None,
    subtype: _SubtypeOption = False,
    config: ConfigOption = None,
) -> None:
    """Choose the model. Workers on this machine follow from their next job."""
    from petpacs.cli.model_choice import use_model
    from petpacs.config.settings import load_settings

    use_model(name, tracer, load_settings(config, {}).analysis, subtype=subtype)


@models.command()
def check(
    name: Annotated[
        str | None,
        Argument(metavar="[NAME]", help="An installed model or a folder.", show_default="in use"),
    ] = None,
    scans: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="The site's DICOM files.", show_default="simulated patients"),
    ] = None,
    count: Annotated[int, Option(min=1, help="How many scans to try at most.")] = 3,
    tracer: _TracerOption = None,
    subtype: _SubtypeOption = False,
    device: DeviceOption = None,
    config: ConfigOption = None,
) -> None:
    """Compare a model with nnU-Net's own predictor, and look for a swapped channel or axis."""
    from petpacs.cli.model_check import check_models
    from petpacs.config.settings import load_settings

    settings = load_settings(config, {"worker.device": device})
    if not check_models(name, tracer, scans, count, settings, subtype=subtype):
        raise Exit(1)


@models.command()
def remove(
    name: _NameArgument, subtype: _SubtypeOption = False, config: ConfigOption = None
) -> None:
    """Delete an installed model."""
    from petpacs.cli.model_choice import remove_model
    from petpacs.config.settings import load_settings

    remove_model(name, load_settings(config, {}).analysis, subtype=subtype)
