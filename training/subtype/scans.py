"""What training needs of one patient's images, read once and then cached."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from petpacs.config.clinical.age import age_years
from petpacs.config.errors import RefusedError
from petpacs.config.selection import SelectionSettings
from petpacs.config.selection.attributes import text
from petpacs.config.simulator import SIMULATOR_MODEL_NAME
from petpacs.worker.images.nifti import read_description, read_nifti
from petpacs.worker.images.nifti_scan import read_suv_nifti
from petpacs.worker.images.pet import read_pet
from petpacs.worker.images.volume import Volume
from petpacs.worker.pictures.projection import Mip
from petpacs.worker.subtype.eligibility import check_coverage
from petpacs.worker.subtype.mips import VIEWS, onto_square, subtype_mips

ChoosePet = Callable[[Path, SelectionSettings], Sequence[Path]]
"""From a DICOM folder to the files of its FDG PET series."""

_BODY_SUV = 0.3


@dataclass(frozen=True, eq=False)
class Scan:
    mips: NDArray[np.float32]
    body: NDArray[np.bool_]
    """Like `lesions`, the pixels of `mips` on which it falls."""
    lesions: NDArray[np.bool_]
    """Empty where the cohort gives no mask."""
    manufacturer: str
    simulated: bool
    patient_id: str
    """As DICOM states it, and otherwise empty."""
    age_years: int
    """Likewise, and otherwise 0."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.mips.tobytes()).hexdigest()


@dataclass(frozen=True)
class ScanReader:
    size_px: int
    cache: Path
    choose_pet: ChoosePet
    selection: SelectionSettings

    def read(self, images: Path, lesions: Path | None) -> Scan:
        path = self.cache / f"{self._key(images, lesions)}.npz"
        try:
            with np.load(path) as saved:
                return Scan(**{name: a if a.ndim else a.item() for name, a in saved.items()})
        except (BadZipFile, EOFError, OSError, TypeError, ValueError):
            scan = self._project(images, lesions)
        self.cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        np.savez(path, **asdict(scan))
        return scan

    def _key(self, images: Path, lesions: Path | None) -> str:
        """Changes with any file that is added, removed or written to, and with the selection."""
        paths = [images, *sorted(images.rglob("*")), *([lesions] if lesions else [])]
        stats = ((path.absolute(), path.stat()) for path in paths if path.exists())
        files = [(str(path), stat.st_size, stat.st_mtime_ns) for path, stat in stats]
        selection = self.selection.model_dump_json() if images.is_dir() else None
        key = (version("petpacs"), self.size_px, selection, str(lesions), files)
        return hashlib.sha256(ascii(key).encode()).hexdigest()

    def _project(self, images: Path, lesions: Path | None) -> Scan:
        if images.is_dir():
            pet = read_pet(self.choose_pet(images, self.selection))
            suv, header, height_cm = pet.suv, pet.sources[0], pet.series.height_cm
            origin = text(header, "ManufacturerModelName")
        else:
            suv, header, height_cm = read_suv_nifti(images), Dataset(), None
            origin = read_description(images)
        if too_short := check_coverage(suv.grid, height_cm):
            raise RefusedError(too_short.reason, "Give the whole-body series.")
        mask = read_nifti(lesions) if lesions else suv.holding(np.zeros_like(suv.voxels))
        if not mask.oriented().grid.matches(suv.oriented().grid):
            raise RefusedError(f"{lesions} is not on the PET's grid.", "Resample it to the PET.")
        if mask.voxels.any() and not (mask.voxels == 1).any():
            raise RefusedError(f"{lesions} has no label 1.", "Give the lesions that label.")
        return Scan(
            mips=subtype_mips(suv, self.size_px),
            body=self._shadow(suv, _BODY_SUV),
            lesions=self._shadow(mask.holding((mask.voxels == 1).astype(np.float32)), 0),
            manufacturer=text(header, "Manufacturer"),
            simulated=origin == SIMULATOR_MODEL_NAME,
            patient_id=text(header, "PatientID"),
            age_years=age_years(header) or 0,
        )

    def _shadow(self, volume: Volume[np.float32], threshold: float) -> NDArray[np.bool_]:
        mips = (Mip.of(volume, view) for view in VIEWS)
        over = (replace(mip, suv=(mip.suv > threshold).astype(np.float32)) for mip in mips)
        return np.stack([onto_square(mip, self.size_px) > 0.5 for mip in over])
