"""`petpacs models use` and `remove`, for both kinds of model."""

from pathlib import Path

from petpacs.cli.model_listing import show_in_use
from petpacs.cli.terminal import console
from petpacs.config.analysis import AUTOMATIC, DEMO_SUBTYPE_MODEL, STARTER, AnalysisSettings
from petpacs.config.errors import ModelError
from petpacs.config.models_folder import folders_of_kind, means, read_choices, write_choices
from petpacs.config.tracer import Tracer
from petpacs.worker.segmentation import library
from petpacs.worker.segmentation.installation.workspace import workspace
from petpacs.worker.segmentation.manifest import read_manifest


def means_subtype_model(name: str, tracer: Tracer | None, *, subtype: bool) -> bool:
    if subtype or tracer:
        return subtype
    if name != DEMO_SUBTYPE_MODEL and not folders_of_kind("subtype", name):
        return False
    if library.installed_folders(name):
        raise ModelError(
            f"Both a segmentation and a subtype model are named {name!r}. "
            "Add --subtype, or give the other's name@version."
        )
    return True


def use_model(
    name: str, tracer: Tracer | None, settings: AnalysisSettings, *, subtype: bool
) -> None:
    if means_subtype_model(name, tracer, subtype=subtype):
        _use_subtype_model(name, settings)
        return
    tracers = [tracer] if tracer else list(Tracer)
    if name != AUTOMATIC:
        if name != STARTER and not library.installed_folders(name):
            raise _not_installed(name)
        tracers = [t for t in tracers if t in read_manifest(library.named(name, t)).thresholds]
        if not tracers:
            raise ModelError(f"The model {name} was not trained for {str(tracer).upper()}.")
    _choose([tracer.value for tracer in tracers], name)
    show_in_use(settings)
    for each in tracers:
        if settings.for_tracer(each).model != AUTOMATIC:
            console().print(f"The setting analysis.{each}.model overrides this choice.")


def remove_model(name: str, settings: AnalysisSettings, *, subtype: bool) -> None:
    """It need not be readable: this is also how a damaged model goes."""
    subtype = means_subtype_model(name, None, subtype=subtype)
    folders = folders_of_kind("subtype" if subtype else "segmentation", name)
    if not folders:
        raise _not_installed(name)
    if len(folders) > 1:
        names = ", ".join(folder.name for folder in folders)
        raise ModelError(f"{name!r} has several versions. Give one of {names}.")
    with workspace() as scratch:
        folders[0].rename(scratch / "removed")
    _choose(_orphaned_choices(folders[0], subtype=subtype), AUTOMATIC)
    console().print(f"Removed {folders[0].name}.")
    if not subtype:
        show_in_use(settings)


def _orphaned_choices(removed: Path, *, subtype: bool) -> list[str]:
    """Those that named the removed model, and that no other version can serve."""
    choices = read_choices()
    if subtype:
        name = choices.subtype
        gone = name and means(name, removed) and not folders_of_kind("subtype", name)
        return ["subtype"] if gone else []
    return [
        tracer.value
        for tracer in Tracer
        if (name := choices.for_tracer(tracer))
        and means(name, removed)
        and not any(tracer in model.manifest.thresholds for model in library.installed(name))
    ]


def _use_subtype_model(name: str, settings: AnalysisSettings) -> None:
    if name not in (AUTOMATIC, DEMO_SUBTYPE_MODEL):
        if not (folders := folders_of_kind("subtype", name)):
            raise _not_installed(name)
        # As the folder spells it.
        name = folders[0].name if "@" in name else folders[0].name.partition("@")[0]
    _choose(["subtype"], name)
    console().print(f"In use for the subtype: {name}")
    if settings.subtype_model:
        console().print("The setting analysis.subtype_model overrides this choice.")


def _choose(uses: list[str], name: str) -> None:
    changes = dict.fromkeys(uses, None if name == AUTOMATIC else name)
    write_choices(read_choices().model_copy(update=changes))


def _not_installed(name: str) -> ModelError:
    return ModelError(
        f"No model is installed as {name!r}. `petpacs models list` shows the names, and "
        "`install` and `add` bring in more."
    )
