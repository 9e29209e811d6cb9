"""One PET or CT series, and whether its images make a volume."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property

from petpacs.config.errors import RefusedError
from petpacs.config.job import ChosenSeries, SkippedSeries
from petpacs.config.selection.attributes import named, quoted
from petpacs.config.selection.files import SEND_AGAIN
from petpacs.config.selection.frames import Point
from petpacs.config.selection.stack import CT_LIMIT, GAP_IN_STEPS, PET_LIMIT, Stack
from petpacs.plugin.selection.header import ImageHeader, Slices

_PROJECTIONS = frozenset({"MIP", "MAX_IP", "PROJECTION IMAGE", "REPROJECTION", "SCREEN SAVE"})
_AXIAL_COSINE = 0.8
_NEARLY_ALL = 0.9


class Series:
    def __init__(self, images: Sequence[ImageHeader]) -> None:
        self.images = images
        placed = [(image, image.slices) for image in images if image.slices]
        layouts = Counter(slices.layout for _, slices in placed)
        usual = max(layouts, key=layouts.__getitem__, default=None)
        self._members: list[tuple[ImageHeader, Slices]] = [
            (image, slices) for image, slices in placed if usual and usual.matches(slices.layout)
        ]
        self._strays = len(placed) - len(self._members)
        self.header = self._members[0][0] if self._members else images[0]
        """Speaks for the series."""

    @cached_property
    def stack(self) -> Stack:
        if not self._members:
            self.check_intact()
            raise RefusedError(
                "It holds captures or localisers, and no slices.", "Send the reconstructed slices."
            )
        return Stack(self._members[0][1].layout, [position for _, position in self._frames])

    @cached_property
    def _frames(self) -> list[tuple[Slices, Point]]:
        return [(slices, each) for _, slices in self._members for each in slices.positions_mm]

    @property
    def started_at(self) -> datetime | None:
        return min((image.acquired_at for image in self.images if image.acquired_at), default=None)

    @property
    def is_axial(self) -> bool:
        return bool(abs(self.stack.normal[2]) > _AXIAL_COSINE)

    @property
    def is_original(self) -> bool:
        return "DERIVED" not in self.header.image_type

    @property
    def length_mm(self) -> float:
        """From foot to head."""
        low, high = self.stack.bounds_mm[:, 2]
        return float(high - low)

    @property
    def voxel_mm3(self) -> float:
        return math.prod(self.stack.layout.pixel_spacing_mm) * self.stack.usual_step_mm

    @property
    def lacks_slices(self) -> bool:
        return len(self.stack.frames_at) < (self.header.pet.expected_slices or 0)

    @property
    def has_room_between_slices(self) -> bool:
        """Where every second slice is missing, the steps are even and show no gap."""
        thickness_mm = self._members[0][1].thickness_mm or 0
        return 0 < GAP_IN_STEPS * thickness_mm < self.stack.usual_step_mm

    def first_match(self, phrases: Sequence[str]) -> int:
        """The index of the first phrase in the description, or the number of phrases."""
        description = self.header.series_description.casefold()
        found = (index for index, each in enumerate(phrases) if each.casefold() in description)
        return next(found, len(phrases))

    def check_is_volume(self, exclude: Sequence[str]) -> None:
        """Refuse what is, by its nature, not one volume of a size that can be analysed."""
        if (index := self.first_match(exclude)) < len(exclude):
            raise RefusedError(
                f"The settings exclude series described as {quoted(exclude[index])}.",
                "Send another series, or change the settings.",
            )
        if kinds := _PROJECTIONS.intersection(self.header.image_type + self.header.pet.series_type):
            raise RefusedError(
                f"It is a projection or a capture ({min(kinds)}).", "Send the reconstructed slices."
            )
        limit = PET_LIMIT if self.header.modality == "PT" else CT_LIMIT
        limit.check(self.stack.layout.rows, self.stack.layout.columns, len(self.stack.frames_at))
        if self._has_phases():
            raise RefusedError(
                "It is dynamic or gated: it has images of several times at one "
                f"{named('ImagePositionPatient')}.",
                "Send a static reconstruction.",
            )

    def check_intact(self) -> None:
        for image in self.images:
            if image.defect:
                raise RefusedError(image.defect, SEND_AGAIN)

    def warnings(self) -> list[str]:
        found = sorted({image.folder_warning for image in self.images if image.folder_warning})
        if self._strays:
            found.append(
                f"{self._strays} of the images in {self} differ from the rest in matrix or "
                "orientation, and were left out."
            )
        return found

    def chosen(self) -> ChosenSeries:
        """Copies of a slice all go to the worker, which has the pixels to compare them."""
        return ChosenSeries(
            series_uid=self.header.series_uid,
            description=self.header.series_description,
            image_keys=tuple(sorted(image.key for image, _ in self._members)),
            slice_count=len(self.stack.frames_at),
        )

    def skipped(self, reason: str) -> SkippedSeries:
        return SkippedSeries(
            series_uid=self.header.series_uid,
            description=self.header.series_description,
            reason=reason,
        )

    def __str__(self) -> str:
        return f"series {quoted(self.header.series_description or self.header.series_uid)}"

    def _has_phases(self) -> bool:
        for indices in self.stack.frames_at:
            here = [self._frames[index][0] for index in indices]
            repeated_in_one_image = len({id(slices) for slices in here}) < len(here)
            if repeated_in_one_image or len({slices.phase for slices in here}) > 1:
                return True
        return False


def series_in(headers: Iterable[ImageHeader], modality: str) -> list[Series]:
    """In an order that does not depend on the order of arrival."""
    by_series: defaultdict[tuple[str, str], dict[str, ImageHeader]] = defaultdict(dict)
    for header in headers:
        if header.modality == modality:
            by_series[header.study_uid, header.series_uid][header.key] = header
    return [
        Series([images[key] for key in sorted(images)]) for _, images in sorted(by_series.items())
    ]


def nearly_all(part: float, whole: float) -> bool:
    return part >= _NEARLY_ALL * whole
