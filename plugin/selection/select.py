"""From headers to examinations: the one choice that the gateway and `petpacs analyze` share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from petpacs.config.errors import RefusedError
from petpacs.config.job import ChosenSeries, Examination, SkippedSeries
from petpacs.config.selection import SelectionSettings
from petpacs.config.selection.attributes import named, printable, quoted
from petpacs.config.tracer import Tracer
from petpacs.dicom_sr.series import MANUFACTURER
from petpacs.plugin.selection.ct import best_ct, ct_warnings
from petpacs.plugin.selection.header import ImageHeader
from petpacs.plugin.selection.pet import best_pet, pet_warnings, usable_pets
from petpacs.plugin.selection.ranking import Shortlist
from petpacs.plugin.selection.series import Series, series_in
from petpacs.plugin.selection.tracer import check_nuclide, evidence_in, identify, tracer_warnings


@dataclass(frozen=True)
class RefusedStudy:
    study_uid: str
    error: RefusedError
    image_keys: tuple[str, ...]
    """The PET images concerned."""
    identity_conflict: bool = False
    """The study holds two patients, so nothing about it may go to the PACS."""


Entry = Examination | RefusedStudy


class _Study:
    def __init__(self, uid: str, headers: list[ImageHeader]) -> None:
        self.uid = uid
        self.patient_ids = sorted({header.patient_id for header in headers} - {""})
        self.pets = series_in(headers, "PT")
        self.cts = series_in(headers, "CT")

    def check_identity(self) -> None:
        if len(self.patient_ids) > 1:
            raise RefusedError(
                f"The study holds more than one {named('PatientID')}: "
                f"{' and '.join(map(quoted, self.patient_ids[:2]))}.",
                "Correct the patient's identity in the PACS, then send the study again.",
            )

    def refused(self, error: RefusedError, pets: list[Series]) -> RefusedStudy:
        keys = tuple(image.key for series in pets for image in series.images)
        return RefusedStudy(self.uid, error, keys, identity_conflict=len(self.patient_ids) > 1)


def select(
    headers: Iterable[ImageHeader], settings: SelectionSettings, tracer: Tracer | None = None
) -> list[Examination | RefusedStudy]:
    """One entry for each tracer of each study that holds PET.

    `tracer` overrules the images of a single study. Among several, it may not be meant for all.
    """
    studies = _studies(headers)
    cts_by_patient: defaultdict[str, list[Series]] = defaultdict(list)
    for study in studies:
        if len(study.patient_ids) == 1:
            cts_by_patient[study.patient_ids[0]] += study.cts
    with_pet = [study for study in studies if study.pets]
    return [
        entry
        for study in with_pet
        for entry in _entries(study, cts_by_patient, settings, tracer, alone=len(with_pet) == 1)
    ]


def select_pet(
    headers: Iterable[ImageHeader], settings: SelectionSettings
) -> tuple[ChosenSeries, list[str]]:
    """The best PET series of the only PET study, whatever its tracer, with its warnings."""
    studies = [study for study in _studies(headers) if study.pets]
    if not studies:
        raise RefusedError("No PET image was found.", "Give a folder that holds a PET series.")
    if len(studies) > 1:
        examples = " and ".join(quoted(study.pets[0].header.key[-80:]) for study in studies[:2])
        raise RefusedError(
            f"{len(studies)} studies hold PET, among them those of {examples}.",
            "Give the folder of one study.",
        )
    studies[0].check_identity()
    candidates = usable_pets(studies[0].pets, settings).remaining
    pet = best_pet(Shortlist(candidates), settings)
    return pet.chosen(), pet_warnings(pet, candidates)


def no_pet_in(folder: Path) -> RefusedError:
    return RefusedError(
        f"{printable(str(folder))} holds no PET image.", "Give a folder with a PET series."
    )


def may_be_incomplete(headers: Iterable[ImageHeader]) -> bool:
    """Whether a PET or CT series has a gap, or fewer slices than it announces."""
    for study in _studies(headers):
        for series in study.pets + study.cts:
            try:
                gaps = series.stack.gaps(mixed_steps=series.header.modality == "CT")
                if gaps or series.lacks_slices:
                    return True
            except RefusedError:
                if len(series.images) < (series.header.pet.expected_slices or 0):
                    return True
    return False


def _studies(headers: Iterable[ImageHeader]) -> list[_Study]:
    by_study = defaultdict(list)
    for header in headers:
        if header.manufacturer != MANUFACTURER:
            by_study[header.study_uid].append(header)
    return [_Study(uid, by_study[uid]) for uid in sorted(by_study)]


def _entries(
    study: _Study,
    cts_by_patient: defaultdict[str, list[Series]],
    settings: SelectionSettings,
    stated_tracer: Tracer | None,
    *,
    alone: bool,
) -> Iterator[Examination | RefusedStudy]:
    try:
        study.check_identity()
        usable = usable_pets(study.pets, settings)
        by_tracer = _by_tracer(usable, settings, stated_tracer, alone=alone)
    except RefusedError as error:
        yield study.refused(error, study.pets)
        return
    for tracer, candidates in by_tracer.items():
        pets = Shortlist(candidates, usable.rejected)
        try:
            pet = best_pet(pets, settings)
        except RefusedError as error:
            yield study.refused(error, candidates)
            continue
        elsewhere = [ct for ct in cts_by_patient[pet.header.patient_id] if _may_borrow(ct, pet)]
        cts = Shortlist(study.cts + elsewhere)
        ct = best_ct(cts, pet, settings)
        skipped: tuple[SkippedSeries, ...] = (*pets.skipped(), *cts.skipped())
        warnings = (
            *pet_warnings(pet, candidates),
            *tracer_warnings(pet.header, tracer),
            *ct_warnings(ct, pet),
        )
        yield Examination(
            study_uid=study.uid,
            tracer=tracer,
            tracer_source="stated by the user"
            if stated_tracer
            else identify(pet.header, settings)[1],
            pet=pet.chosen(),
            ct=ct.chosen() if ct else None,
            skipped=skipped,
            warnings=tuple(dict.fromkeys(warnings)),
        )


def _by_tracer(
    pets: Shortlist, settings: SelectionSettings, stated: Tracer | None, *, alone: bool
) -> dict[Tracer, list[Series]]:
    """The series of each tracer. The others are rejected, and a study with none is refused."""
    pets.require(lambda series: check_nuclide(series.header))
    if not stated:
        pets.require(lambda series: identify(series.header, settings))
    elif not (alone and all(_names_another(series, stated) for series in pets.remaining)):
        pets.require(lambda series: _check_is_of(series, stated))
    if not pets.remaining:
        raise pets.rejected[-1][1]
    by_tracer = defaultdict(list)
    for series in pets.remaining:
        by_tracer[stated or identify(series.header, settings)[0]].append(series)
    return dict(sorted(by_tracer.items()))


def _names_another(series: Series, tracer: Tracer) -> bool:
    return any(each.tracer is not tracer for each in evidence_in(series.header)[:1])


def _check_is_of(series: Series, tracer: Tracer) -> None:
    if _names_another(series, tracer):
        raise RefusedError(f"Its tracer is not {tracer.upper()}.", "State its own tracer.")


def _may_borrow(ct: Series, pet: Series) -> bool:
    """Whether a CT with the PET's patient ID is in another study and from the same register."""
    issuers = {ct.header.patient_id_issuer, pet.header.patient_id_issuer} - {""}
    return ct.header.study_uid != pet.header.study_uid and len(issuers) < 2
