"""nnU-Net's three folders for one data set, and its planning and preprocessing in them."""

import json
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from nnunetv2.experiment_planning.dataset_fingerprint.fingerprint_extractor import (
    DatasetFingerprintExtractor,
)
from nnunetv2.experiment_planning.experiment_planners.default_experiment_planner import (
    ExperimentPlanner,
)
from nnunetv2.preprocessing.preprocessors.default_preprocessor import DefaultPreprocessor
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager
from nnunetv2.utilities.utils import get_filenames_of_train_images_and_targets

from petpacs.config.progress import Progress
from petpacs.training.plans import CONFIGURATION
from petpacs.training.segmenter.preset import Preset
from petpacs.training.segmenter.recipe import Recipe

_DATASET = "Dataset001_TumourBurden"
_PLANS = "nnUNetPlans"
# Each holds a few copies of a whole scan.
_MOST_WORKERS = 8
# nnU-Net would draw a hundred million, for the CT's mean, SD and two percentiles.
_INTENSITY_SAMPLES = 2_000_000
_SMALL_PATCH = (64, 32, 48)


@dataclass(frozen=True)
class BasePlans:
    """Those of the model that is fine-tuned, which fix the network and its input."""

    folder: Path
    configuration: str


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @property
    def raw(self) -> Path:
        return self.folder / "raw" / _DATASET

    @property
    def dataset_file(self) -> Path:
        return self.raw / "dataset.json"

    @property
    def plans_file(self) -> Path:
        """Written once every case is preprocessed."""
        return self.folder / "plans.json"

    @property
    def _preprocessed(self) -> Path:
        return self.folder / "preprocessed" / _DATASET

    @contextmanager
    def entered(self, **variables: str) -> Iterator[None]:
        """nnU-Net takes its paths from the environment, and prints all that it does."""
        paths = {
            f"nnUNet_{name}": str(self.folder.absolute() / name)
            for name in ("raw", "preprocessed", "results")
        }
        with (
            patch.dict(os.environ, paths, nnUNet_wandb_enabled="0", **variables),
            (self.folder / "nnunet.log").open("a", encoding="utf-8") as log,
            redirect_stdout(log),
        ):
            yield

    def prepare(self, recipe: Recipe, base: BasePlans | None, progress: Progress) -> None:
        if self.plans_file.exists():
            return
        shutil.rmtree(self._preprocessed, ignore_errors=True)
        workers = min(torch.get_num_threads(), _MOST_WORKERS)
        with self.entered(nnUNet_n_proc_DA=str(workers)):
            progress("Planning", 0, 1)
            plans = _plan(recipe, workers)
            if base:
                plans = _adopted(base, plans)
            (self._preprocessed / f"{_PLANS}.json").write_text(json.dumps(plans, indent=1) + "\n")
            self._preprocess(PlansManager(plans), workers, progress)
        shutil.copy(self._preprocessed / f"{_PLANS}.json", partial := self.folder / "partial")
        partial.replace(self.plans_file)

    def _preprocess(self, plans: Any, workers: int, progress: Progress) -> None:
        """Case by case, since nnU-Net's own loop cannot report its progress."""
        stage = plans.get_configuration(CONFIGURATION)
        (target := self._preprocessed / stage.data_identifier).mkdir()
        description = json.loads(self.dataset_file.read_bytes())
        cases = get_filenames_of_train_images_and_targets(str(self.raw), description)

        def preprocess(name: str) -> None:
            files = cases[name]["images"], cases[name]["label"]
            preprocessor = DefaultPreprocessor(verbose=False)
            preprocessor.run_case_save(str(target / name), *files, plans, stage, description)

        with ThreadPoolExecutor(workers) as pool:
            for done, _ in enumerate(pool.map(preprocess, cases), start=1):
                progress("Preprocessing", done, len(cases))


def _plan(recipe: Recipe, workers: int) -> Any:
    extractor = DatasetFingerprintExtractor(_DATASET, workers)
    extractor.show_progress_bar = False
    extractor.num_foreground_voxels_for_intensitystats = _INTENSITY_SAMPLES
    extractor.run()
    spacing_mm = [float(recipe.voxel_mm)] * 3 if recipe.voxel_mm else None
    planner = _SmallPlanner if recipe.preset is Preset.SMALL else ExperimentPlanner
    plans = planner(_DATASET, overwrite_target_spacing=spacing_mm).plan_experiment()
    return plans | {"configurations": {CONFIGURATION: plans["configurations"][CONFIGURATION]}}


class _SmallPlanner(ExperimentPlanner):  # type: ignore[misc]
    """Its memory target is left alone: set this low, the search for a patch may never end."""

    def __init__(self, dataset: str, overwrite_target_spacing: list[float] | None) -> None:
        super().__init__(dataset, overwrite_target_spacing=overwrite_target_spacing)
        self.UNet_base_num_features = 8
        self.UNet_blocks_per_stage_encoder = (1, 2, 2, 2, 2)
        self.UNet_blocks_per_stage_decoder = (1, 1, 1, 1)
        self.max_dataset_covered = 0  # Keeps the batch at its least.
        self.lowres_creation_threshold = 0

    def get_plans_for_configuration(self, spacing: Any, median_shape: Any, *others: Any) -> Any:
        # The patch is never larger than the shape that the planner is told.
        largest = list(map(min, median_shape, _SMALL_PATCH))
        return super().get_plans_for_configuration(spacing, largest, *others)

    def save_plans(self, plans: Any) -> None:
        # A Dice for each patch would mislead, since most small ones hold no tumour.
        plans["configurations"][CONFIGURATION]["batch_dice"] = True
        super().save_plans(plans)


def _adopted(base: BasePlans, planned: Any) -> Any:
    """Whatever the base's plans state overrules the planner, except for names and the batch."""
    plans = json.loads((base.folder / "plans.json").read_bytes())
    own = planned["configurations"][CONFIGURATION]
    stage = own | PlansManager(plans).get_configuration(base.configuration).configuration
    stage |= {key: own[key] for key in ("data_identifier", "preprocessor_name")}
    stage["batch_size"] = 2
    for key in ("inherits_from", "next_stage"):
        stage.pop(key, None)
    kept = (
        "transpose_forward",
        "transpose_backward",
        "foreground_intensity_properties_per_channel",
    )
    return planned | {key: plans[key] for key in kept} | {"configurations": {CONFIGURATION: stage}}
