"""What petpacs asks of an archive, whichever protocol that speaks."""

import ssl
from collections.abc import Callable, Collection, Mapping
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol

from pydicom import Dataset, dcmread
from pydicom.errors import InvalidDicomError

from petpacs.config.errors import PetpacsError, SettingsError

CONNECT_SECONDS = 10
MAX_MATCHES = 20_000
MAX_REPLY_MB = 50


class ArchiveError(PetpacsError):
    """The message is a clause about the archive, such as "it does not answer".

    It is logged, so it never quotes the archive's own words or a URL: both can name a patient.
    """


class OutOfReachError(ArchiveError):
    """Any other request would fail too."""


class TurnedDownError(ArchiveError):
    """This request failed, and another may not."""


class Level(StrEnum):
    STUDY = "STUDY"
    SERIES = "SERIES"
    IMAGE = "IMAGE"


Match = Mapping[str, str]
"""Values by DICOM keyword, joined by backslashes. What the archive left out is empty."""

RETURN_KEYS = {
    Level.STUDY: (
        "StudyInstanceUID",
        "StudyDate",
        "AccessionNumber",
        "PatientID",
        "ModalitiesInStudy",
        "NumberOfStudyRelatedInstances",
    ),
    Level.SERIES: ("SeriesInstanceUID", "Modality", "NumberOfSeriesRelatedInstances"),
    Level.IMAGE: ("SOPInstanceUID",),
}
"""The first of each tells the matches apart."""


class Parcel(NamedTuple):
    path: Path
    sop_class_uid: str

    def read(self) -> Dataset:
        try:
            return dcmread(self.path)
        except (InvalidDicomError, OSError) as error:
            raise unsendable(error) from None


class Archive(Protocol):
    """For one thread at a time. It connects when first used, and again after `rest`."""

    def store(self, parcel: Parcel) -> None:
        """Returns only once the archive has confirmed the object."""

    def accepted(self, sop_class_uids: Collection[str]) -> set[str] | None:
        """Which of these it would store, or None if it takes objects but cannot be asked which."""

    def find(self, level: Level, keys: Mapping[str, str]) -> list[Match]:
        """An archive may ignore a key without saying so."""

    def retrieve(self, study_uid: str, series_uid: str, keep: Callable[[bytes], None]) -> None:
        """Give each file of the series to `keep`, unless it comes to our listener instead."""

    def rest(self) -> None:
        """End the connection politely."""

    def close(self) -> None:
        """From any thread: cut short what is under way, and refuse all that follows."""


def unsendable(error: Exception) -> TurnedDownError:
    return TurnedDownError(f"the stored object cannot be sent ({type(error).__name__})")


def cut_off() -> TurnedDownError:
    return TurnedDownError("the connection ended before it confirmed")


def too_many_matches() -> TurnedDownError:
    return TurnedDownError(f"it gave over {MAX_MATCHES:,} matches for one search")


def tls_failure(error: ssl.SSLError) -> OutOfReachError:
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = error.verify_message.rstrip(".")
        return OutOfReachError(f"its certificate is not accepted ({cause})")
    return OutOfReachError(f"TLS failed ({error.reason or type(error).__name__})")


def unusable_settings(error: SettingsError) -> OutOfReachError:
    """A secret or certificate is read at each use, so it can go missing while we run."""
    return OutOfReachError(f"our credentials for it are unusable ({str(error).rstrip('.')})")
