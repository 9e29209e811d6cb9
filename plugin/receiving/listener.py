"""The DICOM listener: C-STORE and C-ECHO."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pydicom import uid
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, build_context, evt
from pynetdicom.events import Event
from pynetdicom.presentation import PresentationContext

from petpacs.config.errors import SettingsError
from petpacs.config.settings import DicomSettings
from petpacs.plugin.dicom_socket import hang_up, tune
from petpacs.plugin.receiving.inbox import Inbox
from petpacs.plugin.receiving.sockets import GuardedServer
from petpacs.plugin.receiving.waiting import wait_instead_of_polling
from petpacs.plugin.store.trail import Trail

_VERIFICATION = uid.UID("1.2.840.10008.1.1")
_STORAGE_CLASSES = {context.abstract_syntax for context in AllStoragePresentationContexts}
_MEASURED_CLASSES = {
    uid.PositronEmissionTomographyImageStorage,
    uid.EnhancedPETImageStorage,
    uid.LegacyConvertedEnhancedPETImageStorage,
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
}
# Best first. Explicit VR keeps the types of the private attributes that SUV depends on.
_EXACT_SYNTAXES: list[str] = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.RLELossless,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
]


@contextmanager
def listening(settings: DicomSettings, inbox: Inbox, trail: Trail) -> Iterator[int]:
    """Gives the port."""
    ae = AE(settings.ae_title)
    ae.add_supported_context(_VERIFICATION)
    ae.maximum_pdu_size = 1 << 20
    ae.maximum_associations = 100
    try:
        server = ae.make_server(
            (str(settings.host), settings.port),
            server_class=GuardedServer,
            settings=settings,
            trail=trail,
            evt_handlers=[
                (evt.EVT_CONN_OPEN, tune, [settings.max_object_mb]),
                (evt.EVT_CONN_OPEN, wait_instead_of_polling),
                (evt.EVT_REQUESTED, _negotiate, [settings, trail]),
                (evt.EVT_C_STORE, _store, [inbox, trail]),
            ],
        )
    except OSError as error:
        raise SettingsError(
            f"Cannot listen for DICOM on {settings.host} port {settings.port}: {error.strerror}. "
            "Choose another with --dicom-port."
        ) from None
    threading.Thread(target=server.serve_forever, name="DICOM", daemon=True).start()
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()
        hang_up(ae)


def _negotiate(event: Event, settings: DicomSettings, trail: Trail) -> None:
    requestor = event.assoc.requestor
    calling_ae_title, _ = _ae_titles(event)
    if settings.allowed_callers and not any(
        caller.matches(calling_ae_title, requestor.address) for caller in settings.allowed_callers
    ):
        trail.note_refusal(_actor(event), "it is not in dicom.allowed_callers")
        # Rejected permanently, by the service user: calling AE title not recognised.
        event.assoc.acse.send_reject(0x01, 0x01, 0x03)
        event.assoc.kill()
        return
    # Only what was asked for: pynetdicom copies a server's whole list for each association.
    event.assoc.acceptor.supported_contexts = [
        _context(sop_class)
        for sop_class in {context.abstract_syntax for context in requestor.requested_contexts}
        if sop_class and (sop_class in _STORAGE_CLASSES or sop_class == _VERIFICATION)
    ]


def _context(sop_class: uid.UID) -> PresentationContext:
    """Other objects are taken in any form, so that a PACS can forward whole studies."""
    others = [] if sop_class in _MEASURED_CLASSES else ALL_TRANSFER_SYNTAXES
    return build_context(sop_class, [*_EXACT_SYNTAXES, *others])


def _store(event: Event, inbox: Inbox, trail: Trail) -> int:
    calling_ae_title, called_ae_title = _ae_titles(event)
    trail.note(_actor(event), "sent images", f"to {called_ae_title}")
    return inbox.offer(event.encoded_dataset(), calling_ae_title, called_ae_title)


def _actor(event: Event) -> str:
    return f"{_ae_titles(event)[0]} at {event.assoc.requestor.address}"


def _ae_titles(event: Event) -> tuple[str, str]:
    request = event.assoc.requestor.primitive
    assert request is not None
    return request.calling_ae_title, request.called_ae_title
