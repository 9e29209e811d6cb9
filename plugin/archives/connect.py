"""The archive that a table of the settings describes."""

from petpacs.config.connections import Peer, Source
from petpacs.config.peers import DicomAddress
from petpacs.config.settings import Settings
from petpacs.plugin.archives.archive import Archive
from petpacs.plugin.archives.dimse import DimseArchive
from petpacs.plugin.archives.web import WebArchive


def archive_of(peer: Peer, settings: Settings) -> Archive:
    """Raises SettingsError now for a secret or certificate that could never work."""
    if peer.tls:
        peer.tls.client_context()
    if secret := peer.token or peer.password:
        secret.reveal()
    timeout_seconds = settings.delivery.timeout_seconds
    if isinstance(peer.address, DicomAddress):
        return DimseArchive(
            peer.address,
            peer.tls,
            own_ae_title=settings.dicom.ae_title,
            move_to=peer.called_ae_title if isinstance(peer, Source) else None,
            timeout_seconds=timeout_seconds,
        )
    return WebArchive(
        peer, timeout_seconds=timeout_seconds, max_object_mb=settings.dicom.max_object_mb
    )
