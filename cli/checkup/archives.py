"""Checks of the destinations and sources, over the connections that the gateway would make."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date

from petpacs.cli.checkup.verdict import Health, Verdict
from petpacs.config.connections import Peer
from petpacs.config.errors import SettingsError
from petpacs.config.output import ObjectKind
from petpacs.config.peers import DicomAddress
from petpacs.config.settings import Settings
from petpacs.config.tls import is_loopback
from petpacs.plugin.archives.archive import CONNECT_SECONDS, Archive, ArchiveError
from petpacs.plugin.archives.connect import archive_of
from petpacs.plugin.archives.dimse import MOVE
from petpacs.plugin.fetching.catalogue import Catalogue


def nothing_is_sent(settings: Settings) -> Verdict:
    if settings.delivery.shadow:
        return Verdict(Health.WARNING, "Shadow mode is on, so none is sent.")
    return Verdict(Health.WARNING, "They go to no PACS. Add a [destinations.NAME] table.")


def destination(name: str, settings: Settings) -> Verdict:
    peer = settings.destinations[name]
    kinds = [kind for kind in ObjectKind if peer.takes(kind)]
    with _calling(peer, settings) as archive:
        classes = archive.accepted({kind.sop_class_uid for kind in kinds})
    if classes is None:
        return Verdict(
            Health.OK,
            f"{_named(peer)} answers STOW-RS, and will be sent {_listed(kinds)}. "
            "DICOMweb cannot be asked beforehand which it accepts.",
        )
    accepted = [kind for kind in kinds if kind.sop_class_uid in classes]
    refused = [kind for kind in kinds if kind not in accepted]
    if not refused:
        return Verdict(Health.OK, f"{_named(peer)} accepts {_listed(accepted)}.")
    return Verdict(
        Health.FAILED,
        f"{_named(peer)} accepts {_listed(accepted)}, but not {_listed(refused)}. "
        f"Allow those in the PACS, or leave them out of destinations.{name}.objects.",
    )


def source(name: str, settings: Settings) -> Verdict:
    peer = settings.sources[name]
    with _calling(peer, settings) as archive:
        count = len(Catalogue(archive).pet_studies_of(date.today()))
        seen = f"{_named(peer)} answers searches; PET studies today: {count}."
        if not isinstance(peer.address, DicomAddress):
            return Verdict(Health.OK, seen)
        if not archive.accepted([MOVE]):
            return Verdict(Health.FAILED, f"{seen} It does not accept C-MOVE. Allow that in it.")
    dicom = settings.dicom
    callers = {caller.ae_title for caller in dicom.allowed_callers}
    if callers and peer.address.ae_title not in callers:
        return Verdict(
            Health.WARNING,
            f"{seen} It sends what is fetched, so add it to dicom.allowed_callers.",
        )
    title = peer.called_ae_title or dicom.ae_title
    return Verdict(Health.OK, f"{seen} For C-MOVE it must know {title} at our port {dicom.port}.")


@contextmanager
def _calling(peer: Peer, settings: Settings) -> Iterator[Archive]:
    timeout_seconds = min(settings.delivery.timeout_seconds, CONNECT_SECONDS)
    impatient = settings.delivery.model_copy(update={"timeout_seconds": timeout_seconds})
    archive = archive_of(peer, settings.model_copy(update={"delivery": impatient}))
    try:
        yield archive
    except ArchiveError as error:
        raise SettingsError(f"Cannot use {peer.address}: {error}.") from None
    finally:
        archive.rest()


def _named(peer: Peer) -> str:
    is_private = peer.is_encrypted or is_loopback(peer.address.host or "")
    return str(peer.address) if is_private else f"{peer.address} (unencrypted)"


def _listed(kinds: Iterable[ObjectKind]) -> str:
    return ", ".join(kinds) or "nothing"
