"""Models that are ready to predict, and the set of them that a worker keeps warm."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from petpacs.config.analysis import STARTER, AnalysisSettings
from petpacs.config.errors import ModelError
from petpacs.config.progress import Progress
from petpacs.config.tracer import Tracer
from petpacs.dicom_sr.findings import ModelUsed
from petpacs.worker.images.volume import Volume
from petpacs.worker.segmentation import library
from petpacs.worker.segmentation.channels import model_channels
from petpacs.worker.segmentation.device import Device
from petpacs.worker.segmentation.engine import Engine
from petpacs.worker.segmentation.ensemble import Ensemble
from petpacs.worker.segmentation.library import RECEIPT_FILE, STARTER_FOLDER, Installed
from petpacs.worker.segmentation.manifest import ByRegion, Manifest, read_manifest
from petpacs.worker.segmentation.plan import Plan
from petpacs.worker.segmentation.refinement import Indices, Probabilities
from petpacs.worker.segmentation.stock import StockEngine
from petpacs.worker.segmentation.weights import fold_files

__all__ = ["STARTER", "STARTER_FOLDER", "Model", "Segmenters", "check_fit", "check_unchanged"]


@dataclass(frozen=True, eq=False)
class Model:
    """An engine, and the manifest that says how to use it."""

    folder: Path
    manifest: Manifest
    engine: Engine | StockEngine

    @classmethod
    def load(cls, folder: Path, device: Device) -> Self:
        manifest, ensemble = read_manifest(folder), Ensemble.read(folder)
        check_unchanged(folder, ensemble.fingerprint)
        return cls.of(folder, manifest, ensemble, device)

    @classmethod
    def of(cls, folder: Path, manifest: Manifest, ensemble: Ensemble, device: Device) -> Self:
        check_fit(manifest, ensemble.plan)
        engine = StockEngine if ensemble.plan.needs_stock_predictor else Engine
        return cls(folder, manifest, engine(ensemble, device))

    @property
    def needs_ct(self) -> bool:
        return self.manifest.needs_ct

    def used_for(self, role: str) -> ModelUsed:
        return ModelUsed(
            name=self.manifest.name,
            version=self.manifest.version,
            role=role,
            trained_on=self.manifest.trained_on,
            fingerprint=self.engine.fingerprint,
        )

    def predict(
        self,
        suv: Volume[np.float32],
        ct_hu: Volume[np.float32] | None,
        *,
        threshold_suv: float,
        mirror: bool,
        progress: Progress,
        down_to_suv: float | None = None,
    ) -> Probabilities:
        """The class probabilities of `suv`'s voxels, valid down to the threshold or that SUV."""
        turned = suv.oriented(self.manifest.orientation)
        channels = model_channels(self.manifest, suv, ct_hu, threshold_suv)
        prediction = self.engine.predict(
            [channel.voxels for channel in channels],
            turned.grid.spacing_mm.tolist(),
            turned.voxels >= (threshold_suv if down_to_suv is None else down_to_suv),
            mirror=mirror,
            progress=progress,
        )

        def probabilities(voxels: Indices) -> NDArray[np.float32]:
            in_turned = turned.grid.to_index(suv.grid.to_patient(voxels))
            classes = prediction.probabilities(np.rint(in_turned).astype(np.intp))
            for label in self.manifest.other_lesion_labels:
                classes[:, self.manifest.lesion_label] += classes[:, label]
                classes[:, label] = 0
            return classes

        return probabilities


def check_fit(manifest: Manifest, plan: Plan) -> None:
    labels = [*manifest.lesion_labels, *manifest.physiological_labels]
    if isinstance(manifest.refinement, ByRegion):
        labels.append(manifest.refinement.bladder_label or 0)
    if len(manifest.channels) != plan.channel_count or max(labels) >= plan.class_count:
        raise ModelError(
            f"The description of {manifest.name} does not fit its network, which has "
            f"{plan.channel_count} channels and {plan.class_count} labels."
        )


def check_unchanged(folder: Path, fingerprint: str) -> None:
    """Only an installed model has a record of what its weights should be."""
    if (folder / RECEIPT_FILE).exists() and Installed.read(
        folder
    ).receipt.fingerprint != fingerprint:
        raise ModelError(
            f"The weights in {folder} have changed since they were installed. "
            f"Run `petpacs models remove {folder.name}`, and install the model again."
        )


class Segmenters:
    """Looks at the library for each scan, so that a running worker follows what is installed."""

    def __init__(self, device: str = "auto") -> None:
        self.device = Device.named(device)
        self._warm: dict[Path, tuple[object, Model]] = {}
        self._roles: dict[tuple[Tracer, str], Path] = {}

    def get(self, name: str, tracer: Tracer | None = None) -> Model:
        """`name` is as in the settings. `tracer` picks among the models that share a name."""
        return self._load(library.choose(name, tracer or Tracer.FDG))

    def choose(
        self, settings: AnalysisSettings, tracer: Tracer, *, has_ct: bool
    ) -> tuple[Model, list[str]]:
        """The model for a scan, and what its reader must be told of that choice."""
        folder = library.choose(settings.for_tracer(tracer).model, tracer)
        manifest = read_manifest(folder)
        if tracer not in manifest.thresholds:
            raise ModelError(f"The model {manifest.name} was not trained for {tracer.upper()}.")
        if has_ct or not manifest.needs_ct:
            return self._take(folder, tracer, "first choice"), []
        model = self._take(library.choose_without_ct(tracer), tracer, "stand-in")
        stand_in = "the starter" if model.folder == STARTER_FOLDER else model.manifest.name
        return model, [f"The model {manifest.name} needs a CT, so {stand_in} was used."]

    def warm_up(self, settings: AnalysisSettings) -> None:
        self.get(STARTER)
        for tracer in Tracer:
            folder = library.choose(settings.for_tracer(tracer).model, tracer)
            self._take(folder, tracer, "first choice")

    def _take(self, folder: Path, tracer: Tracer, role: str) -> Model:
        replaced = self._roles.get((tracer, role), STARTER_FOLDER)
        self._roles[tracer, role] = folder
        # First, so that a model and its successor never share the memory.
        if replaced not in (STARTER_FOLDER, *self._roles.values()):
            self._warm.pop(replaced, None)
        return self._load(folder)

    def _load(self, folder: Path) -> Model:
        files = [*folder.glob("*.json"), *fold_files(folder)]
        stamp = {path: path.stat().st_mtime_ns for path in files}
        if folder not in self._warm or self._warm[folder][0] != stamp:
            self._warm.pop(folder, None)
            self._warm[folder] = stamp, Model.load(folder, self.device)
        return self._warm[folder][1]
