"""Opening an association, or saying why there is none."""

import ssl
from collections.abc import Sequence

from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.pdu import A_ASSOCIATE_RJ
from pynetdicom.presentation import PresentationContext

from petpacs.config.errors import SettingsError
from petpacs.config.peers import DicomAddress
from petpacs.config.tls import TlsSettings
from petpacs.plugin.archives.archive import (
    MAX_REPLY_MB,
    OutOfReachError,
    tls_failure,
    unusable_settings,
)
from petpacs.plugin.dicom_socket import tune


def associate(
    ae: AE, address: DicomAddress, tls: TlsSettings | None, contexts: Sequence[PresentationContext]
) -> Association:
    """If the peer accepts none of the contexts, the association that this gives has ended."""
    handshake_errors: list[ssl.SSLError] = []
    connections: list[evt.Event] = []
    answers: list[evt.Event] = []
    note_answer = answers.append
    tls_args = (_context(tls, handshake_errors), address.host) if tls else None
    try:
        association = ae.associate(
            address.host,
            address.port,
            ae_title=address.ae_title,
            contexts=list(contexts),
            tls_args=tls_args,
            evt_handlers=[
                (evt.EVT_CONN_OPEN, tune, [MAX_REPLY_MB]),
                (evt.EVT_CONN_OPEN, _keep_replies_for_the_caller),
                (evt.EVT_CONN_OPEN, connections.append),
                (evt.EVT_PDU_RECV, note_answer),
            ],
        )
    except OSError:
        raise OutOfReachError("its host name is unknown") from None
    association.unbind(evt.EVT_PDU_RECV, note_answer)
    if association.accepted_contexts or association.rejected_contexts:
        return association
    # `is_rejected` stays false if the peer hangs up before pynetdicom looks at its answer.
    if any(isinstance(answer.pdu, A_ASSOCIATE_RJ) for answer in answers):
        raise OutOfReachError("it rejected the association; check the AE titles on both sides")
    if handshake_errors:
        raise tls_failure(handshake_errors[0])
    if connections:
        # TLS 1.3 turns a client's certificate down only after the handshake.
        suspect = "it accepts our client certificate" if tls else "it needs TLS"
        raise OutOfReachError(f"it connects but does not answer; check whether {suspect}")
    raise OutOfReachError("it does not answer")


def _keep_replies_for_the_caller(event: evt.Event) -> None:
    """pynetdicom's reactor polls for requests, and in a race takes a reply and drops it.

    That can be one match of a query. We serve no requests here, so its polls find nothing.
    """
    dimse = event.assoc.dimse
    wait_for_message = dimse.get_msg
    dimse.get_msg = (  # type: ignore[method-assign]
        lambda block=False: wait_for_message(block) if block else (None, None)
    )


def _context(tls: TlsSettings, errors: list[ssl.SSLError]) -> ssl.SSLContext:
    """Built for each association, so that a renewed certificate needs no restart."""

    class Reporting(ssl.SSLSocket):
        """pynetdicom only logs why a handshake failed."""

        def do_handshake(self, block: bool = False) -> None:
            try:
                super().do_handshake(block)
            except ssl.SSLError as error:
                errors.append(error)
                raise

    try:
        context = tls.client_context()
    except SettingsError as error:
        raise unusable_settings(error) from None
    context.sslsocket_class = Reporting
    return context
