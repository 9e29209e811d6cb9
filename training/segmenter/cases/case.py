"""A case: one PET of one patient, with its CT, its tumour mask and its threshold."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from petpacs.config.tracer import Tracer
from petpacs.worker.images.volume import Volume


@dataclass(frozen=True)
class Images:
    """All on the PET's grid."""

    suv: Volume[np.float32]
    ct_hu: Volume[np.float32] | None
    tumour: Volume[np.bool_]
    simulated: bool
    patient_id: str = ""


@dataclass(frozen=True)
class Source:
    """Where a case lies, before anything of it is checked."""

    folder: Path
    tracer: Tracer
    read: Callable[[bool], Images]
    """Its argument says whether the CT is wanted."""
    qualifier: str = ""
    """Tells apart the examinations of one DICOM folder."""


@dataclass(frozen=True, eq=False)
class Case:
    """A case that passed every check. Its images stay on disk."""

    name: str
    patient: str
    tracer: Tracer
    threshold_suv: float
    threshold_is_stated: bool
    tumour_ml: float
    simulated: bool
    pet_digest: str
    mask_digest: str
    read: Callable[[], Images]


def digest(volume: Volume[Any]) -> str:
    """Recognises the same voxels under another name, or stored in another orientation."""
    return hashlib.sha256(np.ascontiguousarray(volume.oriented().voxels).data).hexdigest()[:32]
