"""What `petpacs models list` prints."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from petpacs.cli.terminal import console
from petpacs.config.analysis import AnalysisSettings
from petpacs.config.errors import ModelError
from petpacs.config.tracer import Tracer
from petpacs.worker.segmentation import library
from petpacs.worker.segmentation.installation.catalogue import public_names, releases_named
from petpacs.worker.segmentation.manifest import Manifest, read_manifest


def list_all(settings: AnalysisSettings) -> bool:
    """Whether a model of each kind can be chosen, and all can be read."""
    faults: list[str] = []
    _list_segmentation_models(settings, faults)
    _list_public_models()
    _list_subtype_models(settings.subtype_model, faults)
    for fault in dict.fromkeys(faults):
        console(stderr=True).print(f"petpacs: {fault}")
    return not faults


def show_in_use(settings: AnalysisSettings) -> None:
    use = library.models_in_use(settings)
    for line in use.lines:
        console().print(f"In use for {line}")
    if use.advice:
        console().print(use.advice, style="yellow")


def show_manifest(manifest: Manifest) -> None:
    out = console()
    rules = ", ".join(
        f"{tracer.upper()} from {'the liver rule' if rule == 'liver' else f'SUV {rule:g}'}"
        for tracer, rule in manifest.thresholds.items()
    )
    out.print(f"  Trained on: {manifest.trained_on}")
    out.print(f"  Segments: {rules}")
    out.print(
        f"  Takes: channels {','.join(manifest.channels)}, orientation {manifest.orientation}, "
        f"lesion label {','.join(map(str, manifest.lesion_labels))}"
    )
    out.print(f"  Licence: {manifest.licence}")


def show_origin(origin: library.Origin) -> None:
    console().print(f"  From: {origin.source}")
    if origin.sha256:
        state = "verified" if origin.verified else "recorded, as none is published"
        console().print(f"  SHA-256: {origin.sha256}, {state}")


@contextmanager
def _noting(faults: list[str]) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        faults.append(str(error))


def _list_segmentation_models(settings: AnalysisSettings, faults: list[str]) -> None:
    out = console()
    chosen: list[Path] = []
    for tracer in Tracer:
        with _noting(faults):
            chosen.append(library.choose(settings.for_tracer(tracer).model, tracer))
    out.print("Segmentation models", style="bold")
    with _noting(faults):
        show_in_use(settings)
    for folder in dict.fromkeys([*library.installed_folders(), library.STARTER_FOLDER, *chosen]):
        with _noting(faults):
            manifest = read_manifest(folder)
            out.print(f"\n{library.name_of(folder)}", style="bold")
            show_manifest(manifest)
            if folder.parent == library.library_folder():
                _show_receipt(library.Installed.read(folder).receipt)
            out.print(f"  {folder}", style="dim")


def _show_receipt(receipt: library.Receipt) -> None:
    out = console()
    out.print(f"  Installed: {receipt.installed_at:%Y-%m-%d}")
    show_origin(receipt.origin)
    if receipt.too_slow:
        out.print("  It was too slow here to take over by itself.")


def _list_public_models() -> None:
    out = console()
    out.print("\nPublic models, for `petpacs models install NAME`", style="bold")
    for name in public_names():
        releases = releases_named(name)
        inputs = "PET and CT" if "ct" in releases[0].channels else "PET alone"
        out.print(f"\n{name}", style="bold")
        out.print(f"  Trained on: {' and '.join(release.trained_on for release in releases)}")
        out.print(f"  Needs: {inputs}. Licence: {releases[0].licence}")
        for release in releases:
            out.print(f"  {release.url}", style="dim")


def _list_subtype_models(wanted: str | None, faults: list[str]) -> None:
    # These import torch, which the lines above need not wait for.
    from petpacs.dicom_sr.subtype import wording
    from petpacs.worker.subtype.folder import check_weights, read_card
    from petpacs.worker.subtype.library import DEMO_FOLDER, choose, full_name, installed

    out, chosen = console(), []
    with _noting(faults):
        chosen.append(choose(wanted))
    out.print(f"\n{wording.TITLE} models", style="bold")
    for folder in dict.fromkeys([*installed(), DEMO_FOLDER, *chosen]):
        with _noting(faults):
            card = read_card(folder)
            check_weights(folder)
            marks = ["in use"] * (folder in chosen)
            marks += ["only for simulated patients"] * card.simulated
            out.print("\n" + ", ".join([full_name(card), *marks]), style="bold")
            out.print(f"  Trained on: {card.trained_on}")
            for step, figures in card.steps.items():
                for test in figures.validation:
                    auc = wording.describe_estimate(test.auc)
                    cohort = wording.cohort_name(test, simulated=card.simulated)
                    out.print(f"  {wording.QUESTIONS[step]}: AUC {auc}, {cohort}")
            out.print(f"  {folder}", style="dim")
