"""An endless supply of training tiles from freshly simulated patients."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import grid_sample, interpolate

from petpacs.config.tracer import Tracer
from petpacs.training.simulator.patient import simulate
from petpacs.training.simulator.scan import Tissue
from petpacs.training.simulator.uptake import log_uniform
from petpacs.worker.segmentation.model_input import ModelInput
from petpacs.worker.segmentation.plan import Plan

FIRST_TRAINING_SEED = 2**32
"""Patients with smaller seeds are never trained on, so tests and evaluations can use them."""
HOT_SUV = 2.5
"""A little under any threshold in use."""

_TILES_PER_PATIENT = 10
_PATIENTS_KEPT = 200
# Fainter tissue is background, whatever it is, unless it is the liver.
_VISIBLE_SUV = 1.5
# What tiles are aimed at. Most tissues lie in the abdomen, so the rest count more than once.
_AIMS = (*Tissue, *[Tissue.LESION] * 4, *[Tissue.HEAD_AND_NECK] * 2, Tissue.BLADDER)


@dataclass(frozen=True)
class _Patient:
    """On the model's grid."""

    log_suv: torch.Tensor
    tissues: torch.Tensor
    landmarks: list[NDArray[np.intp]]
    """For each tissue with uptake, its voxels."""


def training_tiles(
    rng: np.random.Generator, plan: Plan, organ_maps: Sequence[Path]
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Pairs of a one-channel image and its labels. Simulation is slow, so patients are reused."""
    patients = deque([_new_patient(rng, plan, organ_maps) for _ in range(3)], _PATIENTS_KEPT)
    while True:
        patients.append(_new_patient(rng, plan, organ_maps))
        for _ in range(_TILES_PER_PATIENT):
            yield _random_tile(rng, patients[rng.integers(len(patients))], plan.tile_shape)


def _new_patient(rng: np.random.Generator, plan: Plan, organ_maps: Sequence[Path]) -> _Patient:
    scan = simulate(
        FIRST_TRAINING_SEED + int(rng.integers(2**32)),
        Tracer.FDG if rng.random() < 0.52 else Tracer.PSMA,
        lesion_count=0 if rng.random() < 0.06 else int(log_uniform(rng, 1.5, 50)),
        with_ct=False,
        organ_maps=organ_maps if rng.random() < 0.6 else (),
    )
    source = ModelInput([np.log1p(scan.suv.voxels)], scan.suv.grid.spacing_mm.tolist(), plan)
    log_suv = source.tile((0, 0, 0), source.shape)[0]
    nearest_planes = (
        abs(positions - np.arange(size)[:, None]).argmin(axis=1)
        for positions, size in zip(source.positions, source.shape, strict=True)
    )
    tissues = scan.tissues.voxels[np.ix_(*nearest_planes)]
    suv = log_suv.expm1().numpy()
    tissues[suv < np.where(tissues == Tissue.LIVER, 0.5, _VISIBLE_SUV)] = Tissue.BACKGROUND

    voxels = np.argwhere((suv >= HOT_SUV) | (tissues == Tissue.LIVER))
    owners = tissues[*voxels.T]
    landmarks = [voxels[owners == tissue] for tissue in _AIMS]
    return _Patient(log_suv.half(), torch.from_numpy(tissues), [v for v in landmarks if len(v)])


def _random_tile(
    rng: np.random.Generator, patient: _Patient, tile_shape: Sequence[int]
) -> tuple[torch.Tensor, torch.Tensor]:
    """A tile that holds some uptake, anywhere that the engine might place it."""
    landmark = rng.choice(patient.landmarks[rng.integers(len(patient.landmarks))])
    within = (rng.uniform(0.12, 0.88, 3) * tile_shape).astype(int)
    start = np.clip(landmark - within, 0, np.subtract(patient.tissues.shape, tile_shape))
    window = tuple(map(slice, start, start + tile_shape))
    # Weight, dose and calibration all scale a scan as a whole.
    image = (patient.log_suv[window].float().expm1() * rng.lognormal(0, 0.13)).log1p()
    labels = patient.tissues[window].long()
    if rng.random() < 0.75:
        image, labels = _warped(rng, image, labels)
    if rng.random() < 0.1:
        # A scan of only a few bed positions.
        planes = torch.arange(tile_shape[0])
        outside = abs(planes - int(landmark[0] - start[0])) > int(rng.integers(12, 36))
        image[outside], labels[outside] = 0, Tissue.BACKGROUND
    return image[None], labels


def _warped(
    rng: np.random.Generator, image: torch.Tensor, labels: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Real organs are less regular than drawn ones, so regularity must not become a cue."""
    knots = np.array(image.shape) // 8 + 1
    shifts = rng.normal(0, rng.uniform(0.4, 1.4), (*knots, 3)) * 2 / image.shape[::-1]
    places = np.stack(np.meshgrid(*(np.linspace(-1, 1, n) for n in knots), indexing="ij")[::-1], -1)
    coarse = torch.from_numpy(places + shifts).float().movedim(-1, 0)[None]
    grid = interpolate(coarse, image.shape, mode="trilinear", align_corners=True).movedim(1, -1)

    def sampled(values: torch.Tensor, mode: str) -> torch.Tensor:
        return grid_sample(values[None, None], grid, mode, "border", align_corners=True)[0, 0]

    return sampled(image.expm1(), "bilinear").log1p(), sampled(labels.float(), "nearest").long()
