"""From checked cases to an installable model for each tracer."""

import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from petpacs.config.errors import RefusedError
from petpacs.config.progress import Progress
from petpacs.config.tracer import Tracer
from petpacs.training.segmenter.cases.case import Case
from petpacs.training.segmenter.dataset import LABELS, Folds, draw_folds, write_dataset
from petpacs.training.segmenter.description import describe
from petpacs.training.segmenter.nnunet.trainer import BaseWeights, Epoch, Task, train_fold
from petpacs.training.segmenter.nnunet.workspace import BasePlans, Workspace
from petpacs.training.segmenter.provenance import PROVENANCE_FILE, Provenance
from petpacs.training.segmenter.recipe import Recipe
from petpacs.training.segmenter.run_folder import RunFolder
from petpacs.worker.segmentation.device import Device
from petpacs.worker.segmentation.manifest import MANIFEST_NAME, Manifest
from petpacs.worker.segmentation.models import Model
from petpacs.worker.segmentation.weights import Training, fold_files, read_fold, write_fold


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    recipe: Recipe
    base: Model | None
    """The model that is fine-tuned."""
    device: Device
    progress: Progress
    on_epoch: Callable[[str, Epoch], None]
    """Also gets a few words that name the tracer and the fold."""

    def __post_init__(self) -> None:
        if self.base and self.base.engine.plan.needs_stock_predictor:
            raise RefusedError(
                f"The model {self.base.manifest.name} is two-dimensional, predicts overlapping "
                "regions or resamples in a way of its own.",
                "Fine-tune another, or train from the start.",
            )

    def train(self, cases: Sequence[Case], only_folds: Collection[int] = ()) -> list[Path]:
        """The models' folders. Whatever an earlier run finished is kept."""
        by_tracer = {
            tracer: own for tracer in Tracer if (own := [c for c in cases if c.tracer is tracer])
        }
        # The second tracer's refusal must not wait for days of training the first.
        folds = {
            tracer: draw_folds(own, self.recipe.folds, self.recipe.seed)
            for tracer, own in by_tracer.items()
        }
        for own in by_tracer.values():
            self.folder.start(self.recipe, own)
        for tracer, own in by_tracer.items():
            self._train_tracer(own, folds[tracer], only_folds)
        return [self.folder.model(tracer) for tracer in by_tracer]

    def _train_tracer(self, cases: Sequence[Case], folds: Folds, only: Collection[int]) -> None:
        tracer = cases[0].tracer
        workspace, model = Workspace(self.folder.work(tracer)), self.folder.model(tracer)
        base_plans, base_weights = self._base()
        # Runs of single folds, one on each GPU, share the preparation and the model's folder.
        shared = FileLock(workspace.folder / "shared.lock")
        self.progress("Waiting for another run in this folder", 0, 1)
        with shared:
            write_dataset(workspace.raw, cases, folds, self._manifest(cases), self.progress)
            workspace.prepare(self.recipe, base_plans, self.progress)
        for number, fold in enumerate(folds):
            if only and number not in only:
                continue
            title = tracer.upper() + f", fold {fold}" * (len(folds) > 1)
            with _alone(workspace.folder / f"fold_{fold}.lock", title):
                trained = None
                if not (model / f"fold_{fold}").exists():
                    on_step = partial(self.progress, f"Training {title}")
                    on_epoch = partial(self.on_epoch, title)
                    task = Task(fold, self.recipe, base_weights, self.device, on_step, on_epoch)
                    trained = train_fold(workspace, task)
                with shared:
                    self._publish(workspace, folds, fold, trained)

    def _publish(
        self,
        workspace: Workspace,
        folds: Folds,
        fold: str,
        trained: tuple[torch.nn.Module, Training] | None,
    ) -> None:
        """The model is whole after each fold, and describes the folds that it has."""
        model = self.folder.model(folds[fold][0].tracer)
        model.mkdir(exist_ok=True)
        finished = {
            f"fold_{name}": own
            for name, own in folds.items()
            if name == fold or (model / f"fold_{name}").exists()
        }
        earlier = Provenance.read(self.base.folder) if self.base else Provenance(folds={})
        Provenance(
            folds={
                name: {case.pet_digest for case in own} | (earlier.digests if earlier else set())
                for name, own in finished.items()
            },
            complete=earlier is not None and earlier.complete,
        ).save(model / PROVENANCE_FILE)
        used = list(dict.fromkeys(case for own in finished.values() for case in own))
        self._manifest(used).save(model / MANIFEST_NAME)
        for path in (workspace.plans_file, workspace.dataset_file):
            shutil.copyfile(path, model / path.name)
        if trained:
            write_fold(*trained, staged := workspace.folder / "staged")
            staged.rename(model / f"fold_{fold}")

    def _manifest(self, cases: Sequence[Case]) -> Manifest:
        return describe(cases, self.recipe, self.base.manifest if self.base else None)

    def _base(self) -> tuple[BasePlans | None, BaseWeights | None]:
        if self.base is None:
            return None, None
        manifest, fold = self.base.manifest, read_fold(fold_files(self.base.folder)[0])
        labels = [0, *manifest.lesion_labels, *manifest.physiological_labels]
        same = labels == list(LABELS.values()) and self.base.engine.plan.class_count == len(LABELS)
        return BasePlans(self.base.folder, fold.training.configuration), BaseWeights(fold, same)


@contextmanager
def _alone(lock_file: Path, title: str) -> Iterator[None]:
    try:
        held = FileLock(lock_file).acquire(blocking=False)
    except Timeout as error:
        raise RefusedError(
            f"Another process is training {title} in this folder.",
            "Wait for it, or give each process its own --fold.",
        ) from error
    with held:
        yield
