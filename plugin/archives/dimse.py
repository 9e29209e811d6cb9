"""An archive that speaks C-STORE, C-FIND and C-MOVE."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from pydicom import Dataset
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, build_context
from pynetdicom.association import Association
from pynetdicom.status import STATUS_PENDING, STATUS_SUCCESS, STATUS_WARNING, code_to_category

from petpacs.config.output import ObjectKind
from petpacs.config.peers import DicomAddress
from petpacs.config.selection.attributes import text
from petpacs.config.tls import TlsSettings
from petpacs.plugin.archives.archive import (
    CONNECT_SECONDS,
    MAX_MATCHES,
    RETURN_KEYS,
    Level,
    Match,
    OutOfReachError,
    Parcel,
    TurnedDownError,
    cut_off,
    too_many_matches,
    unsendable,
)
from petpacs.plugin.archives.associations import associate
from petpacs.plugin.dicom_socket import hang_up

FIND = UID("1.2.840.10008.5.1.4.1.2.2.1")
MOVE = UID("1.2.840.10008.5.1.4.1.2.2.2")

_RESULT_CLASSES = sorted({kind.sop_class_uid for kind in ObjectKind})
_SYNTAXES = (ExplicitVRLittleEndian, ImplicitVRLittleEndian)
# An archive need not say anything until the whole series has moved.
_TIMEOUTS_PER_MOVE = 10


class DimseArchive:
    """Our AE title, `own_ae_title`, is also where C-MOVE sends unless `move_to` names another."""

    def __init__(
        self,
        address: DicomAddress,
        tls: TlsSettings | None,
        *,
        own_ae_title: str,
        move_to: str | None = None,
        timeout_seconds: float,
    ) -> None:
        self._address = address
        self._tls = tls
        self._move_to = move_to or own_ae_title
        self._timeout_seconds = timeout_seconds
        self._association: Association | None = None
        self._proposed: Sequence[str] = ()
        self._closed = False
        self._ae = AE(own_ae_title)
        self._ae.connection_timeout = min(timeout_seconds, CONNECT_SECONDS)
        self._ae.acse_timeout = self._ae.dimse_timeout = self._ae.network_timeout = timeout_seconds

    def store(self, parcel: Parcel) -> None:
        with self._using(parcel.sop_class_uid, _RESULT_CLASSES) as association:
            try:
                reply = association.send_c_store(parcel.read())
            except (AttributeError, ValueError) as error:
                raise unsendable(error) from None
        _check(reply, STATUS_SUCCESS, STATUS_WARNING)

    def accepted(self, sop_class_uids: Collection[str]) -> set[str]:
        return _accepted(self._associate(sorted(sop_class_uids)))

    def find(self, level: Level, keys: Mapping[str, str]) -> list[Match]:
        query = _query(level, {**dict.fromkeys(RETURN_KEYS[level], ""), **keys})
        matches: list[Match] = []
        with self._using(FIND, [FIND, MOVE]) as association:
            for reply, found in association.send_c_find(query, FIND):
                _check(reply, STATUS_SUCCESS, STATUS_PENDING)
                if found is not None:
                    matches.append({key: text(found, key) for key in RETURN_KEYS[level]})
                if len(matches) > MAX_MATCHES:
                    raise too_many_matches()
        return matches

    def retrieve(self, study_uid: str, series_uid: str, keep: Callable[[bytes], None]) -> None:
        query = _query(
            Level.SERIES, {"StudyInstanceUID": study_uid, "SeriesInstanceUID": series_uid}
        )
        # There is a status for an unknown destination, but archives use others too.
        advice = f"; check that it knows {self._move_to} as a destination for C-MOVE"
        with self._using(MOVE, [FIND, MOVE]) as association:
            patience_seconds = self._timeout_seconds * _TIMEOUTS_PER_MOVE
            association.dimse_timeout = association.network_timeout = patience_seconds
            for reply, _ in association.send_c_move(query, self._move_to, MOVE):
                # The caller counts what has arrived, which says more than a warning.
                _check(reply, STATUS_SUCCESS, STATUS_PENDING, STATUS_WARNING, advice=advice)

    def rest(self) -> None:
        if self._association:
            self._association.release()
        self._association = None

    def close(self) -> None:
        self._closed = True
        hang_up(self._ae)

    @contextmanager
    def _using(self, sop_class_uid: str, usual_uids: Sequence[str]) -> Iterator[Association]:
        association = self._association
        if not (association and association.is_established and sop_class_uid in self._proposed):
            association = self._associate(list(dict.fromkeys([*usual_uids, sop_class_uid])))
        if sop_class_uid not in _accepted(association):
            raise TurnedDownError(f"it does not accept {UID(sop_class_uid).name}")
        try:
            yield association
        except RuntimeError:
            raise cut_off() from None
        except TurnedDownError:
            # Replies may still be on their way, and must not be taken for the next request's.
            association.abort()
            raise

    def _associate(self, sop_class_uids: Sequence[str]) -> Association:
        self.rest()
        if self._closed:
            raise OutOfReachError("the gateway stopped")
        # A context for each syntax, so that the archive cannot pick implicit VR if it has both.
        contexts = [build_context(uid, syntax) for uid in sop_class_uids for syntax in _SYNTAXES]
        self._association = associate(self._ae, self._address, self._tls, contexts)
        self._proposed = sop_class_uids
        return self._association


def _accepted(association: Association) -> set[str]:
    return {str(context.abstract_syntax) for context in association.accepted_contexts}


def _query(level: Level, keys: Mapping[str, str]) -> Dataset:
    query = Dataset()
    query.QueryRetrieveLevel = level.value
    if not all(value.isascii() for value in keys.values()):
        query.SpecificCharacterSet = "ISO_IR 192"
    for keyword, value in keys.items():
        setattr(query, keyword, value)
    return query


def _check(reply: Dataset, *good_categories: str, advice: str = "") -> None:
    # The reply is empty after a time-out or an abort.
    if "Status" not in reply:
        raise cut_off()
    if code_to_category(reply.Status) not in good_categories:
        raise TurnedDownError(f"it answered with status 0x{reply.Status:04X}{advice}")
