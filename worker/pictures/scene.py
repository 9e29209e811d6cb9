"""What the pages show of a scan, worked out once for all of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from petpacs.dicom_sr.findings import Region
from petpacs.worker.images.volume import Volume
from petpacs.worker.pictures.projection import ANTERIOR, LATERAL, Mip


@dataclass(frozen=True, eq=False)
class Scene:
    mips: tuple[Mip, ...]
    numbers: NDArray[np.int32]
    """With `positions_mm` and `suv`, a list of the voxels that are in any region."""
    positions_mm: NDArray[np.float64]
    suv: NDArray[np.float32]

    @classmethod
    def of(cls, suv: Volume[np.float32], regions: Volume[np.int32]) -> Self:
        where = np.unravel_index(np.flatnonzero(regions.voxels != 0), regions.grid.shape)
        positions_mm = regions.grid.to_patient(np.column_stack(where))
        mips = tuple(Mip.of(suv, view).without_air(positions_mm) for view in (ANTERIOR, LATERAL))
        return cls(mips, regions.voxels[where], positions_mm, suv.voxels[where])

    @property
    def body_mm(self) -> NDArray[np.float64]:
        """The lowest and the highest corner of a box around the body and every region."""
        (top, right), (_, front) = (mip.origin_mm - mip.pixel_mm / 2 for mip in self.mips)
        (height, width), (_, depth) = (mip.size_mm for mip in self.mips)
        return np.array([(right, front, -top - height), (right + width, front + depth, -top)])

    def positions_of(self, regions: Iterable[Region]) -> NDArray[np.float64]:
        return self.positions_mm[self._within(regions)]

    def mips_of(self, regions: Iterable[Region]) -> list[Mip]:
        """The MIPs as they would be if nothing else took up the tracer."""
        within = self._within(regions)
        return [mip.showing(self.positions_mm[within], self.suv[within]) for mip in self.mips]

    def _within(self, regions: Iterable[Region]) -> NDArray[np.bool_]:
        return np.isin(self.numbers, [region.number for region in regions])
