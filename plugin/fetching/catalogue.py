"""Finding PET studies in an archive, and the series that their analysis could need.

An archive may ignore a search key without saying so, so all that it returns is checked again.
"""

import re
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from petpacs.config.errors import RefusedError
from petpacs.config.selection.attributes import quoted
from petpacs.plugin.archives.archive import Archive, Level, Match
from petpacs.plugin.fetching.messages import UID

_UIDS_IN_A_MESSAGE = 5


class Study(NamedTuple):
    uid: str
    day: str
    patient_id: str
    images: int | None


class Series(NamedTuple):
    study_uid: str
    uid: str
    modality: str
    images: int


class Catalogue:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive

    def pet_studies_of(self, day: date) -> list[Study]:
        return self._studies({"StudyDate": f"{day:%Y%m%d}"}, "PT")

    def the_study(self, study_uid: str | None, accession_number: str | None) -> Study:
        """The one PET study with this UID or, if that is None, this accession number."""
        if study_uid:
            keys, name = {"StudyInstanceUID": study_uid}, "UID"
        else:
            keys, name = {"AccessionNumber": accession_number or ""}, "accession number"
        found = self._studies(keys)
        if not found:
            raise RefusedError(
                f"The archive has no study with this {name}.", "Check it in the archive."
            )
        with_pet = [study for study in found if self._series(study.uid, "PT")]
        if not with_pet:
            raise RefusedError("The study has no PET series.", f"Check the {name}.")
        if len(with_pet) > 1:
            uids = ", ".join(quoted(study.uid) for study in with_pet[:_UIDS_IN_A_MESSAGE])
            raise RefusedError(
                f"{len(with_pet)} PET studies have this accession number: {uids}.",
                "Fetch the right one by its UID.",
            )
        return with_pet[0]

    def series_for(self, study: Study) -> list[Series]:
        """CT first: without any PET, an interrupted fetch starts no job. Empty without PET."""
        own = self._series(study.uid, "CT", "PT")
        modalities = {series.modality for series in own}
        if "PT" not in modalities:
            return []
        if "CT" not in modalities and study.patient_id and study.day:
            # Some scanners file the CT as a study of its own.
            for other in self._studies(
                {"PatientID": study.patient_id, "StudyDate": study.day}, "CT"
            ):
                if other.uid != study.uid:
                    own += self._series(other.uid, "CT")
        return sorted(own, key=lambda series: series.modality != "CT")

    def _studies(self, keys: Mapping[str, str], modality: str | None = None) -> list[Study]:
        query = {**keys, "ModalitiesInStudy": modality} if modality else keys
        return [
            Study(
                uid=match["StudyInstanceUID"],
                day=match["StudyDate"],
                patient_id=match["PatientID"],
                images=_count(match, "NumberOfStudyRelatedInstances"),
            )
            for match in self._archive.find(Level.STUDY, query)
            if UID.fullmatch(match["StudyInstanceUID"])
            and all(match[keyword] == value for keyword, value in keys.items())
            and _may_hold(match, modality)
        ]

    def _series(self, study_uid: str, *modalities: str) -> list[Series]:
        return [
            Series(
                study_uid,
                match["SeriesInstanceUID"],
                match["Modality"],
                self._size(study_uid, match),
            )
            for match in self._archive.find(Level.SERIES, {"StudyInstanceUID": study_uid})
            if match["Modality"] in modalities and UID.fullmatch(match["SeriesInstanceUID"])
        ]

    def _size(self, study_uid: str, series: Match) -> int:
        """The count is optional in the standard."""
        keys = {"StudyInstanceUID": study_uid, "SeriesInstanceUID": series["SeriesInstanceUID"]}
        stated = _count(series, "NumberOfSeriesRelatedInstances")
        return stated or len(self._archive.find(Level.IMAGE, keys))


def _may_hold(study: Match, modality: str | None) -> bool:
    stated = study["ModalitiesInStudy"]
    return not (modality and stated) or modality in re.findall(r"\w+", stated)


def _count(match: Match, keyword: str) -> int | None:
    return int(match[keyword]) if re.fullmatch(r"[0-9]{1,9}", match[keyword]) else None
