"""`petpacs models install` and `add`."""

import re
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from petpacs.cli.model_check import check_briefly
from petpacs.cli.model_listing import show_in_use, show_manifest, show_origin
from petpacs.cli.model_questions import completed
from petpacs.cli.terminal import console, progress_bar
from petpacs.config.errors import ModelError
from petpacs.config.settings import Settings
from petpacs.config.tracer import Tracer
from petpacs.worker.segmentation import library
from petpacs.worker.segmentation.installation import conversion
from petpacs.worker.segmentation.installation.archive import unpack
from petpacs.worker.segmentation.installation.catalogue import Release
from petpacs.worker.segmentation.installation.description import Answers, describe
from petpacs.worker.segmentation.installation.sources import Place, locate, unpacked
from petpacs.worker.segmentation.installation.workspace import workspace
from petpacs.worker.segmentation.library import Origin, Receipt
from petpacs.worker.segmentation.manifest import Manifest
from petpacs.worker.segmentation.weights import CHECKPOINT_FILE, WEIGHTS_FILE, fold_files, read_fold


def is_subtype_model(folder: Path) -> bool:
    from petpacs.worker.subtype.folder import CARD_FILE

    return (folder / CARD_FILE).exists()


def add_subtype_model(folder: Path) -> None:
    from petpacs.worker.subtype.folder import read_card
    from petpacs.worker.subtype.library import install

    target = install(folder)
    console().print(f"Installed {target.name} in {target}")
    if read_card(target).simulated:
        console().print("It was trained on simulated patients, so it never runs on real ones.")


@dataclass(frozen=True)
class Installer:
    settings: Settings
    folds: str | None
    skip_check: bool

    def install(
        self, name: str, tracer: Tracer | None, source: str | None, sha256: str | None
    ) -> None:
        places = locate(name, tracer, source)
        if sha256 and len(places) > 1:
            raise ModelError(
                f"{name} has one archive for each tracer: give --sha256 with --tracer."
            )
        folders = [self._install(release, place, sha256) for release, place in places]
        self._show_outcome(folders)

    def add(self, path: Path, answers: Answers, checkpoint: str | None) -> None:
        if not path.exists():
            raise ModelError(f"{path} does not exist.")
        with workspace() as scratch:
            root = path
            if path.is_file():
                root, names = scratch / path.stem, {checkpoint or CHECKPOINT_FILE, WEIGHTS_FILE}
                with progress_bar() as progress:
                    unpack(path, root, names, progress)
            source = conversion.find_model(root, str(path))
            files = conversion.choose_folds(source, self._chosen_folds, checkpoint)
            mirror_axes = read_fold(files[0]).training.mirror_axes
            manifest = describe(source, completed(answers, source, mirror_axes))
            console().print(manifest.name, style="bold")
            show_manifest(manifest)
            origin = Origin(source=str(path.resolve()))
            folder = self._take(source, files, manifest, origin, scratch)
        self._show_outcome([folder])

    @property
    def _chosen_folds(self) -> list[str] | None:
        return sorted(set(re.findall(r"[^\s,]+", self.folds or ""))) or None

    def _install(self, release: Release, place: Place, sha256: str | None) -> Path:
        out = console()
        folds = self._chosen_folds or list(release.folds)
        if not set(folds) <= set(release.folds):
            raise ModelError(f"{release.name} has only the folds {', '.join(release.folds)}.")
        version = release.version
        if folds != list(release.folds):
            version += f"-fold{''.join(folds)}"
        out.print(f"{release.name} {version}, trained on {release.trained_on}", style="bold")
        out.print(f"  Licence: {release.licence}\n  Cite: {release.credit}")
        present = library.installed_folders(f"{release.name}@{version}")
        # A checksum or a file that the user gave must still be looked at.
        if present and not sha256 and not isinstance(place, Path):
            return self._kept(present[0])
        with workspace() as scratch, ExitStack() as stack:
            root = scratch / "unpacked"
            with progress_bar() as progress:
                origin = stack.enter_context(unpacked(release, place, sha256, root, progress))
            show_origin(origin)
            source = conversion.find_model(root, origin.source, release.layout)
            files = conversion.choose_folds(source, folds, None)
            manifest = release.manifest(source).model_copy(update={"version": version})
            return self._take(source, files, manifest, origin, scratch)

    def _take(
        self, source: Path, files: list[Path], manifest: Manifest, origin: Origin, scratch: Path
    ) -> Path:
        converted = scratch / ".converted"
        with progress_bar() as progress:
            weights = conversion.convert(source, files, manifest, converted, progress)
        if twin := conversion.installed_twin(converted, weights):
            return self._kept(twin)
        receipt = Receipt(
            installed_at=datetime.now(UTC),
            origin=origin,
            fingerprint=weights,
            too_slow=self._proves_too_slow(converted),
        )
        folder = conversion.publish(converted, receipt)
        console().print(f"Installed {folder.name} in {folder}")
        return folder

    def _kept(self, folder: Path) -> Path:
        """The settings or the machine may have changed since a model was too slow."""
        console().print(f"{folder.name} is installed already.")
        receipt = library.Installed.read(folder).receipt
        if receipt.too_slow and not self._proves_too_slow(folder):
            draft = folder / f".{library.RECEIPT_FILE}.draft"
            receipt.model_copy(update={"too_slow": False}).save(draft)
            draft.replace(folder / library.RECEIPT_FILE)
        return folder

    def _proves_too_slow(self, folder: Path) -> bool:
        """Runs the short check, and raises if the model fails it."""
        if self.skip_check:
            return False
        console().print("Checking it on simulated patients")
        report = check_briefly(folder, self.settings)
        if report.failed:
            raise ModelError(
                "The model failed its check, and was not installed. Give `petpacs models add` the "
                "right description, or add --skip-check if you are sure of this one."
            )
        seconds = report.scan_seconds(mirror=self.settings.analysis.mirror)
        return seconds > self.settings.jobs.time_limit_seconds

    def _show_outcome(self, folders: list[Path]) -> None:
        analysis = self.settings.analysis
        show_in_use(analysis)
        for folder in folders:
            model = library.Installed.read(folder)
            manifest, receipt = model.manifest, model.receipt
            chosen = [library.choose(analysis.for_tracer(t).model, t) for t in manifest.thresholds]
            if folder in chosen:
                continue
            why = ""
            if receipt.too_slow:
                fewer = ", or add --folds 0" if len(fold_files(folder)) > 1 else ""
                why = (
                    ": a scan would pass jobs.time_limit_seconds. Raise that limit or set "
                    f"analysis.mirror to false{fewer}, and run this command again"
                )
            elif manifest.simulated:
                why = ": it was trained on simulated scans"
            console().print(
                f"{folder.name} does not take over{why}. "
                f"`petpacs models use {folder.name}` puts it to use."
            )
