"""Which of a study's PET series is analysed."""

import re

from pydicom.uid import EnhancedPETImageStorage

from petpacs.config.errors import RefusedError
from petpacs.config.selection import SelectionSettings
from petpacs.config.selection.attributes import named, quoted
from petpacs.config.selection.files import SEND_AGAIN
from petpacs.config.selection.units import QUANTITATIVE_UNITS
from petpacs.plugin.selection.ranking import Shortlist
from petpacs.plugin.selection.series import Series

_LIMBS = re.compile(r"(?<![a-z])(legs?|beine?|jambes?|(lower)?(extremit\w*|limbs?))(?![a-z])", re.I)
_TRUNK = re.compile(r"body|torso|head|skull|vertex|(?<![a-z])[wt]b(?![a-z])", re.I)
_REMEDY = "Send the attenuation-corrected, static PET reconstruction."
_MOST_CAUSES = 4
_SAME_COVERAGE_MM = 20


def usable_pets(all_series: list[Series], settings: SelectionSettings) -> Shortlist:
    """The series that are quantitative volumes. A study with none is refused."""
    shortlist = Shortlist(all_series)
    shortlist.require(_check_is_quantitative)
    shortlist.require(lambda series: series.check_is_volume(settings.exclude))
    if not shortlist.remaining:
        # The series that passed the most checks say best what is wrong.
        nearest = shortlist.rejected[::-1][:_MOST_CAUSES]
        causes = " ".join(f"In {series}: {error.cause}" for series, error in nearest)
        raise RefusedError(f"No PET series can be analysed. {causes}", nearest[0][1].remedy)
    return shortlist


def best_pet(shortlist: Shortlist, settings: SelectionSettings) -> Series:
    """A flaw in the best series is refused: a lesser one would give other numbers unasked."""
    best = shortlist.best(
        {
            "is preferred by the settings": lambda series: -series.first_match(settings.prefer_pet),
            "is known to be attenuation-corrected": lambda series: bool(
                series.header.pet.attenuation_corrected
            ),
            "is not of the limbs alone": lambda series: not _shows_limbs_alone(series),
            "covers more of the body": shortlist.nearly_most(lambda series: series.length_mm),
            "is axial": lambda series: series.is_axial,
            "is an original reconstruction": lambda series: series.is_original,
            "is not in counts": lambda series: series.header.pet.units != "CNTS",
            "has smaller voxels": shortlist.nearly_most(lambda series: 1 / series.voxel_mm3),
            "has a higher series number": lambda series: series.header.series_number or 0,
        }
    )
    best.check_intact()
    best.stack.even_step_mm()
    if best.lacks_slices and best.has_room_between_slices:
        raise RefusedError(
            f"PET slices are missing throughout, the first {best.stack.locate(0)}: the steps "
            f"exceed {named('SliceThickness')}, and the count is below {named('NumberOfSlices')}.",
            SEND_AGAIN,
        )
    return best


def pet_warnings(pet: Series, candidates: list[Series]) -> list[str]:
    warnings = pet.warnings()
    low_mm, high_mm = pet.stack.bounds_mm[:, 2]
    for other in candidates:
        other_low_mm, other_high_mm = other.stack.bounds_mm[:, 2]
        if max(low_mm - other_low_mm, other_high_mm - high_mm) > _SAME_COVERAGE_MM:
            warnings.append(
                f"Only one PET series is analysed, but {other} reaches beyond it. "
                "Uptake there is in no total."
            )
    if pet.lacks_slices:
        warnings.append(
            f"Coverage may be partial: the PET has {len(pet.stack.frames_at)} slices, but its "
            f"Number of Slices is {pet.header.pet.expected_slices}."
        )
    if pet.has_room_between_slices:
        warnings.append(
            "The PET's slices are farther apart than they are thick: some may be missing."
        )
    if pet.header.pet.attenuation_corrected is None:
        warnings.append("The PET does not say whether it is corrected for attenuation.")
    return warnings


def _check_is_quantitative(series: Series) -> None:
    details = series.header.pet
    if details.units and details.units not in QUANTITATIVE_UNITS:
        raise RefusedError(
            f"{named(details.units_keyword)} is {quoted(details.units)}, which gives no SUV.",
            _REMEDY,
        )
    if details.attenuation_corrected is False:
        is_enhanced = series.header.sop_class_uid == EnhancedPETImageStorage
        evidence = (
            f'{named("AttenuationCorrected")} is "NO"'
            if is_enhanced
            else f"{named('CorrectedImage')} lacks ATTN"
        )
        raise RefusedError(f"It is not corrected for attenuation: {evidence}.", _REMEDY)


def _shows_limbs_alone(series: Series) -> bool:
    """A scan of the legs can be longer than the trunk's, so length alone cannot tell."""
    labels = (series.header.body_part, series.header.series_description)
    return any(_LIMBS.search(label) and not _TRUNK.search(label) for label in labels)
